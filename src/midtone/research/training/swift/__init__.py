"""Trains Swift. Its samples are drawn once, on the host, by the same analysis and tone formula that fix a photo."""
