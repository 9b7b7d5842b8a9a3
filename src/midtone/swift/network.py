"""Swift as a PyTorch module: the same analysis and tone formula on tensors, with the meter and the denoiser."""

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.image.statistics import patch_windows
from midtone.image.thumbnails import sampled_window
from midtone.networks.blocks import Width
from midtone.networks.tiled import TiledNetwork, sample_grids
from midtone.swift import tone, tuning
from midtone.swift.backend import Backend
from midtone.swift.controls import Controls
from midtone.swift.denoiser import Denoiser
from midtone.swift.faces import face_mask, find_faces
from midtone.swift.illumination import coefficients, guide_of, illumination, small_copy
from midtone.swift.meter import Meter
from midtone.swift.noise import measure_noise
from midtone.swift.statistics import light_statistics
from midtone.swift.torch_backend import backend_for
from midtone.swift.white_balance import neutralising


class SwiftSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    meter_width: Width = 128
    widths: tuple[Width, Width, Width] = (16, 32, 64)
    """Of the denoiser, at 1/2, 1/4 and 1/8 size."""


def _analysed(picture: Tensor, backend: Backend) -> tuple[Tensor, ...]:
    """The statistics, the illumination's coefficients, the noise and the neutral balance of one picture (3, H, W)."""
    _, height, width = picture.shape
    window, steps = sampled_window(height, width)
    sample = F.avg_pool2d(picture[:, *window], steps)
    guide = guide_of(small := small_copy(sample, backend), backend)
    maps, faces = coefficients(guide, backend), face_mask(find_faces(sample, width / height, backend), backend)
    statistics = light_statistics(small, guide, illumination(guide, maps, backend), faces, backend)
    patches = torch.stack([picture[:, *each] for each in patch_windows(height, width, 1)], 1)
    return statistics, maps, measure_noise(patches, backend), torch.stack(neutralising(small, backend))


class Swift(TiledNetwork):
    def __init__(self, settings: SwiftSettings) -> None:
        super().__init__()
        self.denoiser, self.meter = Denoiser(settings.widths), Meter(settings.meter_width)

    def decide(self, image: Tensor, settings: Tensor) -> tuple[Tensor, ...]:
        with torch.no_grad():
            analyses = zip(*(_analysed(picture, backend_for(image.device)) for picture in image), strict=True)
            statistics, maps, noise, balance = (torch.stack(list(each)) for each in analyses)
        automatic = settings[0] * torch.cat(self.meter(statistics).values(), 1)
        manual = settings[3:] + settings[2] * F.pad(balance, (len(settings) - 5, 0))
        return torch.stack([automatic, manual], 1), maps, noise, settings[1].expand(len(image), 1)

    def render(
        self, tile: Tensor, rows: Tensor, columns: Tensor, parameters: tuple[Tensor, ...], denoise: bool
    ) -> Tensor:
        values, maps, noise, amount = parameters
        stages = [Controls(*stage[..., None, None].unbind(1)) for stage in values.unbind(1)]
        channels, backend = tile.unbind(1), backend_for(tile.device)
        [coefficients] = sample_grids([maps], rows, columns)
        light = illumination(guide_of(channels, backend), coefficients.unbind(1), backend)
        toned = torch.stack(tone.relight(channels, light, stages), 1)
        if not denoise:
            return toned
        light = F.avg_pool2d((light + tuning.TOE).log(), 4).exp() - tuning.TOE
        gain = tone.noise_gain(light := light.clamp(min=0), stages)[:, None]
        with self.half_precision(tile):
            residual = self.denoiser(toned, gain, noise[..., None, None]).float()
        residual = torch.stack(tone.desaturated(residual.unbind(1), stages[-1].saturation), 1)
        share = tone.denoising(light, stages, amount[..., None])[:, None]
        return toned + residual * F.interpolate(share, scale_factor=4, mode="bilinear")
