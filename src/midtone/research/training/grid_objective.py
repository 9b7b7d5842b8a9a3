"""What Swift is trained to minimise."""

import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.errors import UsageError
from midtone.image.thumbnails import THUMBNAIL
from midtone.networks.grid.curves import luma
from midtone.networks.grid.exposure import Light, levels
from midtone.networks.grid.network import GridNetwork
from midtone.networks.grid.tone import Grids, Tone
from midtone.research.training import losses
from midtone.research.training.batches import Batch, Pairs
from midtone.research.training.degradations import quantise_8_bit
from midtone.research.training.objectives import Objective, StepOutput
from midtone.research.training.recipe import Recipe
from midtone.research.training.sampling import uniform
from midtone.research.training.synthesis import CameraResponse

_INVERSION_TOLERANCE, _DRIFT_TOLERANCE = 0.02, 0.012  # in mean luma: about 2 in L*, and 3 levels


def _brightness(image: Tensor) -> Tensor:
    return luma(image).mean((1, 2, 3))


class GridObjective(Objective):
    """`Tone` learns from views and `Detail` from crops. A part whose terms are all 0 is left as it is."""

    def __init__(self, network: GridNetwork, recipe: Recipe, half_precision: bool) -> None:
        steady = isinstance(network.tone, Tone)
        self.terms = (
            "tone",
            "restraint",
            "burn",
            "roughness",
            "denoise",
            "fidelity",
            *("bounds", "steadiness") * steady,
        )
        super().__init__(recipe, half_precision)
        self.network, trains_denoiser = network, bool(recipe.loss.denoise or recipe.loss.fidelity)
        view = THUMBNAIL // 2 if steady else THUMBNAIL
        if (
            recipe.data.view != view
            or trains_denoiser != bool(recipe.data.crop)
            or not (trains_denoiser or self.loss.tone)
        ):
            raise UsageError(
                f"this swift needs data.view = {view}, and data.crop exactly if it has denoise or fidelity"
            )
        network.tone.requires_grad_(bool(recipe.loss.tone))
        network.detail.requires_grad_(trains_denoiser)

    def _predict(self, view: Tensor) -> tuple[Grids, Tensor | None]:
        """The grids, without averaging over flips and turns, and the brightness bounds if this `Tone` has any."""
        if not isinstance(tone := self.network.tone, Tone):
            return tone(view), None
        with self.autocast(view):
            prediction = tone.judge(view)
        return tone.decide(view, prediction), prediction.bounds

    def _relight_subsampled(self, view: Tensor, grids: Grids, positions: Tensor) -> Tensor:
        """Relight every second row and column, which trains the curves as well and halves the time of a step."""
        place = positions[:1, ::2].expand(len(view), -1)
        return self.network.tone.relight(view[..., ::2, ::2].contiguous(), *grids[:3], place, place)

    def _consistency_loss(self, views: Pairs, brightness: Tensor, toned: Tensor) -> Tensor:
        """Penalise a darker exposure that comes out brighter, and a second correction that changes the first."""
        count = (len(toned) + 1) // 2
        camera, view = CameraResponse.random(toned[:count]), views.input[:count]
        stops = uniform(view, -2.5, 2.5)
        both = torch.cat([quantise_8_bit(camera.from_linear(camera.to_linear(view) * stops.exp2())), toned[count:]])
        again = _brightness(self._relight_subsampled(both, self._predict(both)[0], views.rows))
        inversion = F.relu((brightness[:count] - again[:count]) * stops.flatten().sign() - _INVERSION_TOLERANCE)
        # The gradient reaches both passes. Through the second alone, it would teach the network to change nothing.
        drift = F.relu((again[count:] - brightness[count:]).abs() - _DRIFT_TOLERANCE)
        return torch.cat([inversion, 0.5 * drift]).mean()

    def _tone(self, views: Pairs, well_exposed: Tensor, grids: Grids, bounds: Tensor | None) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            toned = self.network.tone.relight(views.input, *grids[:3], views.rows, views.columns)
        weights, result = self.loss, self._relight_subsampled(views.input, grids, views.rows)
        error = result - views.target[..., ::2, ::2]
        size = error.abs().mean((1, 2, 3), keepdim=True)
        roughness = grids.curves.diff(dim=2).square().mean() + grids.curves.diff(dim=3).square().mean()
        total = ((weights.tone + weights.restraint * well_exposed) * size).mean() + weights.roughness * roughness
        total = total + weights.burn * losses.overexposure(error, views.input[..., ::2, ::2])
        if bounds is not None:
            total = total + weights.bounds * losses.pinball(bounds, levels(views.target, Light.of(views.target)))
        if weights.steadiness:
            total = total + weights.steadiness * self._consistency_loss(views, _brightness(result), toned)
        return total, toned

    def forward(self, batch: Batch) -> StepOutput:
        views, crops = batch.views, batch.crops
        assert views
        grids, bounds = self._predict(views.input)
        total, toned = self._tone(views, batch.well_exposed, grids, bounds) if self.loss.tone else (0.0, views.input)
        if not crops:
            return StepOutput(torch.as_tensor(total), views.input, toned, views.target)
        # The denoising target is fitted to the tone curves' output, so its loss must not train those curves.
        grids = Grids(*((part.detach() if self.loss.denoise else part)[: len(crops.input)] for part in grids))
        with self.autocast(crops.input):
            toned, output = self.network.stages(crops.input, grids, crops.rows, crops.columns)
        target = crops.target
        if self.loss.fidelity:
            total = total + self.loss.fidelity * losses.fidelity(output, target)
        if self.loss.denoise:
            target = losses.tone_matched(toned, target)
            total = total + self.loss.denoise * losses.residual_noise(output, target)
        return StepOutput(torch.as_tensor(total), crops.input, output, target)
