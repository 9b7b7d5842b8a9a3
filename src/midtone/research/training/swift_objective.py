"""What Swift is trained to minimise."""

import torch
import torch.nn.functional as F
from torch import Tensor

from midtone.errors import UsageError
from midtone.image.thumbnails import THUMBNAIL
from midtone.networks.grid.curves import luma
from midtone.networks.grid.exposure import Light, levels
from midtone.networks.grid.network import Swift
from midtone.networks.grid.tone import Grids, Tone
from midtone.research.training import losses
from midtone.research.training.artefacts import eight_bit
from midtone.research.training.batches import Batch, Pictures
from midtone.research.training.objectives import Objective, Outcome
from midtone.research.training.recipe import Recipe
from midtone.research.training.sampling import uniform
from midtone.research.training.synthesis import Camera

_OVERTAKING, _DRIFT = 0.02, 0.012  # what is tolerated, in mean luma: about 2 in L*, and 3 levels


def _brightness(image: Tensor) -> Tensor:
    return luma(image).mean((1, 2, 3))


class SwiftObjective(Objective):
    """`Tone` learns from views and `Detail` from crops. A part whose terms are all 0 is left as it is."""

    def __init__(self, network: Swift, recipe: Recipe, half_precision: bool) -> None:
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
        self.network, cleans = network, bool(recipe.loss.denoise or recipe.loss.fidelity)
        view = THUMBNAIL // 2 if steady else THUMBNAIL
        if recipe.data.view != view or cleans != bool(recipe.data.crop) or not (cleans or self.loss.tone):
            raise UsageError(
                f"this swift needs data.view = {view}, and data.crop exactly if it has denoise or fidelity"
            )
        network.tone.requires_grad_(bool(recipe.loss.tone))
        network.detail.requires_grad_(cleans)

    def _look(self, view: Tensor) -> tuple[Grids, Tensor | None]:
        """The grids, from one of the eight symmetries, and the bounds if this `Tone` has any."""
        if not isinstance(tone := self.network.tone, Tone):
            return tone(view), None
        with self.autocast(view):
            opinion = tone.judge(view)
        return tone.decide(view, opinion), opinion.bounds

    def _sparsely(self, view: Tensor, grids: Grids, places: Tensor) -> Tensor:
        """A quarter of the pixels tells the curves as much as all of them, and halves the time of a step."""
        place = places[:1, ::2].expand(len(view), -1)
        return self.network.tone.relight(view[..., ::2, ::2].contiguous(), *grids[:3], place, place)

    def _unsteadiness(self, views: Pictures, brightness: Tensor, toned: Tensor) -> Tensor:
        """How far a darker frame of a scene overtakes a brighter one, and how far a second fix would go on."""
        count = (len(toned) + 1) // 2
        camera, view = Camera.random(toned[:count]), views.input[:count]
        stops = uniform(view, -2.5, 2.5)
        both = torch.cat([eight_bit(camera.to_image(camera.to_light(view) * stops.exp2())), toned[count:]])
        again = _brightness(self._sparsely(both, self._look(both)[0], views.rows))
        overtaking = F.relu((brightness[:count] - again[:count]) * stops.flatten().sign() - _OVERTAKING)
        # Both fixes give way. Were only the second to, the cheapest answer would be to leave every photo alone.
        drift = F.relu((again[count:] - brightness[count:]).abs() - _DRIFT)
        return torch.cat([overtaking, 0.5 * drift]).mean()

    def _tone(self, views: Pictures, right: Tensor, grids: Grids, bounds: Tensor | None) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            toned = self.network.tone.relight(views.input, *grids[:3], views.rows, views.columns)
        weights, result = self.loss, self._sparsely(views.input, grids, views.rows)
        error = result - views.target[..., ::2, ::2]
        size = error.abs().mean((1, 2, 3), keepdim=True)
        roughness = grids.curves.diff(dim=2).square().mean() + grids.curves.diff(dim=3).square().mean()
        total = ((weights.tone + weights.restraint * right) * size).mean() + weights.roughness * roughness
        total = total + weights.burn * losses.burn(error, views.input[..., ::2, ::2])
        if bounds is not None:
            total = total + weights.bounds * losses.outside(bounds, levels(views.target, Light.of(views.target)))
        if weights.steadiness:
            total = total + weights.steadiness * self._unsteadiness(views, _brightness(result), toned)
        return total, toned

    def forward(self, batch: Batch) -> Outcome:
        views, crops = batch.views, batch.crops
        assert views
        grids, bounds = self._look(views.input)
        total, toned = self._tone(views, batch.right, grids, bounds) if self.loss.tone else (0.0, views.input)
        if not crops:
            return Outcome(torch.as_tensor(total), views.input, toned, views.target)
        # A clean version follows the curves wherever they go, so it must not steer them.
        grids = Grids(*((part.detach() if self.loss.denoise else part)[: len(crops.input)] for part in grids))
        with self.autocast(crops.input):
            toned, output = self.network.render(crops.input, grids, crops.rows, crops.columns)
        target = crops.target
        if self.loss.fidelity:
            total = total + self.loss.fidelity * losses.fidelity(output, target)
        if self.loss.denoise:
            target = losses.clean_version(toned, target)
            total = total + self.loss.denoise * losses.residue(output, target)
        return Outcome(torch.as_tensor(total), crops.input, output, target)
