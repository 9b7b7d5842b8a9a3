"""FourLLIE (Wang, Wu and Jin 2023): relight by scaling the amplitude, then restore detail guided by an SNR map."""

from typing import Literal, NamedTuple

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from midtone.networks import cpu
from midtone.networks.blocks import Residual, Width, conv, mirror
from midtone.networks.fourllie_blocks import SLOPE, DualBlock, FourierBlock, PatchTransformer


class FourLLIESettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the paper's text."""

    frequency_stage: bool = True
    amplitude: Literal["direct", "image", "map"] = "map"
    """What stage 1 predicts: settings 1, 2 and 3 of appendix A."""
    two_maps: bool = False
    """A second map multiplies the amplitude, so that the picture can also darken (appendix B)."""
    spatial_stage: bool = True
    width: Width = 16
    """Of stage 2: table 1's nc."""
    long_range: Literal["fourier", "transformer"] = "fourier"
    blend: Literal["snr", "concatenation"] = "snr"
    released_blocks: bool = False
    """Seven dual blocks in stage 1, and the release's FP block in stage 2."""
    second_input: bool = False
    """Stage 2 reads the input beside stage 1's result."""
    skips: bool = False
    """Stage 2 has three skips from encoder to decoder, and its result is added to the input."""

    def __post_init__(self) -> None:
        if not (self.frequency_stage or self.spatial_stage):
            raise ValueError("`frequency_stage` and `spatial_stage` cannot both be off")
        if self.two_maps and self.amplitude != "map":
            raise ValueError('`two_maps` needs `amplitude` to be "map"')


class Stages(NamedTuple):
    output: Tensor
    relit: Tensor
    """Stage 1's image, not clipped; the input if there is no such stage."""
    amplitude: Tensor | None
    """Stage 1's amplitude, scaled and laid out as by `torch.fft.fft2`."""
    gain: Tensor | None
    """What multiplied the input's amplitude, in the same layout."""
    snr: Tensor | None
    """(B, 1, H, W) in 0..1."""


class FrequencyStage(nn.Module):
    def __init__(self, settings: FourLLIESettings, width: int = 8) -> None:
        super().__init__()
        self.settings, released = settings, settings.released_blocks

        def block(width: int) -> nn.Module:
            return DualBlock(width) if released else FourierBlock(width, released)

        self.enter = conv(3, width, 1)
        self.encode = nn.ModuleList(block(width) for _ in range(4 if released else 3))
        outputs = (width, width, 6 if settings.two_maps else 3)
        self.decode = nn.ModuleList(nn.Sequential(block(2 * width), conv(2 * width, out, 1)) for out in outputs)

    def predict(self, image: Tensor) -> Tensor:
        """NN(input) of appendix A."""
        x, skips = self.enter(image), []
        for block in self.encode:
            skips.append(x := block(x))
        del skips[len(self.decode) :]
        for block, head in (list(pair.children()) for pair in self.decode):
            x = cpu.in_bands(lambda *parts: torch.cat(parts, 1), skips.pop(), x)
            if cpu.inferring(x) and isinstance(block, DualBlock) and isinstance(head, nn.Conv2d):
                x = block.infer(x, head)
            else:
                x = head(block(x))
        return x.float().contiguous()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """The relit image, its amplitude, and the gain if there is one."""
        predicted = self.predict(image)
        if self.settings.amplitude == "image":  # equation 14
            return image + predicted, torch.fft.fft2(image + predicted).abs(), None
        spectrum = torch.fft.fft2(image)
        if self.settings.amplitude == "direct":  # equation 12, whose transform is orthonormal
            amplitude = spectrum.abs() + predicted * (image.shape[-2] * image.shape[-1]) ** 0.5
            return torch.fft.ifft2(amplitude * spectrum.sgn()).real, amplitude, None
        maps = predicted.sigmoid()  # equation 6
        gain = (maps[:, 3:] if self.settings.two_maps else 1) / (maps[:, :3] + 1e-8)
        return torch.fft.ifft2(spectrum * gain).real, spectrum.abs() * gain, gain


def snr_map(image: Tensor) -> Tensor:
    """Equation 8, scaled to 0..1 by each image's maximum."""
    with torch.autocast(image.device.type, enabled=False):
        taps = (-((torch.arange(5, device=image.device) - 2) ** 2) / (2 * 1.5**2)).softmax(0)
        grey = (0.299 * image[:, 0] + 0.587 * image[:, 1] + 0.114 * image[:, 2])[:, None]
        signal = F.conv2d(mirror(grey, (2, 2, 2, 2)), (taps[:, None] * taps)[None, None])
        ratio = signal / ((grey - signal).abs() + 1e-4)
        return (ratio / (ratio.amax((2, 3), keepdim=True).clamp(min=0) + 1e-4)).clamp(0, 1)


class SpatialStage(nn.Module):
    """Clean regions take the convolutional path and noisy ones the long-range path (equation 9)."""

    def __init__(self, settings: FourLLIESettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        first = conv(6 if settings.second_input else 3, width)
        self.encode = nn.ModuleList([first, conv(width, width, stride=2), conv(width, width, stride=2)])
        self.before, self.after = Residual(width), Residual(width)
        self.spatial = nn.Sequential(*(Residual(width) for _ in range(6)))
        if settings.long_range == "fourier":
            self.fourier = nn.Sequential(*(FourierBlock(width, settings.released_blocks) for _ in range(5)))
        else:
            self.transformer = PatchTransformer(width)
        if settings.blend == "concatenation":
            self.join = conv(2 * width, width, 1)
        inputs = 2 * width if settings.skips else width
        self.decode = nn.ModuleList(conv(inputs, outputs) for outputs in (4 * width, 4 * width, width))
        self.leave = conv(width, 3)

    def _blend(self, x: Tensor, snr: Tensor) -> Tensor:
        near = self.spatial(x)
        far = self.fourier(x) if self.settings.long_range == "fourier" else self.transformer(x, snr)
        if self.settings.released_blocks and self.settings.long_range == "fourier":
            far = x + far
        return snr * near + (1 - snr) * far if self.settings.blend == "snr" else self.join(torch.cat([near, far], 1))

    def _decode(self, step: int, x: Tensor, skip: Tensor) -> Tensor:
        return F.leaky_relu_(self.decode[step](torch.cat([x, skip], 1) if self.settings.skips else x), SLOPE)

    def _finish(self, full: Tensor, half: Tensor, x: Tensor) -> Tensor:
        return self.leave(self._decode(2, F.pixel_shuffle(self._decode(1, x, half), 2), full))

    def forward(self, relit: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        """The result and the SNR map."""
        height, width = image.shape[-2:]
        relit, image = (mirror(each, (0, -width % 8, 0, -height % 8)) for each in (relit, image))
        x, skips = torch.cat([relit, image], 1) if self.settings.second_input else relit, []
        x = cpu.interleaved(x)
        for layer in self.encode:
            skips.append(x := F.leaky_relu_(layer(x), SLOPE))
        snr = snr_map(relit)
        x = self.after(self._blend(self.before(x), snr[..., ::4, ::4]))
        full, half, quarter = skips
        x = F.pixel_shuffle(self._decode(0, x, quarter), 2)
        output = cpu.in_bands(self._finish, full, half, x, margin=4, multiple=2)
        output = image + output if self.settings.skips else output.float()
        return output[..., :height, :width], snr[..., :height, :width]


class FourLLIE(nn.Module):
    def __init__(self, settings: FourLLIESettings) -> None:
        super().__init__()
        self.frequency = FrequencyStage(settings) if settings.frequency_stage else None
        self.spatial = SpatialStage(settings) if settings.spatial_stage else None

    def stages(self, image: Tensor) -> Stages:
        relit, amplitude, gain = self.frequency(image) if self.frequency else (image, None, None)
        output, snr = self.spatial(relit, image) if self.spatial else (relit, None)
        return Stages(output, relit, amplitude, gain, snr)

    def forward(self, image: Tensor) -> Tensor:
        return self.stages(image).output
