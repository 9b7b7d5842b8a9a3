"""Arithmetic on arrays. Pixels are (height, width, channel) as stored; planes are float32 (channel, height, width)."""
