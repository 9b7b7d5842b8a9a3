"""Fixes clips, streams of frames and sequences of photos, with a look that holds still."""
