"""The ImageNet classifiers in whose features LPIPS and the perceptual loss compare pictures."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from midtone.errors import SourceError
from midtone.research.metrics.downloads import Announce

_VGG_REPOSITORY = "timm/vgg16.tv_in1k"  # torchvision's weights, on which LPIPS was calibrated
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


@dataclass(frozen=True)
class Layout:
    """Where the convolutions and poolings of a torchvision classifier are."""

    stages: tuple[tuple[int, ...], ...]
    """The numbers of the convolutions in torchvision's `features`. LPIPS reads the end of each stage."""
    pooled: tuple[int, ...]
    """The convolutions before which the size halves."""
    pool: int
    max_pixels: int
    """What fits in about 8 GB."""
    first_stride: int = 1
    first_padding: int = 1


LAYOUTS = {
    "vgg": Layout(((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)), (5, 10, 17, 24), 2, 4_200_000),
    "alex": Layout(((0,), (3,), (6,), (8,), (10,)), (3, 6), 3, 50_000_000, first_stride=4, first_padding=2),
}


def fetch_vgg(announce: Announce, hint: str) -> Path:
    """The path of VGG16's weights, downloaded into Hugging Face's cache if need be. `hint` ends the error message."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(_VGG_REPOSITORY, "model.safetensors"), str):
        return Path(cached)
    origin = f"VGG16's weights (553 MB) from huggingface.co/{_VGG_REPOSITORY}"
    announce(f"Fetching {origin}")
    try:
        return Path(hf_hub_download(_VGG_REPOSITORY, "model.safetensors"))
    except Exception as error:  # the client passes on the errors of its HTTP library
        cause = type(error).__name__
        raise SourceError(f"cannot fetch {origin} ({cause}); {hint}") from error


def read_weights(path: Path, keys: list[str], what: str) -> dict[str, Tensor]:
    """The tensors `keys` from a .safetensors or .pth file, as float32. `what` describes them in an error."""
    try:
        stored = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        return {key: stored[key].float() for key in keys}
    except Exception as error:  # a wrong file fails anywhere from the unpickler to a missing key
        cause = f"it does not hold {what}" if path.exists() else "there is no such file"
        raise SourceError(f"{path}: {cause}") from error


class Backbone(nn.Module):
    """The first `stages` of a classifier, frozen."""

    def __init__(self, name: str, path: Path, stages: int = 5) -> None:
        super().__init__()
        self.layout, self.stages = LAYOUTS[name], LAYOUTS[name].stages[:stages]
        keys = [f"features.{at}.{part}" for stage in self.stages for at in stage for part in ("weight", "bias")]
        weights = read_weights(path, keys, f"the weights of the {name} backbone")
        weights |= {"mean": torch.tensor(_MEAN).view(3, 1, 1), "deviation": torch.tensor(_DEVIATION).view(3, 1, 1)}
        for key, value in weights.items():
            self.register_buffer(key.removeprefix("features.").replace(".", "_"), value, persistent=False)
        self.widths = [len(weights[f"features.{stage[-1]}.bias"]) for stage in self.stages]

    def forward(self, image: Tensor) -> Iterator[Tensor]:
        """Each stage's features, for sRGB (B, 3, H, W) in 0..1."""
        layout, values = self.layout, (image - self.get_buffer("mean")) / self.get_buffer("deviation")
        for stage in self.stages:
            for at in stage:
                weight, bias = self.get_buffer(f"{at}_weight"), self.get_buffer(f"{at}_bias")
                if at in layout.pooled:
                    values = functional.max_pool2d(values, layout.pool, 2)
                stride, padding = (1, weight.shape[-1] // 2) if at else (layout.first_stride, layout.first_padding)
                values = functional.conv2d(values, weight, bias, stride, padding).relu_()
            yield values
