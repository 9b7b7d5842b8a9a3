"""The grid network: a grid of tone curves decided on a thumbnail, and a local denoiser."""
