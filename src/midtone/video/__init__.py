"""Corrects clips, streams of frames and sequences of photos without flicker."""
