"""Samples for the meter: a picture's statistics and some of its pixels, and the same of its reference.

A photo is first given another light, perhaps: against the sun, or at night. That is the reference. The input is the
reference, or the reference at a wrong exposure.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from midtone.image.ranges import Planes, luma, ramp, to_planes
from midtone.research.training.swift.scenes import Camera, LoadedScene, resized
from midtone.swift.faces import face_mask
from midtone.swift.illumination import coefficients, guide_of, illumination
from midtone.swift.statistics import light_statistics
from midtone.swift.tuning import SIDE

PIXELS = 160
NIGHT, PORTRAITS = "night", "portraits"
"""The subsets of a mix whose photos are known to be of that kind."""

_PLACE = (np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE


class Drawn(NamedTuple):
    statistics: np.ndarray
    pixels: np.ndarray
    """(4, PIXELS): red, green, blue and the illumination."""
    reference_statistics: np.ndarray
    reference: np.ndarray
    retouched: np.ndarray
    """(1,): 1 if the target is the reference as `targets.retouching` edits it, and 0 if it is the reference itself."""
    night: np.ndarray
    intended: np.ndarray
    """(1,): 1 if the input is the reference."""


def _framed(scene: LoadedScene, pictures: list[np.ndarray], random: Generator) -> tuple[list[Planes], np.ndarray]:
    """A random window of each picture, as its small copy, and the faces in it."""
    size = np.array(scene.target.shape[:2])
    span = random.uniform(0.6, 1.15, 2).clip(max=1)
    first = (1 - span) * random.random(2)
    (top, left), (height, width) = (first * size).astype(int), np.maximum(span * size, 1).astype(int)
    planes = [to_planes(resized(each[top : top + height, left : left + width], SIDE, SIDE)) for each in pictures]
    return planes, _placed(scene.faces, -first / span, 1 / span)


def _placed(faces: np.ndarray, origin: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return (faces * [*scale, *scale, 1] + [*origin, 0, 0, 0]).astype(np.float32)


def _blob(y: float, x: float, height: float, width: float) -> Planes:
    """The distance from a point, in units of these radii."""
    return np.hypot((_PLACE[:, None] - y) / height, (_PLACE - x) / width).astype(np.float32)


def _with_glare(light: Planes, random: Generator) -> Planes:
    return light + np.float32(0.02 * random.random() ** 3) * light.mean((1, 2), keepdims=True)


def _backlit(photo: Planes, camera: Camera, random: Generator) -> Planes:
    """Its darker part falls into shade or into silhouette, or its lighter part burns out behind a well-lit subject."""
    guide = guide_of(photo)
    light = illumination(guide, coefficients(guide))
    low, high = np.quantile(light[::4, ::4], [random.uniform(0.25, 0.75), 0.9]).tolist()
    lit = ramp(light, low, low + random.uniform(0.2, 1) * (high - low) + 0.03)
    stops = random.uniform(-0.5, 1.5) * lit - (1 + 6 * random.random() ** 2) * (1 - lit)
    if random.random() < 0.25:
        stops = random.uniform(1, 3.5) * lit
    return camera.to_levels(_with_glare(camera.to_light(photo) * np.exp2(stops), random))


def _at_night(photo: Planes, camera: Camera, random: Generator) -> Planes:
    """Pools of coloured light around a few lamps."""
    distance = np.min([_blob(y, x, 1, 1) for y, x in random.random((random.integers(1, 7), 2))], 0)
    pools = random.uniform(2, 6) / (1 + np.square(distance / random.uniform(0.06, 0.26))) - random.uniform(4.5, 8.5)
    cast = random.uniform(-0.7, 0.9) * np.array([1, 0, -1.5])[:, None, None]
    lamps = random.uniform(0.5, 1.3) * np.exp(-np.square(distance / random.uniform(0.004, 0.02)))
    return (camera.to_levels(camera.to_light(photo) * np.exp2(pools + cast)) + lamps).clip(0, 1).astype(np.float32)


def _portrait(scene: LoadedScene, place: LoadedScene, camera: Camera, random: Generator) -> tuple[Planes, np.ndarray]:
    """A head and shoulders before another photo: in its light, against it, lit by a flash, or metered for."""
    [background], _ = _framed(place, [place.target], random)
    size = 0.12 + 0.7 * random.random() ** 1.5
    scale = size * np.array([1, random.uniform(0.65, 1)])[:: random.choice([1, -1])]
    centre = random.uniform((0.25, 0.25), (0.55, 0.75))
    height, width = scene.target.shape[:2]
    origin = centre - scale / 2
    warp = SIDE * np.array([[scale[1] / width, 0, origin[1]], [0, scale[0] / height, origin[0]]])
    head = to_planes(cv2.warpAffine(cv2.blur(scene.target, (2, 2)), warp, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT))
    in_head = 1 - ramp(_blob(*centre, *(0.52 * scale)), 0.92, 1)
    in_body = 1 - ramp(_blob(centre[0] + 2.6 * scale[0], centre[1], 2.2 * scale[0], 1.1 * scale[1]), 0.97, 1)
    clothes = cv2.blur(background.transpose(2, 1, 0), (5, 5)).transpose(2, 0, 1) * np.float32(random.uniform(0.3, 1))
    person, inside = clothes + in_head * (head - clothes), np.maximum(in_head, in_body)
    lights = (
        (0, 0),
        (-random.uniform(1, 5.5), random.uniform(-0.5, 2.5)),
        (0, -random.uniform(1, 6)),
        (0, random.uniform(1, 3)),
    )
    own, behind = lights[random.choice(4, p=(0.22, 0.42, 0.18, 0.18))]
    light = inside * camera.to_light(person) * 2**own + (1 - inside) * camera.to_light(background) * 2**behind
    return camera.to_levels(_with_glare(light, random) if own else light), _placed(scene.faces, origin, scale)


def _misexposed(photo: Planes, stops: float, camera: Camera) -> Planes:
    """What was burnt was brighter than white, so it darkens less."""
    light = camera.to_light(photo)
    return camera.to_levels(light * (1 + 3 * ramp(photo, 0.96, 1) * (stops < 0)) * 2**stops)


def _described(planes: Planes, faces: Planes, picks: np.ndarray) -> tuple[Planes, np.ndarray]:
    guide = guide_of(planes)
    light = illumination(guide, coefficients(guide))
    pixels = np.concatenate([planes.reshape(3, -1)[:, picks], light.reshape(1, -1)[:, picks]])
    return light_statistics(planes, guide, light, faces), pixels.astype(np.float16)


def exemplary(scenes: list[LoadedScene]) -> list[LoadedScene]:
    """Without the photos that are washed out, flat or too dark to show what their photographer meant."""

    def has_range(photo: np.ndarray) -> bool:
        grey = luma(to_planes(photo[::3, ::3]))
        low, high = np.percentile(grey, [1, 99.5])
        return bool(high > 0.55 and low < (0.33 if high > 0.97 else 0.45) and np.median(grey[grey < 0.93]) < 0.76)

    return [scene for scene in scenes if scene.inputs or scene.subset == NIGHT or has_range(scene.target)]


def _photo(scene: LoadedScene, others: list[LoadedScene], random: Generator) -> tuple[Planes, Planes, np.ndarray, bool]:
    """The input, the reference, their faces, and whether it is night."""
    camera, kind, error = Camera(shoulder=4 * random.random() ** 1.5), random.random(), random.random()
    [reference], faces = _framed(scene, [scene.target], random)
    night, relit = scene.subset == NIGHT, True
    if night:
        gains = np.exp2(random.uniform(-1.8, 0.6) + random.uniform(-0.3, 0.3, (3, 1, 1)))
        reference = camera.to_levels(camera.to_light(reference) * gains)
    elif scene.subset == PORTRAITS and others and kind < 0.75:
        reference, faces = _portrait(scene, others[random.integers(len(others))], camera, random)
    elif scene.subset != PORTRAITS and kind < 0.34:
        night = kind < 0.12
        reference = (_at_night if night else _backlit)(reference, camera, random)
    else:
        relit = False
        # A photo within half a stop or so of this one is as right, and must be left alone too.
        reference = _misexposed(reference, random.uniform(-0.7, 0.5), camera) if kind > 0.6 else reference
    if night or error < (0.85 if relit else 0.5):
        return reference, reference, faces, night
    over = not relit and error > 0.78
    stops = random.uniform(1, 3) if over else -1 - (1.5 if relit else 4.5) * random.random() ** 1.5
    source = _misexposed(reference, stops, camera)
    # Skin that was burnt turns muddy if it is darkened all the way.
    return (
        source,
        _misexposed(reference, 0.2 + 0.5 * float(faces[:, -1].max()), camera) if over else reference,
        faces,
        night,
    )


def draw_sample(scene: LoadedScene, random: Generator, others: list[LoadedScene]) -> Drawn:
    """`others` are photos in front of which a portrait may be put."""
    if scene.inputs:
        levels = np.array([each[::8, ::8].mean() / 255 for each in scene.inputs])
        chances = 1e-6 + (levels < 0.87) * (levels > 0.02 * scene.fused) * (1 + 1.5 * (levels > 0.6))
        chosen = scene.inputs[random.choice(len(levels), p=chances / chances.sum())]
        (source, reference), faces = _framed(scene, [chosen, scene.target], random)
        # A bracket's middle frame is a photo as it was meant. Its fusion would teach that those need tone-mapping.
        retouched, night = scene.fused and 0.3 < luma(source).mean() < 0.6, False
        reference = source if retouched else reference
    else:
        retouched = True
        source, reference, faces, night = _photo(scene, others, random)
    mask = face_mask(faces) * (random.random() < 0.9)  # the detector misses some
    picks = random.integers(SIDE * SIDE, size=PIXELS)
    if mask.any():  # a small face matters more than its area
        count = round(0.2 * PIXELS * mask.max())
        picks[:count] = random.choice(np.flatnonzero(mask > mask.max() / 2), count)
    statistics, pixels = _described(source, mask, picks)
    twin = (statistics, pixels) if source is reference else _described(reference, mask, picks)
    return Drawn(statistics, pixels, *twin, *np.array([[retouched], [night], [source is reference]], np.float16))
