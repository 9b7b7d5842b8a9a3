"""HDFformer for inference on a CPU: every local step runs in bands of rows that stay in the cache."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks import pyramid
from midtone.networks.fast.bands import by_planes, empty, in_bands, is_large
from midtone.networks.fast.layers import to_channels_last
from midtone.networks.fast.matrix_dft import MatrixAttention, MatrixFeedForward, hartley_basis
from midtone.networks.hdfformer import Restorer
from midtone.networks.hdfformer_blocks import FILTER_WINDOW, HDFBlock


class FastPyrUp(pyramid.PyrUp):
    """Enlarges a band at a time."""

    def forward(self, x: Tensor) -> Tensor:
        return in_bands(pyramid.up, x, margin=1)


class FastAttention(MatrixAttention):
    """Only the FFTs see the whole image, and they take a few channels at a time."""

    def product(self, query: Tensor, key: Tensor) -> Tensor:
        if query.ndim == 4 and is_large(query):
            return by_planes(super().product, empty(*query.shape), query, key)
        return super().product(query, key)

    def after_norm(self, x: Tensor, norm: nn.Module) -> Tensor:
        """`self(norm(x))` without windows. The norm shares the bands of the projections."""
        query, key, value = in_bands(lambda x: self.local(self.qkv(norm(x))), x, margin=1).chunk(3, dim=1)

        def attend(product: Tensor, value: Tensor) -> Tensor:
            return self.out(self.softmax(product) * value)

        product = self.product(query, key)
        return in_bands(attend, product, value) if self.settings.softmax == "channels" else attend(product, value)


class FastFeedForward(MatrixFeedForward):
    """With many windows it pays to multiply each channel's transform, filter and inverse into one matrix first."""

    def filtered(self, windows: Tensor) -> Tensor:
        basis, spread = hartley_basis(self.window, windows.device)
        if windows.shape[2:-2].numel() <= 2 * len(basis):
            return super().filtered(windows)
        matrices = (basis * (self.filter.flatten(1)[:, None] @ spread)) @ basis
        return (windows.reshape(*windows.shape[:2], -1, len(basis)) @ matrices).view(windows.shape)


class FastHDFBlock(HDFBlock):
    """Both skips and the feed-forward network run in one pass over the bands."""

    def _finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + attended
        return x + self.feed_forward(self.norm2(x))

    def forward(self, x: Tensor) -> Tensor:
        if isinstance(self.attention, FastAttention) and not self.attention.settings.window:
            attended = self.attention.after_norm(x, self.norm1)
        else:
            attended = self.attention(self.norm1(x))
        return in_bands(self._finish, x, attended, multiple=FILTER_WINDOW)


def _joined(skip: Tensor, up: nn.Module, coarser: Tensor) -> Tensor:
    return in_bands(lambda skip, x: skip + F.pixel_shuffle(up(x), 2), skip, coarser, multiple=2)


class FastRestorer(Restorer):
    """The U-Net in three stages. Each margin is its stage's receptive field, in rows."""

    def _staged(self, work: Callable[..., Tensor], *inputs: Tensor, margin: int, multiple: int) -> Tensor:
        """A convolutional stage is local, so all of it can run in bands; attention needs the whole image."""
        return in_bands(work, *inputs, margin=margin, multiple=multiple) if self.kind == "unet" else work(*inputs)

    def _enter(self, *inputs: Tensor) -> Tensor:
        x = self.inputs(*inputs)
        return self.enter(to_channels_last(x) if self.kind == "unet" else x)

    def _leave(self, full: Tensor, *inputs: Tensor) -> Tensor:
        return torch.cat(self.outputs(self.leave(full).contiguous(), *inputs), 1)

    def _encode(self, *inputs: Tensor) -> Tensor:
        return self.encode1(in_bands(self._enter, *inputs, margin=1))

    def _middle(self, full: Tensor) -> Tensor:
        half = self.encode2(in_bands(self.down1, full, multiple=2))
        quarter = self.bottom(in_bands(self.down2, half, multiple=2))
        return self.decode2(_joined(half, self.up2, quarter))

    def _decode(self, full: Tensor, half: Tensor, *inputs: Tensor) -> Tensor:
        return in_bands(self._leave, self.decode1(_joined(full, self.up1, half)), *inputs, margin=1)

    def forward(self, base: Tensor, band: Tensor, source: Tensor, log_gain: Tensor) -> tuple[Tensor, Tensor]:
        full = self._staged(self._encode, base, band, source, log_gain, margin=3, multiple=1)
        half = self._staged(self._middle, full, margin=16, multiple=4)
        both = self._staged(self._decode, full, half, base, band, log_gain, margin=4, multiple=2)
        return both[:, :3], both[:, 3:]
