"""The PyTorch modules. Tensors are (batch, channel, height, width), and pictures are sRGB in 0..1."""
