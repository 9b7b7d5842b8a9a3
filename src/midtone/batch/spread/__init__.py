"""Batches that are too large to hold, in folders or object stores, on one machine or on a Ray cluster."""
