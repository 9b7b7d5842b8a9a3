"""The statistics of a picture's light that the meter reads. A mirrored picture has the same."""

import numpy as np

from midtone.swift import tone, tuning
from midtone.swift.backend import NUMPY, Array, Backend

_QUANTILES = {
    "metered": (3, 10, 25, 40, 50, 60, 75, 90, 98),  # of the illumination, weighted as a camera meters
    "light": (10, 30, 50, 70, 90),  # of the illumination, over the whole frame
    "peak": (0.5, 5, 25, 50, 70, 85, 95, 99, 99.9),  # of each pixel's strongest channel
    "least": (0.5, 5, 50, 80, 95),  # and of its weakest
    "face": (15, 50, 92),  # of the faces' brightness, or where there is no face of the metered area's
}
LEVELS = (
    *(f"{name} {percent}" for name, percents in _QUANTILES.items() for percent in percents),
    *("centre", "edge", "top", "bottom", "spots", "shade signal", "shade level"),
)
"""Those that scale with the exposure. They come first."""
NAMES = (
    *LEVELS,
    *(
        f"{part} {measure}"
        for part in ("overall", "lit", "shade", "top")
        for measure in ("warmth", "tint", "saturation")
    ),
    *("overall texture", "lit texture", "shade texture", "face weight", "face size"),
)

_BINS = 512


def named(statistics: Array, name: str) -> Array:
    """One of `NAMES` from statistics (..., len(NAMES)), with its axis kept."""
    return statistics[..., NAMES.index(name), None]


def _centre_weights() -> np.ndarray:
    place = np.linspace(-1, 1, tuning.SIDE) ** 2
    return np.exp(-0.9 * (place + place[:, None]))


def _top_weights() -> np.ndarray:
    return np.linspace(np.ones(tuning.SIDE), 0, tuning.SIDE) ** 4


def _quantiles(name: str, values: Array, weights: Array | None, backend: Backend) -> Array:
    """From a histogram of square roots, whose bins are finest in the dark."""
    counts = backend.histogram(values.clip(0, 1) ** 0.5 * (_BINS - 1), weights, _BINS)
    below = backend.constant(np.array, _QUANTILES[name])[:, None] * (counts.sum() / 100) - counts.cumsum(0) + counts
    return (below / (counts + 1e-9)).clip(0, 1).mean(1) ** 2


def weighted_mean(values: Array, weights: Array) -> Array:
    return (values * weights).sum() / (weights.sum() + 1e-6)


def light_statistics(small: Array, guide: Array, light: Array, faces: Array, backend: Backend = NUMPY) -> Array:
    """The values of `NAMES`, from the small copy, its log brightness, its illumination and its mask of faces."""
    xp, centre, sure = backend.xp, backend.constant(_centre_weights), faces.max()
    (least, peak), level = tone.extremes(*small), xp.exp(guide) - tuning.TOE
    # The centre and what has texture count most, so an empty sky sways little. Faces get up to half of the say.
    texture = abs(guide - backend.box(guide, 5))
    weights = centre * (0.15 + (backend.box(texture, 13) / 0.05).clip(max=1))
    weights = weights + faces * (sure * weights.sum() / (faces.sum() + 1e-6))
    face = (1 - sure) * _quantiles("face", level, weights, backend) + sure * _quantiles("face", level, faces, backend)

    # The shade and the lit part are taken relative to the picture, so they are the same at any exposure.
    relative = (((light + 0.004) / (light.mean() + 0.004)) ** 2) ** 2
    shade, lit = centre / (1 + 4 * relative), relative.clip(max=256)
    # Away from strong edges, what varies in the shade is its signal. A silhouette has none.
    edges = backend.dilated(guide, 7) + backend.dilated(-guide, 7)
    inside = shade / (1 + 0.5 * (edges**2) ** 2)
    signal = abs(level - backend.box(level, 7)).clip(max=0.5 * light)

    values = [weighted_mean(light, (centre**2) ** 2), weighted_mean(light, 1 - centre)]
    top = backend.constant(_top_weights)
    spots = (((level - light).clip(min=0) ** 2) ** 2).mean() ** 0.25  # lamps, stars and glints
    values += [weighted_mean(light, top), weighted_mean(light, xp.flip(top, (0,))), 3 * spots]
    values += [weighted_mean(signal, inside), weighted_mean(level, inside)]
    saturation = (peak - least) / (peak + tuning.TOE)
    for part in (centre, lit, shade, top):
        red, green, blue = xp.log(xp.einsum("chw,hw->c", small, part) / part.sum() + 0.004)
        values += [red - blue, red + blue - 2 * green, weighted_mean(saturation, part)]
    values += [10 * texture.mean(), 10 * weighted_mean(texture, lit), 10 * weighted_mean(texture, inside)]
    quantiles = [
        _quantiles(name, plane, say, backend)
        for name, plane, say in (
            ("metered", light, weights),
            ("light", light, None),
            ("peak", peak, None),
            ("least", least, None),
        )
    ]
    return xp.concatenate([*quantiles, face, xp.stack([*values, sure, 3 * faces.mean() ** 0.5])])
