"""Draws what a model did to a photo, in the figures of the two papers."""
