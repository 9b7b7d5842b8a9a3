"""Measures of picture quality, on uint8 sRGB arrays (H, W, 3)."""
