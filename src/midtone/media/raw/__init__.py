"""Develops camera RAW files: from the sensor's values to the scene's light, and from that light to a photo."""
