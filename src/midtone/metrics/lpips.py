"""LPIPS 0.1 (Zhang et al. 2018): the distance between two pictures in the features of an ImageNet classifier."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from midtone.errors import SourceError, TooLargeError
from midtone.metrics.downloads import Announce, Published
from midtone.metrics.windows import check_pictures

_VGG_REPOSITORY = "timm/vgg16.tv_in1k"  # torchvision's weights, on which LPIPS was calibrated
_MAKERS = "https://raw.githubusercontent.com/richzhang/PerceptualSimilarity/082bb24f84c091ea94de2867d34c4544f68e0963"
_LINEAR_CHECKSUMS = {
    "vgg": "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868",
    "alex": "df73285e35b22355a2df87cdb6b70b343713b667eddbda73e1977e0c860835c0",
}
_ALEXNET = Published(
    what="AlexNet's weights (233 MB)",
    name="alexnet-owt-7be5be79.pth",
    url="https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
    sha256="7be5be79",
    most_bytes=1 << 28,
    option="--lpips-weights",
)
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])  # ImageNet's


@dataclass(frozen=True)
class _Backbone:
    stages: tuple[tuple[int, ...], ...]
    """The numbers of the convolutions in torchvision's `features`. LPIPS reads the end of each stage."""
    pooled: tuple[int, ...]
    """The convolutions before which the size halves."""
    pool: int
    most_pixels: int
    """What fits in about 8 GB."""
    first_stride: int = 1
    first_padding: int = 1


_BACKBONES = {
    "vgg": _Backbone(((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)), (5, 10, 17, 24), 2, 4_200_000),
    "alex": _Backbone(((0,), (3,), (6,), (8,), (10,)), (3, 6), 3, 50_000_000, first_stride=4, first_padding=2),
}


def _fetch_vgg(announce: Announce) -> Path:
    """Through Hugging Face's client and cache, which training's perceptual loss shares."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(_VGG_REPOSITORY, "model.safetensors"), str):
        return Path(cached)
    origin = f"VGG16's weights (553 MB) from huggingface.co/{_VGG_REPOSITORY}"
    announce(f"Fetching {origin}")
    try:
        return Path(hf_hub_download(_VGG_REPOSITORY, "model.safetensors"))
    except Exception as error:  # the client passes on the errors of its HTTP library
        cause = type(error).__name__
        raise SourceError(f"cannot fetch {origin} ({cause}); --lpips-weights takes a copy on disk") from error


def _linear_layers(backbone: str) -> Published:
    url = f"{_MAKERS}/lpips/weights/v0.1/{backbone}.pth"
    name = f"lpips-0.1-{backbone}.pth"
    return Published("LPIPS's linear layers", name, url, _LINEAR_CHECKSUMS[backbone], 1 << 20, "--lpips-linear")


def _read(path: Path, keys: list[str], what: str) -> dict[str, Tensor]:
    try:
        stored = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        return {key: stored[key].float() for key in keys}
    except Exception as error:  # a wrong file fails anywhere from the unpickler to a missing key
        cause = f"it does not hold {what}" if path.exists() else "there is no such file"
        raise SourceError(f"{path}: {cause}") from error


class Lpips:
    """Call it with two pictures: 0 is identical. Weights without a path are fetched from their makers."""

    def __init__(
        self, backbone: str, weights: Path | None = None, linear: Path | None = None, announce: Announce = print
    ) -> None:
        self._backbone = _BACKBONES[backbone]
        linear = linear or _linear_layers(backbone).fetch(announce)
        names = [f"lin{stage}.model.1.weight" for stage in range(len(self._backbone.stages))]
        self._linear = list(_read(linear, names, "LPIPS's linear layers").values())
        weights = weights or (_fetch_vgg(announce) if backbone == "vgg" else _ALEXNET.fetch(announce))
        names = [f"features.{at}.{part}" for run in self._backbone.stages for at in run for part in ("weight", "bias")]
        self._weights: Mapping[str, Tensor] = _read(weights, names, f"the weights of the {backbone} backbone")
        widths = [len(self._weights[f"features.{stage[-1]}.bias"]) for stage in self._backbone.stages]
        if widths != [layer.numel() for layer in self._linear]:
            raise SourceError(f"{linear}: these linear layers are not for the {backbone} backbone")

    def _features(self, picture: np.ndarray) -> Iterator[Tensor]:
        """Each stage's output, with unit length at every pixel."""
        backbone = self._backbone
        values = ((torch.from_numpy(picture / np.float32(255)) - _MEAN) / _DEVIATION)[None].permute(0, 3, 1, 2)
        for stage in backbone.stages:
            for at in stage:
                weight, bias = self._weights[f"features.{at}.weight"], self._weights[f"features.{at}.bias"]
                if at in backbone.pooled:
                    values = functional.max_pool2d(values, backbone.pool, 2)
                stride, padding = (1, weight.shape[-1] // 2) if at else (backbone.first_stride, backbone.first_padding)
                values = functional.conv2d(values, weight, bias, stride, padding).relu_()
            yield values / (values.norm(dim=1, keepdim=True) + 1e-10)

    @torch.inference_mode()
    def __call__(self, a: np.ndarray, b: np.ndarray) -> float:
        check_pictures("LPIPS", [a, b], 32)
        if (pixels := a.shape[0] * a.shape[1]) > self._backbone.most_pixels:
            limit = self._backbone.most_pixels / 1e6
            raise TooLargeError(f"it has {pixels / 1e6:.3g} megapixels, and LPIPS with this backbone takes {limit:g}")
        stages = zip(self._features(a), self._features(b), self._linear, strict=True)
        return sum(float(one.sub_(other).square_().mean((0, 2, 3)) @ layer.flatten()) for one, other, layer in stages)
