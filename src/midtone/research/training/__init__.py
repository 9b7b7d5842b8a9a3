"""Training and export. Everything here needs PyTorch."""
