"""The shared layers, arranged for a CPU's caches. Tensors are float32 (B, C, H, W), without gradients."""

import cv2
import torch
from torch import Tensor, nn

from midtone.networks.blocks import ChannelNorm, Residual


def to_channels_last(x: Tensor) -> Tensor:
    """The same values in channels-last layout, which a 3x3 convolution reads without a copy."""
    if x.stride(1) == 1 or 1 in (x.shape[1], x.shape[2:].numel()):
        return x
    pixels = torch.empty_like(x, memory_format=torch.channels_last)
    for planes, into in zip(x.flatten(2).numpy(), pixels.flatten(2).mT.numpy(), strict=True):
        cv2.transpose(planes, into)  # in a third of PyTorch's time
    return pixels


def pointwise(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """A 1x1 convolution as one matrix product. It reads either layout, and writes channels-first."""
    factors = weight.flatten(1).expand(len(x), -1, -1), x.flatten(2)  # `@` would copy `x` to fold its batch axis
    product = torch.bmm(*factors) if bias is None else torch.baddbmm(bias[:, None], *factors)
    return product.unflatten(2, x.shape[2:])


class FastConv2d(nn.Conv2d):
    """A 1x1 convolution of a channels-first tensor is a matrix product, which spares reordering it twice."""

    def forward(self, x: Tensor) -> Tensor:
        if self.kernel_size == self.stride == (1, 1) and self.groups == 1 and x.stride(1) > 1:
            return pointwise(self.weight, self.bias, x)
        return super().forward(x)


class FastChannelNorm(ChannelNorm):
    """Works on whole planes, which is four times as fast as on each pixel's few channels."""

    def forward(self, x: Tensor) -> Tensor:
        x = x - x.mean(1, keepdim=True)
        x *= (x * x).mean(1, keepdim=True).add_(self.eps).rsqrt_()
        return x.mul_(self.weight[:, None, None]).add_(self.bias[:, None, None])


class FastResidual(Residual):
    """Works in place."""

    def forward(self, x: Tensor) -> Tensor:
        return self.b(self.a(x).relu_()).add_(x)
