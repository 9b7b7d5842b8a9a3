"""Finds the controls under which one photo of a shoot matches the result of another.

Where the two overlap, the controls are fitted to what both show. Otherwise the photo takes the other's controls, at an
exposure on which the surfaces that they share, their faces and their capture settings vote. Histograms are never
matched: a close-up and a wide shot of one event rightly have different ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from midtone.image.ranges import Planes, ramp, smoothstep
from midtone.media.mark import digest
from midtone.media.metadata.capture import Capture
from midtone.swift import tone, tuning
from midtone.swift.controls import Controls
from midtone.swift.faces import face_mask, find_faces
from midtone.swift.graphics import graphic_share
from midtone.swift.illumination import coefficients, guide_of, illumination, small_copy
from midtone.swift.overlap import Framing, Overlap, find_overlap

_CELLS = 24  # along each side of a photo, or of an overlap
_BLACK = 3e-4  # the light of level 1, added before a logarithm

# The fit
_LOWEST = np.array(Controls(-12.0, -1.0, -1.0, 0.0, -1.0, -1.0, -1.0, -2.0, -1.0).values())
_HIGHEST = np.array(Controls(12.0, 1.0, 1.0, 6.0, 0.0, 1.0, 1.0, 2.0, 1.0).values())
_STIFFNESS = np.array(Controls(0.2, 1.0, 1.5, 0.5, 1.5, 2.0, 1.5, 1.0, 1.5).values()) / 255
"""Moving a control by 1 from the reference's costs as much as this error in every level, so it moves only for cause."""
_OUTLIER = 12 / 255  # a cell that is this far off has half its say: something moved there
_STEPS, _NUDGE = 8, 0.01
_CLOSE = 2 / 255  # a fit that is within this needs no second try
_RESHAPED = np.array(Controls(exposure=-0.3, highlights=0.6, shadows=0.15).values())
"""Where that try sets out. Colour changes quickly as these controls leave 0, which holds the first fit there."""

# The vote
_STEP = 0.05
_OFFSETS = np.arange(-10, 10 + _STEP / 2, _STEP)
"""The stops that a photo may need on top of the reference's exposure."""
_COLOUR_SPREAD, _TEXTURE_SPREAD, _LEVEL_SPREAD = 0.2, 0.8, 0.25  # in stops, within one kind of surface
_SURFACE_SAY = 4.0  # the power to which their agreement is raised
_FACE_SAY, _CAPTURE_SAY = 10.0, 5000.0  # how many times likelier each makes the exposure that it points to
_KEY_SPREAD, _FACE_SPREAD, _CAPTURE_SPREAD = 0.6, 0.3, 0.1  # in stops: how far off each cue usually is
_SAME_LIGHT = 600.0  # seconds after which the light is as likely to have changed as not
_RELATED = 0.1, 0.35  # between these overlaps of their surfaces, photos go from unrelated to one event


def _pooled(image: Planes) -> Planes:
    return cv2.resize(image, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).reshape(_CELLS**2, -1).T.copy()


def _stops(level: Planes) -> Planes:
    return np.log2(tone.decode(level) + _BLACK)


def _roughness(image: Planes) -> Planes:
    """Within each cell, in stops."""
    stops = _stops(image[..., 3])
    return np.sqrt((_pooled(stops * stops) - _pooled(stops) ** 2).clip(min=0))[0]


def _bell(values: np.ndarray, spread: float) -> np.ndarray:
    return np.exp(-0.5 * (values / spread) ** 2)


@dataclass(frozen=True, eq=False)
class Shot:
    """All that matching needs of a photo. It takes about 2 MB, and can be pickled."""

    image: Planes
    """(SIDE, SIDE, 4): red, green, blue and illumination, as sRGB levels."""
    framing: Framing
    controls: Controls[float]
    """Those that it gets by itself."""
    capture: Capture

    @classmethod
    def of(cls, planes: Planes, aspect: float, controls: Controls[float], capture: Capture) -> "Shot":
        """From sRGB planes (3, H, W) in 0..1, of a picture whose true width is `aspect` times its height."""
        guide = guide_of(small := small_copy(planes))
        image = cv2.merge([*small, illumination(guide, coefficients(guide))])
        return cls(image, Framing.of(planes, aspect), controls, capture)

    @property
    def name(self) -> str:
        """The same for the same picture, whatever its file is called."""
        return digest(np.rint(255 * _pooled(self.image)[:3]).tobytes()).hex()

    @cached_property
    def cells(self) -> Planes:
        """(4, N)."""
        return _pooled(self.image)

    @cached_property
    def key(self) -> float:
        """How bright it is, in stops, mostly by its highlights, which change least with the framing."""
        peaks = self.image[::2, ::2, :3].max(2)
        return float(np.dot(_stops(np.percentile(peaks, (50, 90, 99.5))), (0.2, 0.4, 0.4)))

    @cached_property
    def surfaces(self) -> tuple[Planes, Planes, Planes]:
        """Each cell's colour and texture (3, N), which exposure leaves alone; its brightness in stops; its weight."""
        (red, green, blue), (_, peak) = _stops(self.cells[:3]), tone.extremes(*self.cells[:3])
        logs = guide_of(self.image.transpose(2, 0, 1)[:3])
        texture = np.log2(_pooled(abs(logs - cv2.blur(logs, (3, 3))))[0] + 0.004)
        kinds = np.stack([(red - green) / _COLOUR_SPREAD, (blue - green) / _COLOUR_SPREAD, texture / _TEXTURE_SPREAD])
        return kinds, green, ramp(peak, 0.01, 0.05) * (1.001 - ramp(peak, 0.94, 0.99)) + 1e-6

    @cached_property
    def face(self) -> tuple[float, Planes]:
        """How sure it is that there are faces, and their mean red, green and blue in stops."""
        planes, (height, width) = np.stack(cv2.split(self.image)[:3]), self.framing.grey.shape
        mask = face_mask(find_faces(planes, width / height))
        return float(mask.max()), _stops((planes * mask).sum((1, 2)) / (mask.sum() + 1e-6))


def _rendered(cells: Planes, controls: np.ndarray) -> Planes:
    """Cells (4, N) under each row of controls (K, 9), as (K, 3, N)."""
    stage = Controls(*controls.astype(np.float32).T[..., None])
    return np.stack(tone.relight(cells[:3, None], cells[3:], [stage]), 1)


def _shifted(controls: Controls[float], stops: float) -> np.ndarray:
    """The controls that do the same to a photo that had this many stops less light."""
    veil = tone.decode(np.array(-tuning.VEIL * controls.blacks)) * 2.0**-stops
    exposure = controls.exposure + stops
    whites = max(min(controls.exposure + controls.whites, 0) - exposure, 0)  # what is burnt stays as white
    moved = replace(controls, exposure=exposure, whites=whites, blacks=-float(tone.encode(veil)) / tuning.VEIL)
    return np.clip(moved.values(), _LOWEST, _HIGHEST)


def _fitted(
    errors_of: Callable[[np.ndarray], Planes], weights: Planes, start: np.ndarray, trial: np.ndarray
) -> tuple[float, np.ndarray]:
    """The cost and the controls near `start` that leave the least errors (K, 3, N), for rows of controls (K, 9).

    This is Levenberg and Marquardt's method on Cauchy's loss, setting out from `trial`.
    """
    weights, damping = weights / (3 * weights.sum()), 0.01
    best, least = start, np.inf
    for _ in range(_STEPS):
        nudges = np.where(trial + _NUDGE > _HIGHEST, -_NUDGE, _NUDGE)
        results = errors_of(trial + np.vstack([0 * nudges, np.diag(nudges)]))
        errors, strain = results[0], _STIFFNESS * (trial - start)
        excess = (errors**2).mean(0) / _OUTLIER**2
        cost = 3 * _OUTLIER**2 * (weights * np.log1p(excess)).sum() + (strain**2).sum()
        if cost < least:
            best, gained, least, damping = trial, least - cost, cost, damping / 4
            if gained < 0.02 * cost or cost < 1e-8:
                break
            slopes = ((results[1:] - results[0]) / nudges[:, None, None]).reshape(len(nudges), -1)
            weighted = slopes * np.tile(weights / (1 + excess), 3)
            curvature = np.einsum("in,jn->ij", weighted, slopes) + np.diag(_STIFFNESS**2)
            gradient = np.einsum("in,n->i", weighted, errors.ravel()) + _STIFFNESS * strain
        else:
            damping = 10 * damping + 0.02
        free = np.flatnonzero(~np.where(gradient > 0, best <= _LOWEST, best >= _HIGHEST))
        system, trial = (curvature + damping * np.diag(np.diag(curvature)))[np.ix_(free, free)], best.copy()
        trial[free] -= np.linalg.solve(system, gradient[free])
        trial = trial.clip(_LOWEST, _HIGHEST)
    return least, best


def _by_overlap(shot: Shot, reference: Shot, overlap: Overlap) -> np.ndarray:
    images = overlap.sample(shot.image, reference.image)
    (ours, theirs), inside = map(_pooled, images), _pooled(overlap.inside)[0] ** 4
    # A cell across an edge is the first to be wrong if the photos are a little out of line.
    weights = inside / (1 + (np.maximum(*map(_roughness, images)) / 0.5) ** 2) + 1e-9
    greys = np.stack([tone.luma(*ours[:3]), tone.luma(*theirs[:3])])
    unclipped = weights * (ramp(greys, 0.01, 0.1) * (1.001 - ramp(greys, 0.7, 0.95))).prod(0) + 1e-12
    stops = np.quantile(np.diff(_stops(greys), axis=0)[0], 0.5, weights=unclipped, method="inverted_cdf")
    [target] = _rendered(theirs, np.array([reference.controls.values()]))
    # What is burnt or black in this photo cannot follow, and must not drag the rest along.
    weights = weights * (1.2 - ramp(greys[0], 0.93, 0.99)) * (0.05 + ramp(greys[0], 0.004, 0.02))
    start = _shifted(reference.controls, float(stops))
    clipped = 0.7 * ramp(np.maximum(ours[:3].max(0), theirs[:3].max(0)), 0.94, 0.99)

    def errors_of(controls: np.ndarray) -> Planes:
        """A clipped cell has a false colour, so its brightness counts for more."""
        errors = _rendered(ours, controls) - target
        return errors + clipped * (errors.mean(1, keepdims=True) - errors)

    fits = [_fitted(errors_of, weights, start, start)]
    if fits[0][0] > _CLOSE**2:
        fits.append(_fitted(errors_of, weights, start, (start + _RESHAPED).clip(_LOWEST, _HIGHEST)))
    return min(fits, key=lambda fit: fit[0])[1]


def _shared_surfaces(shot: Shot, reference: Shot) -> np.ndarray:
    """From 0 to 1 at each of `_OFFSETS`: how far cells of one colour and texture then agree in brightness.

    This is Bhattacharyya's coefficient, in which a surface counts by the root of its area in each photo.
    """

    def alike(first: Planes, second: Planes) -> Planes:
        return np.exp(-0.5 * sum((ours[:, None] - theirs) ** 2 for ours, theirs in zip(first, second, strict=True)))

    def says(kinds: Planes, stops: Planes, weights: Planes) -> Planes:
        places = np.vstack([kinds, stops / _LEVEL_SPREAD])
        return weights / np.sqrt((alike(places, places) * weights).sum(1) * weights.sum() + 1e-6)

    ours, theirs = shot.surfaces, reference.surfaces
    votes = alike(ours[0], theirs[0]) * says(*ours)[:, None] * says(*theirs)
    bins = np.rint((theirs[1] - ours[1][:, None] - _OFFSETS[0]) / _STEP).astype(np.intp).clip(0, len(_OFFSETS) - 1)
    counts = np.bincount(bins.ravel(), votes.ravel(), len(_OFFSETS))
    return np.convolve(counts, _bell(_OFFSETS, _LEVEL_SPREAD), "same")


def _same_light(ours: Capture, theirs: Capture) -> float:
    """From 0 to 1: how likely the capture settings are to explain all the difference between two photos."""
    if ours.stops is None or theirs.stops is None:
        return 0.0
    apart = _SAME_LIGHT if ours.time is None or theirs.time is None else ours.time - theirs.time
    return (1 if ours.camera == theirs.camera else 0.02) / (1 + (apart / _SAME_LIGHT) ** 4)


def _by_vote(shot: Shot, reference: Shot) -> np.ndarray:
    """Each cue is a likelihood with a floor, so that the others can outvote it."""
    surfaces, by_key = _shared_surfaces(shot, reference), reference.key - shot.key
    odds = (surfaces + 0.05) ** _SURFACE_SAY / (1 + ((_OFFSETS - by_key) / _KEY_SPREAD) ** 2 / 4) ** 2.5
    related = smoothstep(float(surfaces.max()), *_RELATED)
    if reference.face[0] and shot.face[0]:
        red, green, blue = reference.face[1] - shot.face[1]
        # Skin of another colour is another person's, and says nothing of the light.
        same = reference.face[0] * shot.face[0] * float(_bell(np.hypot(red - green, blue - green), _COLOUR_SPREAD))
        odds *= 1 + _FACE_SAY * same * _bell(_OFFSETS - green, _FACE_SPREAD)
    if trust := _same_light(shot.capture, reference.capture):
        by_settings = (reference.capture.stops or 0) - (shot.capture.stops or 0)
        # The settings are either right or of no use, so the other cues may overrule them but do not pull at them.
        say = _CAPTURE_SAY * trust * np.interp(by_settings, _OFFSETS, odds)
        total, odds = odds.sum(), odds + say * _bell(_OFFSETS - by_settings, _CAPTURE_SPREAD)
        related = max(related, 1 - total / odds.sum())
    stops = float(np.interp(0.5, (odds.cumsum() - odds / 2) / odds.sum(), _OFFSETS))
    shared = _shifted(reference.controls, stops)
    if related == 1:
        return shared
    # A photo of something else keeps the shape of its own correction, and comes halfway to that brightness.
    own = np.array(shot.controls.values())
    ours, theirs = _stops(_rendered(shot.cells, np.stack([own, shared])).mean((1, 2)))
    own = np.array((shot.controls + Controls(exposure=float(theirs - ours) / 2)).values())
    return related * shared + (1 - related) * own


def match(shot: Shot, reference: Shot) -> Controls[float]:
    """The controls under which `shot` looks as `reference` does under its own.

    >>> planes = np.random.default_rng(0).random((3, 20, 30), np.float32).repeat(8, 1).repeat(8, 2) * 0.6 + 0.2
    >>> darker = tone.encode(tone.decode(planes) / 4)
    >>> shot, reference = (Shot.of(each, 1.5, Controls(), Capture()) for each in (darker, planes))
    >>> round(match(shot, reference).exposure, 1)
    2.0
    """
    if overlap := find_overlap(shot.framing, reference.framing):
        return Controls(*_by_overlap(shot, reference, overlap).tolist())
    graphic = graphic_share(np.stack(3 * [shot.framing.grey]))  # a screenshot among the photos has no exposure
    return (1 - graphic) * Controls(*_by_vote(shot, reference).tolist())
