"""The terms of the losses. Images are (B, 3, H, W) in 0..1, and each loss is a scalar."""

from collections.abc import Iterable

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.networks.grid.curves import brightest_channel, luma
from midtone.research.training.recipe import Loss


def distance(output: Tensor, target: Tensor, loss: Loss) -> Tensor:
    """The papers' norms: summed over each image if the recipe says so, and always averaged over the batch.

    >>> distance(torch.ones(1, 3, 2, 2), torch.zeros(1, 3, 2, 2), Loss("absolute", summed=True))
    tensor(12.)
    """
    error = (output.float() - target).flatten(1)
    if loss.distance == "euclidean":
        return torch.linalg.vector_norm(error, dim=1).mean() / (1 if loss.summed else error.shape[1] ** 0.5)
    error = error.abs() if loss.distance == "absolute" else error.square()
    return error.sum(1).mean() if loss.summed else error.mean()


def perceptual(features: Iterable[tuple[Tensor, Tensor]], loss: Loss) -> Tensor:
    """The distance between a classifier's features, with its stages weighted 1/32, 1/16 and 1/8.

    It is never squared, because squared features would outweigh the pixel term.
    """
    loss = msgspec.structs.replace(loss, distance="absolute") if loss.distance == "squared" else loss
    return torch.stack([2**stage / 32 * distance(*pair, loss) for stage, pair in enumerate(features)]).sum()


def ssim_loss(output: Tensor, target: Tensor) -> Tensor:
    """1 - SSIM, over 6x6 boxes."""
    moments = torch.cat([output, target, output * output + target * target, output * target], 1)
    a, b, squares, product = F.avg_pool2d(F.avg_pool2d(moments, 3), 2, 1).chunk(4, dim=1)
    similarity = (2 * a * b + 1e-4) * (2 * (product - a * b) + 9e-4)
    return 1 - (similarity / ((a * a + b * b + 1e-4) * (squares - a * a - b * b + 9e-4))).mean()


def fidelity(output: Tensor, target: Tensor) -> Tensor:
    """L1, plus L1 and SSIM at matched brightness, so that an error in brightness does not hide the noise."""
    ratio = (target.mean((2, 3), keepdim=True) + 0.02) / (output.mean((2, 3), keepdim=True).clamp(min=0) + 0.02)
    matched = output * ratio.detach().clamp(0.5, 2)
    return (output - target).abs().mean() + (matched - target).abs().mean() + 0.5 * ssim_loss(matched, target)


def overexposure(error: Tensor, image: Tensor) -> Tensor:
    """How much too bright the well-lit part of a dark `image` came out, however small that part is.

    `error` is the output minus the target. A recipe calls this term `burn`.
    """
    lit = ((brightest_channel(image) - 0.25) / 0.2).clamp(0, 1)
    share = lit.mean((1, 2, 3))
    return ((1 - share) * (lit * error.clamp(min=0)).mean((1, 2, 3)) / (share + 0.03)).mean()


def pinball(bounds: Tensor, levels: Tensor, share: float = 0.25) -> Tensor:
    """The pinball loss whose minimum leaves `share` of the levels under the lower bound, and as many over the upper.

    Unlike the pixels' loss it teaches the bounds on photos that lie between them too.
    """
    below, above = (bounds - levels).split(1, dim=1)
    gaps = torch.cat([below, -above], 1)
    return (F.relu(gaps) - share * gaps).sum(1).mean()


def residual_noise(output: Tensor, target: Tensor) -> Tensor:
    """L1 and SSIM, with extra weight on chroma and gradients, where faint blotches and bands are easily seen."""
    error = output - target
    coarse = F.avg_pool2d(error, 2)
    steps = coarse.diff(dim=2).abs().mean() + coarse.diff(dim=3).abs().mean()
    colour = (coarse - luma(coarse)).abs().mean()
    return error.abs().mean() + 2 * colour + 0.5 * steps + 0.1 * ssim_loss(output, target)


@torch.no_grad()
def tone_matched(noisy: Tensor, reference: Tensor) -> Tensor:
    """The reference with the tones of `noisy`, by a least-squares fit with too few terms to follow the noise.

    With this as its target, the denoiser learns to remove noise and not to change tone. The images must be square.
    """
    side, ones = reference.shape[-1], torch.ones_like(reference)
    x = torch.linspace(-1, 1, side, device=reference.device) * ones
    value = reference - reference.mean((2, 3), keepdim=True)
    grey = luma(value).expand_as(value)
    terms = torch.stack([ones, value, value * value, grey, x, x.mT, x * value, x.mT * value], 2).flatten(3)
    ridge = 1e-6 * side * side * torch.eye(terms.shape[2], device=reference.device)
    weights = torch.linalg.solve_ex(terms @ terms.mT + ridge, terms @ noisy.flatten(2)[..., None]).result
    return (weights.mT @ terms).view(noisy.shape)
