"""Swift from its three ONNX files, without PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from midtone import limits
from midtone.image.bands import smooth_steps
from midtone.image.graphics import graphic_share
from midtone.image.ranges import Planes, luma, smoothstep
from midtone.image.stains import add_grid, find_stains
from midtone.image.statistics import ImageStatistics
from midtone.image.threads import once, soon, strips
from midtone.image.thumbnails import THUMBNAIL
from midtone.image.tiles import ALIGNMENT
from midtone.models.card import Card
from midtone.models.faces import detector, search_for_faces
from midtone.models.interface import Look, Model
from midtone.models.onnx_graph import Graph
from midtone.models.portraits import Portrait, fill_light, restraint, shade

TONE, CURVES, DETAIL = "tone.onnx", "curves.onnx", "detail.onnx"

_DECIDED = ("curves", "colour", "knees", "noise")
_MURK = 4  # its place in `colour`
_STRONG, _MOST_MORE = 0.4, 0.45  # of log gain
_DRIFT = 1 / 255
_COPIES = 13  # a prime, so that few of the threads that run at once share one
_STRIP = 1 << 18  # pixels; fewer would stay in a nearer cache, but threads would wait for the interpreter
REACH = 56  # Detail reaches 64 pixels, but what comes from beyond 56 is under 1/255
_IDLE = 0.004  # a log gain under this moves no 8-bit level


class SwiftModel(Model):
    local = True

    def __init__(self, card: Card, folder: Path) -> None:
        super().__init__(card, folder)
        if card.guarded:
            detector()  # loaded now, while the first photo is being decoded
        self.tone, self.curves = Graph(folder / TONE, optimise=False), Graph(folder / CURVES, lazy=True, copies=_COPIES)
        self.detail = Graph(folder / DETAIL, lazy=True)

    def _toned(self, thumbnail: Planes) -> "SwiftLook":
        curves, colour, knees, noise = self.tone(thumbnail)
        return SwiftLook(self, curves, colour, knees, noise.item())

    def _settled(self, look: "SwiftLook", thumbnail: Planes) -> "SwiftLook":
        """Look ahead at what a second fix would add, and add most of it now."""
        if not (share := smoothstep(float(look.curves[0].mean()), _STRONG, 2 * _STRONG)):
            return look
        once = look.preview(thumbnail)
        grey = luma(few := once[:, ::2, ::2])
        drift = float(luma(self._toned(once).preview(few)).mean() - grey.mean())
        slope = float(np.mean(grey * np.square(1 - grey))) + 1e-3  # of the mean, against the toe and the body
        more = share * min(max(drift - _DRIFT, 0) / slope, _MOST_MORE)
        toe, body, top = look.curves
        return replace(look, curves=np.stack([toe + more, np.minimum(body + more, top + 3), top]))

    def _look(self, seen: ImageStatistics) -> "SwiftLook":
        if not self.card.guarded:
            return self._toned(seen.thumbnail)
        faces, graphic = search_for_faces(seen.sample, seen.size[1] / seen.size[0]), soon(graphic_share, seen.sample)
        look = self._toned(seen.thumbnail)
        if max(seen.size) >= THUMBNAIL:  # an icon has no night to hold back
            look = self._settled(look, seen.thumbnail)
        portraits = [Portrait.of(face, seen.sample) for face in faces()]
        held = look.scaled(restraint(portraits, lambda portrait, share: portrait.under(look.scaled(share))))

        def relit(portrait: Portrait, curves: Planes) -> Planes:
            return portrait.under(replace(held, curves=curves))

        curves = fill_light(portraits, shade(portraits, held.curves, relit), relit)
        lifted = smoothstep(float((curves - held.curves).max()), 0, 0.6)
        colour = held.colour.copy()
        colour[_MURK] = colour[_MURK].clip(min=lifted * limits.MURK)
        return replace(held, curves=curves, colour=colour, noise=max(held.noise, lifted)).scaled(1 - graphic())

    def look(self, surveys: Sequence[ImageStatistics]) -> "SwiftLook":
        looks = [self._look(seen) for seen in surveys]
        curves, colour, knees, noise = (np.mean([vars(look)[name] for look in looks], axis=0) for name in _DECIDED)
        look = SwiftLook(self, curves, colour, knees, float(noise))
        if not (self.card.guarded and noise):
            return look
        # Beside a lit subject the shadows had little light and much of the camera's denoising.
        wide = len(surveys) == 1 and max(surveys[0].size) >= THUMBNAIL  # `Detail` sees all of an icon
        murky = min(colour[_MURK].item() / limits.MURK, 1) if wide else 0
        stains = once(lambda: murky * find_stains(surveys[0].sample, look.preview)) if murky > 0.05 else None
        return replace(look, banded=max(seen.banded for seen in surveys), stains=stains)


@dataclass(frozen=True, eq=False)
class SwiftLook(Look):
    """From `curves` to `noise` these are the fields of `networks.tone.Grids`."""

    model: SwiftModel
    curves: Planes
    colour: Planes
    knees: Planes
    noise: float
    banded: float = 0.0
    stains: Callable[[], Planes] | None = None

    @property
    def margin(self) -> int:
        return REACH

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

    def _relit(self, planes: Planes, rows: Planes, columns: Planes) -> Planes:
        """`planes` may be overwritten."""
        if planes[0].size <= _STRIP:
            return self.model.curves(planes, self.curves, self.colour, self.knees, rows, columns)[0]
        for strip in strips(len(rows), len(columns), _STRIP // 2):
            [planes[:, strip]] = self.model.curves(
                planes[:, strip], self.curves, self.colour, self.knees, rows[strip], columns
            )
        return planes

    def _residual(self, toned: Planes, rows: Planes, columns: Planes, strength: float) -> Planes:
        _, height, width = toned.shape
        below, right = ((0, -side % ALIGNMENT) for side in (height, width))
        padded = np.pad(toned, ((0, 0), below, right), "edge") if below[1] or right[1] else toned
        places = np.pad(rows, below, "edge"), np.pad(columns, right, "edge")
        residual = self.model.detail(padded, self.curves, self.knees, *places)[0][:, :height, :width]
        if self.stains:
            add_grid(residual, min(strength, 1) * self.stains(), rows, columns)
        return residual

    def render(self, planes: Planes, rows: Planes, columns: Planes, strength: float, denoise: float) -> Planes:
        look = self.scaled(strength)
        amount = denoise * min(look.noise, 1)  # more than all of the residual would be noise again
        toned = look._relit(
            smooth_steps(planes, amount * look.banded) if amount and look.banded else planes, rows, columns
        )
        if amount:
            residual = look._residual(toned, rows, columns, strength)
            toned += residual if amount == 1 else amount * residual
        return toned

    def render_both(self, planes: Planes, rows: Planes, columns: Planes, strength: float) -> tuple[Planes, Planes]:
        if self.banded:
            return super().render_both(planes, rows, columns, strength)
        look = self.scaled(strength)
        residual = look._residual(toned := look._relit(planes, rows, columns), rows, columns, strength)
        if look.noise < 1:
            residual *= look.noise
        return toned, residual
