"""Fuses exposure brackets."""
