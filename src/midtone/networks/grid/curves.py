"""Swift's second step: relight each pixel from a small grid of curves.

A curve moves a value's logit by a log gain, so black stays black and white stays white whatever the gain. The gain
runs through three knots: the toe at black, the body at the picture's own level, and the top at white. Under a floor it
fades out, so that what was meant to be black is not lifted into fog.
"""

import torch
from torch import Tensor

from midtone.networks.tiled import sample_grids

GRID = 16


def luma(image: Tensor) -> Tensor:
    """(B, 1, H, W), by ITU-R BT.601."""
    red, green, blue = image.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def brightest_channel(image: Tensor) -> Tensor:
    red, green, blue = image.split(1, dim=1)
    return red.maximum(green).maximum(blue)


def _above(peak: Tensor, level: Tensor) -> Tensor:
    """From 0 at black, through a half at `level`, to 1."""
    square = peak * peak + 1e-6  # the ONNX exporter drops a much smaller term as zero
    return square / (square + level * level)


def gain_terms(curves: Tensor, knees: Tensor) -> list[Tensor]:
    """The knots as the factors of `gain`, which are cheaper to work out on the grid than on the pixels."""
    toe, body, top = curves.split(1, dim=1)
    return [toe, (body - toe) * (1 + knees[:, :1]), top - body]


def log_gain(terms: list[Tensor], knee: Tensor, peak: Tensor) -> Tensor:
    return terms[0] + (terms[1] / (peak + knee) + terms[2]) * peak


def gain(terms: list[Tensor], knees: Tensor, peak: Tensor) -> Tensor:
    """It follows the brightest channel, so that lifting the shadows keeps lit subjects and their hue."""
    knee, floor = knees.split(1, dim=1)
    return (log_gain(terms, knee, peak) * _above(peak, floor)).exp()


def lift(image: Tensor, gain: Tensor, tint: Tensor | float = 1.0) -> Tensor:
    """Multiply by `gain` and `tint` near black, with a shoulder that ends at white. There is a pole outside 0..1."""
    lifted = image * tint * gain
    return lifted / (1 - image + lifted)


def relight(image: Tensor, curves: Tensor, colour: Tensor, knees: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Apply `Grids` to an image in 0..1 that lies at `rows` and `columns` of the picture. Zeros change nothing."""
    tint, (paler, murk, dimmer) = colour[:, :3], colour[:, 3:].split(1, dim=1)
    peak = brightest_channel(image)
    lifted = lift(image, gain(sample_grids(gain_terms(curves, knees), rows, columns), knees, peak), tint.exp())
    # Near black the ratio between the channels is noise, so colour fades out there.
    kept = (1 - paler) * (1 - dimmer) * _above(peak, murk)
    # As a product of matrices the luma takes one pass over the pixels, not six.
    weights = luma(torch.eye(3, device=image.device)[None, :, None])[0]
    return lifted * kept + (weights @ lifted.flatten(2)).view_as(peak) * ((1 - dimmer) - kept)
