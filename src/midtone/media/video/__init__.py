"""Clips, through PyAV."""
