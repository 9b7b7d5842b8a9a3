"""Faster forms of the papers' layers, with the same weights and the same results but for rounding.

Each is a subclass of a plain layer, and is swapped in after loading. The papers' networks never import this package.
"""
