"""LPIPS 0.1 (Zhang et al. 2018): the distance between two pictures in the features of an ImageNet classifier."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from midtone.errors import SourceError, TooLargeError
from midtone.research.metrics.backbones import LAYOUTS, Backbone, fetch_vgg, read_weights
from midtone.research.metrics.downloads import Announce, RemoteFile
from midtone.research.metrics.windows import check_pictures

_LPIPS_REPOSITORY = (
    "https://raw.githubusercontent.com/richzhang/PerceptualSimilarity/082bb24f84c091ea94de2867d34c4544f68e0963"
)
_LINEAR_CHECKSUMS = {
    "vgg": "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868",
    "alex": "df73285e35b22355a2df87cdb6b70b343713b667eddbda73e1977e0c860835c0",
}
_ALEXNET = RemoteFile(
    what="AlexNet's weights (233 MB)",
    name="alexnet-owt-7be5be79.pth",
    url="https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
    sha256="7be5be79",
    max_bytes=1 << 28,
    option="--lpips-weights",
)


def _linear_layers(backbone: str) -> RemoteFile:
    url = f"{_LPIPS_REPOSITORY}/lpips/weights/v0.1/{backbone}.pth"
    name = f"lpips-0.1-{backbone}.pth"
    return RemoteFile("LPIPS's linear layers", name, url, _LINEAR_CHECKSUMS[backbone], 1 << 20, "--lpips-linear")


class Lpips:
    """Call it with two uint8 (H, W, 3) of at least 32 pixels a side: 0 means identical.

    `backbone` is `vgg` or `alex`. Weights without a path are downloaded from their authors.
    """

    def __init__(
        self, backbone: str, weights: Path | None = None, linear: Path | None = None, announce: Announce = print
    ) -> None:
        linear = linear or _linear_layers(backbone).fetch(announce)
        names = [f"lin{stage}.model.1.weight" for stage in range(len(LAYOUTS[backbone].stages))]
        self._linear = list(read_weights(linear, names, "LPIPS's linear layers").values())
        hint = "--lpips-weights takes a copy on disk"
        weights = weights or (fetch_vgg(announce, hint) if backbone == "vgg" else _ALEXNET.fetch(announce))
        self._backbone = Backbone(backbone, weights)
        if self._backbone.widths != [layer.numel() for layer in self._linear]:
            raise SourceError(f"{linear}: these linear layers are not for the {backbone} backbone")

    def _features(self, picture: np.ndarray) -> Iterator[Tensor]:
        """Each stage's output, with unit length at every pixel."""
        image = torch.from_numpy(picture / np.float32(255))[None].permute(0, 3, 1, 2)
        return (values / (values.norm(dim=1, keepdim=True) + 1e-10) for values in self._backbone(image))

    @torch.inference_mode()
    def __call__(self, a: np.ndarray, b: np.ndarray) -> float:
        check_pictures("LPIPS", [a, b], 32)
        if (pixels := a.shape[0] * a.shape[1]) > self._backbone.layout.max_pixels:
            limit = self._backbone.layout.max_pixels / 1e6
            raise TooLargeError(f"it has {pixels / 1e6:.3g} megapixels, and LPIPS with this backbone takes {limit:g}")
        stages = zip(self._features(a), self._features(b), self._linear, strict=True)
        return sum(float(one.sub_(other).square_().mean((0, 2, 3)) @ layer.flatten()) for one, other, layer in stages)
