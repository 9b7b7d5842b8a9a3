"""Finds the pairs, brackets and photos in a folder, without PyTorch."""
