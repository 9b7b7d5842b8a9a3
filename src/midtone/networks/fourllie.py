"""FourLLIE (Wang, Wu and Jin 2023): relight by scaling the amplitude, then restore detail guided by an SNR map."""

from typing import Literal, NamedTuple

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor, nn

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
    """FourLLIE's result and what led to it. All but `snr` are (B, 3, H, W)."""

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
    """Stage 1 (section 3.2): brightens the image by enlarging the amplitude of its spectrum."""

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
        """NN(input) of appendix A: the blocks of figure 2, the last three with skips from the first three."""
        x, skips = self.enter(image), []
        for block in self.encode:
            skips.append(x := block(x))
        for block, skip in zip(self.decode, reversed(skips[:3]), strict=True):
            x = block(torch.cat([skip, x], 1))
        return x.float().contiguous()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Output_s1, its amplitude A_out, and the gain A_out / A_in if a map was predicted. Each is (B, 3, H, W)."""
        predicted = self.predict(image)
        if self.settings.amplitude == "image":
            output = image + predicted  # eq. 14, with its residual connection
            return output, torch.fft.fft2(output).abs(), None
        spectrum = torch.fft.fft2(image)
        if self.settings.amplitude == "direct":
            # The paper's transform is orthonormal (eq. 1) and this one is unscaled, hence the root.
            amplitude = spectrum.abs() + predicted * (image.shape[-2] * image.shape[-1]) ** 0.5  # eq. 12
            return torch.fft.ifft2(amplitude * spectrum.sgn()).real, amplitude, None
        maps = predicted.sigmoid()  # eq. 16: the transform map M, and appendix B's second map
        gain = (maps[:, 3:] if self.settings.two_maps else 1) / (maps[:, :3] + 1e-8)
        amplitude = spectrum.abs() * gain  # eq. 6: A_out = A_in / (M + epsilon)
        output = torch.fft.ifft2(spectrum * gain).real  # eq. 6: a real gain leaves the phase as P_in
        return output, amplitude, gain


def snr_map(image: Tensor) -> Tensor:
    """The signal-to-noise map (B, 1, H, W) of (B, 3, H, W), scaled to 0..1 by each image's maximum, as released.

    >>> round(float(snr_map(torch.full((1, 3, 8, 8), 0.5)).mean()), 2)  # no noise anywhere
    1.0
    """
    with torch.autocast(image.device.type, enabled=False):
        gaussian = (-((torch.arange(5, device=image.device) - 2) ** 2) / (2 * 1.5**2)).softmax(0)
        grey = (0.299 * image[:, 0] + 0.587 * image[:, 1] + 0.114 * image[:, 2])[:, None]
        signal = F.conv2d(mirror(grey, (2, 2, 2, 2)), (gaussian[:, None] * gaussian)[None, None])  # eq. 8: blur(I_g)
        noise = (grey - signal).abs()  # eq. 8: N
        snr = signal / (noise + 1e-4)  # eq. 8: S
        return (snr / (snr.amax((2, 3), keepdim=True).clamp(min=0) + 1e-4)).clamp(0, 1)


class SpatialStage(nn.Module):
    """Stage 2 (section 3.3): restores detail, locally where the image is clean and globally where it is noisy."""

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

    def encoder(self, x: Tensor) -> list[Tensor]:
        """The features at full, half and quarter size. The last are the paper's F."""
        features = []
        for layer in self.encode:
            features.append(x := F.leaky_relu_(layer(x), SLOPE))
        return features

    def combine(self, features: Tensor, snr: Tensor) -> Tensor:
        """F', from the local SP blocks where the SNR is high and the global FP blocks where it is low."""
        f_spatial = self.spatial(features)
        if self.settings.long_range == "transformer":  # table 1
            f_global = self.transformer(features, snr)
        else:
            f_global = features + self.fourier(features) if self.settings.released_blocks else self.fourier(features)
        if self.settings.blend == "concatenation":  # table 5, "w/o SNR"
            return self.join(torch.cat([f_spatial, f_global], 1))
        return f_spatial * snr + f_global * (1 - snr)  # eq. 9

    def decoder_layer(self, index: int, x: Tensor, skip: Tensor) -> Tensor:
        """One convolution of the decoder. The first two double the size."""
        x = F.leaky_relu_(self.decode[index](torch.cat([x, skip], 1) if self.settings.skips else x), SLOPE)
        return F.pixel_shuffle(x, 2) if index < 2 else x

    def decoder(self, x: Tensor, full: Tensor, half: Tensor, quarter: Tensor) -> Tensor:
        """From features at quarter size to three channels at full size."""
        for index, skip in enumerate([quarter, half, full]):
            x = self.decoder_layer(index, x, skip)
        return self.leave(x)

    def forward(self, relit: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        """Output_s2 (B, 3, H, W) and the SNR map (B, 1, H, W), from Output_s1 and the input."""
        height, width = image.shape[-2:]
        relit, image = (mirror(each, (0, -width % 8, 0, -height % 8)) for each in (relit, image))
        snr = snr_map(relit)
        full, half, quarter = self.encoder(torch.cat([relit, image], 1) if self.settings.second_input else relit)
        features = self.after(self.combine(self.before(quarter), snr[..., ::4, ::4]))
        output = self.decoder(features, full, half, quarter)
        output = image + output if self.settings.skips else output.float()
        return output[..., :height, :width], snr[..., :height, :width]


class FourLLIE(nn.Module):
    """The network of figure 2, from sRGB (B, 3, H, W) in 0..1, of any size, to the same. The output is not clipped.

    >>> stages = FourLLIE(FourLLIESettings()).stages(torch.rand(1, 3, 40, 60))
    >>> stages.output.shape, stages.snr.shape
    (torch.Size([1, 3, 40, 60]), torch.Size([1, 1, 40, 60]))
    """

    def __init__(self, settings: FourLLIESettings) -> None:
        super().__init__()
        self.frequency = FrequencyStage(settings) if settings.frequency_stage else None
        self.spatial = SpatialStage(settings) if settings.spatial_stage else None

    def stages(self, image: Tensor) -> Stages:
        """Run both stages, and keep their intermediate results."""
        relit, amplitude, gain = self.frequency(image) if self.frequency else (image, None, None)
        output, snr = self.spatial(relit, image) if self.spatial else (relit, None)
        return Stages(output, relit, amplitude, gain, snr)

    def forward(self, image: Tensor) -> Tensor:
        return self.stages(image).output
