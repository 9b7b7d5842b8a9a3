"""Swift from its three ONNX files, without PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from midtone import limits
from midtone.models.card import Card
from midtone.models.faces import detector, find_faces
from midtone.models.interface import Look, Model, positions
from midtone.models.onnx_graph import Graph
from midtone.models.portraits import Portrait, fill_light, restraint, shade
from midtone.pixels.bands import smooth_steps
from midtone.pixels.graphics import graphic_share
from midtone.pixels.ranges import Planes, luma, smoothstep
from midtone.pixels.stains import find_stains, remove_stains
from midtone.pixels.survey import Survey
from midtone.pixels.tiles import ALIGNMENT
from midtone.pixels.workers import strips

TONE, CURVES, DETAIL = "tone.onnx", "curves.onnx", "detail.onnx"

_DECIDED = ("curves", "colour", "knees", "noise")
_MURK = 4  # its place in `colour`
_STRONG, _MOST_MORE = 0.4, 0.45  # of log gain
_DRIFT = 3 / 255
_IDLE = 0.004  # a log gain under this moves no 8-bit level


class SwiftModel(Model):
    margin = 56  # Detail reaches 64 pixels, but what comes from beyond 56 is under 1/255

    def __init__(self, card: Card, folder: Path) -> None:
        super().__init__(card)
        if card.guarded:
            detector()  # loaded now, while the first photo is being decoded
        self.tone = Graph(folder / TONE, optimise=False)
        self.curves, self.detail = Graph(folder / CURVES), Graph(folder / DETAIL)

    def _toned(self, thumbnail: Planes) -> "SwiftLook":
        curves, colour, knees, noise = self.tone(thumbnail)
        return SwiftLook(self, curves, colour, knees, noise.item())

    def _settled(self, look: "SwiftLook", thumbnail: Planes) -> "SwiftLook":
        """Look ahead at what a second fix would add, and add most of it now."""
        if look.curves[1].mean() < _STRONG:
            return look
        once = look.preview(thumbnail)
        grey = luma(once)
        drift = float(luma(self._toned(once).preview(once)).mean() - grey.mean())
        more = min(max(drift - _DRIFT, 0) / float(np.mean(grey * (1 - grey)) + 1e-3), _MOST_MORE)
        toe, body, top = look.curves
        return replace(look, curves=np.stack([toe + more, np.minimum(body + more, top + 3), top]))

    def _look(self, seen: Survey) -> "SwiftLook":
        look = self._toned(seen.thumbnail)
        if not self.card.guarded:
            return look
        if (graphic := graphic_share(seen.sample)) == 1:
            return look.scaled(0)
        look = self._settled(look, seen.thumbnail)
        portraits = [Portrait.of(face, seen.sample) for face in find_faces(seen.sample, seen.aspect)]
        held = look.scaled(restraint(portraits, lambda portrait, share: portrait.under(look.scaled(share))))

        def relit(portrait: Portrait, curves: Planes) -> Planes:
            return portrait.under(replace(held, curves=curves))

        curves = fill_light(portraits, shade(portraits, held.curves, relit), relit)
        lifted = smoothstep(float((curves - held.curves).max()), 0, 0.6)
        colour = held.colour.copy()
        colour[_MURK] = colour[_MURK].clip(min=lifted * limits.MURK)
        return replace(held, curves=curves, colour=colour, noise=max(held.noise, lifted)).scaled(1 - graphic)

    def look(self, surveys: Sequence[Survey]) -> "SwiftLook":
        looks = [self._look(seen) for seen in surveys]
        curves, colour, knees, noise = (np.mean([vars(look)[name] for look in looks], axis=0) for name in _DECIDED)
        look = SwiftLook(self, curves, colour, knees, float(noise))
        if not (self.card.guarded and noise):
            return look
        # Beside a lit subject the shadows had little light and much of the camera's denoising.
        murky = min(colour[_MURK].item() / limits.MURK, 1) if len(surveys) == 1 else 0
        stains = cache(lambda: murky * find_stains(surveys[0].sample)) if murky > 0.05 else None
        return replace(look, banded=max(seen.banded for seen in surveys), stains=stains)


@dataclass(frozen=True, eq=False)
class SwiftLook(Look):
    """All but `banded` and `stains` are the fields of `networks.tone.Grids`."""

    model: SwiftModel
    curves: Planes
    colour: Planes
    knees: Planes
    noise: float
    banded: float = 0.0
    stains: Callable[[], Planes] | None = None

    @property
    def is_idle(self) -> bool:
        return max(np.abs(self.curves).max(), np.abs(self.colour).max(), self.noise) < _IDLE

    def numbers(self) -> Planes:
        return np.concatenate([np.ravel(vars(self)[name]) for name in _DECIDED], dtype=np.float32)

    def with_numbers(self, numbers: Planes) -> Self:
        """Without the stains, which belong to one frame."""
        grids = self.curves, self.colour, self.knees
        *parts, [noise] = np.split(numbers, np.cumsum([grid.size for grid in grids]))
        curves, colour, knees = (part.reshape(grid.shape) for part, grid in zip(parts, grids, strict=True))
        return replace(self, curves=curves, colour=colour, knees=knees, noise=float(noise), banded=0, stains=None)

    def brightened(self, log_gain: float) -> Self:
        """Both kinds of curves start with three log gains."""
        return replace(self, curves=np.concatenate([self.curves[:3] + log_gain, self.curves[3:]]))

    def scaled(self, share: float) -> Self:
        return replace(self, curves=share * self.curves, colour=share * self.colour, noise=share * self.noise)

    def preview(self, reduced: Planes) -> Planes:
        rows, columns = (positions(slice(None), side) for side in reduced.shape[1:])
        return self.render(reduced.copy(), rows, columns, 1, 0).clip(0, 1)

    def render(self, planes: Planes, rows: Planes, columns: Planes, strength: float, denoise: float) -> Planes:
        look, (_, height, width) = self.scaled(strength), planes.shape
        amount = denoise * min(look.noise, 1)  # more than all of the residual would be noise again
        if amount and look.banded:
            planes = smooth_steps(planes, amount * look.banded)
        if amount and look.stains:
            remove_stains(planes, amount * look.stains(), rows, columns)
        below, right = -height % ALIGNMENT, -width % ALIGNMENT
        toned = np.empty((3, height + below, width + right), np.float32) if below or right else planes
        for strip in strips(height, width, 1 << 15):  # small enough for the curves' planes to stay in the cache
            inputs = planes[:, strip], look.curves, look.colour, look.knees, rows[strip], columns
            [toned[:, strip, :width]] = self.model.curves(*inputs)
        if amount:
            toned[:, :height, width:] = toned[:, :height, width - 1 : width]
            toned[:, height:] = toned[:, height - 1 : height]
            rows, columns = np.pad(rows, (0, below), "edge"), np.pad(columns, (0, right), "edge")
            [residual] = self.model.detail(toned, look.curves, look.knees, rows, columns)
            if amount != 1:
                residual *= amount
            toned += residual
        return toned[:, :height, :width]
