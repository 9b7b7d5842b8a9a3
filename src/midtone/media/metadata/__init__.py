"""The metadata blocks that several formats share. They stay as bytes, because libraries rewrite what they parse."""
