"""What the default fusion is trained to minimise."""

import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.networks.fusion import SwiftFusion
from midtone.networks.grid.curves import luma
from midtone.research.metrics.fidelity import C2, WINDOW
from midtone.research.metrics.fusion import LARGEST_EXPONENT, SCALE_WEIGHTS
from midtone.research.training.batches import Batch, Brackets
from midtone.research.training.objectives import Objective, StepOutput
from midtone.research.training.recipe import Recipe

_SIDE = len(WINDOW)


def _patches(grey: Tensor, stride: int) -> Tensor:
    """(..., H, W) in 0..1 to (..., patches, pixels) in levels."""
    return 255 * grey.unfold(-2, _SIDE, stride).unfold(-2, _SIDE, stride).flatten(-2).flatten(-3, -2)


@torch.no_grad()
def _desired(frames: Tensor) -> Tensor:
    """MEF-SSIM's desired patches: the frames' common structure, at the highest contrast that any frame has."""
    frames = frames - frames.mean(-1, keepdim=True)
    strengths = frames.norm(dim=-1, keepdim=True) + 1e-3
    consistency = (frames.sum(1, keepdim=True).norm(dim=-1, keepdim=True) / strengths.sum(1, keepdim=True)).clamp(
        0, 0.99
    )
    shares = ((torch.pi / 2 * consistency).tan().clamp(max=LARGEST_EXPONENT) * strengths.log()).softmax(1)
    structure = (shares / strengths * frames).sum(1)
    return structure * (strengths.amax(1) / (structure.norm(dim=-1, keepdim=True) + 1e-6))


def structure_losses(fused: Tensor, frames: Tensor, window: Tensor, scales: int) -> list[Tensor]:
    """1 - MEF-SSIM at each scale, finest first, for `fused` (B, 3, H, W) and `frames` (B, N, 3, H, W) in 0..1.

    The patches are subsampled. The batch is reduced by its root mean square, so that hard brackets weigh more.
    """
    fused, frames, losses = luma(fused), luma(frames.flatten(0, 1)).unflatten(0, frames.shape[:2])[:, :, 0], []
    for scale in range(scales):
        stride = max(10 - 3 * scale, 2)
        ours, desired = _patches(fused[:, 0], stride), _desired(_patches(frames, stride))
        ours, desired = (patch - (patch @ window)[..., None] for patch in (ours, desired))
        errors = (ours - desired).square() @ window / ((ours.square() + desired.square()) @ window + C2)
        losses.append(errors.mean(1).square().mean().sqrt())
        fused, frames = F.avg_pool2d(fused, 2), F.avg_pool2d(frames, 2)
    return losses


def halos(fused: Tensor, frames: Tensor) -> Tensor:
    """Penalise luma gradients of `fused` that no frame has, such as a glow in the sky along a roof.

    Shapes are as for `structure_losses`. An excess under 0.002 a pixel costs nothing.
    """
    greys = luma(torch.cat([fused[:, None], frames], 1).flatten(0, 1)).unflatten(0, (len(fused), -1))[:, :, 0]
    total = fused.new_zeros(())
    for _ in range(4):
        greys = F.avg_pool2d(greys, 2)
        for slopes in (greys.diff(dim=2), greys.diff(dim=3)):
            ours, theirs = slopes[:, 0], slopes[:, 1:]
            excess = (ours - ours.clamp(theirs.amin(1).clamp(max=0), theirs.amax(1).clamp(min=0))).abs()
            total = total + (F.relu(excess - 0.002) / (theirs.abs().amax(1) + 0.01)).mean() / 8
    return total


def _chroma(image: Tensor) -> Tensor:
    return image - image.mean(-3, keepdim=True)


class FusionObjective(Objective):
    """MEF-SSIM, with penalties on halos, on clipping, and on departing from the target's tone and colour."""

    terms = ("structure", "halo", "tone", "colour", "burn")
    window: Tensor

    def __init__(self, network: SwiftFusion, recipe: Recipe, half_precision: bool) -> None:
        super().__init__(recipe, half_precision)
        self.network = network
        taps = torch.tensor(WINDOW.ravel(), dtype=torch.float32)
        self.register_buffer("window", taps.outer(taps).flatten(), persistent=False)

    def _loss(self, output: Tensor, brackets: Brackets) -> Tensor:
        shown, weights = output.clamp(0, 1), self.loss
        losses = structure_losses(shown, brackets.frames, self.window, len(SCALE_WEIGHTS))
        total = weights.structure * sum(float(share) * loss for share, loss in zip(SCALE_WEIGHTS, losses, strict=True))
        total = total + weights.halo * halos(shown, brackets.frames)
        ours, theirs = (F.avg_pool2d(image, 4) for image in (shown, brackets.target))
        total = total + weights.tone * (luma(ours) - luma(theirs)).square().mean((1, 2, 3)).add(1e-5).sqrt().mean()
        total = total + weights.colour * _chroma(ours - theirs).abs().mean()
        intact = brackets.frames.amin(1) < 0.97
        return total + weights.burn * (F.relu(output - 0.985) * intact + 0.5 * F.relu(-output)).mean()

    def forward(self, batch: Batch) -> StepOutput:
        outputs = [self.network(brackets.frames) for brackets in batch.brackets]
        total = torch.stack([self._loss(*pair) for pair in zip(outputs, batch.brackets, strict=True)]).mean()
        inputs, targets = [each.frames[:, 0] for each in batch.brackets], [each.target for each in batch.brackets]
        return StepOutput(total, torch.cat(inputs), torch.cat(outputs), torch.cat(targets))
