"""Samples for the denoiser: a patch as Swift's tone leaves it, with its gain and measured noise, and a clean twin."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator

from midtone.image.ranges import Planes, from_planes, luma, to_planes
from midtone.image.resampling import box_means
from midtone.research.training.degradations import noise_field
from midtone.research.training.losses import tone_matched
from midtone.research.training.swift.scenes import Camera, LoadedScene, resized
from midtone.swift import tone
from midtone.swift.controls import Controls
from midtone.swift.illumination import coefficients, guide_of, illumination
from midtone.swift.noise import measure_noise
from midtone.swift.tuning import SIDE


class NoisyPatch(NamedTuple):
    toned: np.ndarray
    target: np.ndarray
    """Both (3, SIDE, SIDE)."""
    gain: np.ndarray
    """(1, SIDE / 4, SIDE / 4)."""
    noise: np.ndarray
    """(3, 1, 1)."""


def _patches(pictures: list[np.ndarray], scale: float, random: Generator) -> list[np.ndarray]:
    """The same random square of each, at `scale` times its own size."""
    height, width = pictures[0].shape[:2]
    side = min(round(SIDE / scale), height, width)
    top, left, turns = random.integers((height - side + 1, width - side + 1, 4))
    return [
        np.rot90(resized(each[top : top + side, left : left + side], SIDE, SIDE), turns).copy() for each in pictures
    ]


def _compressed(pixels: np.ndarray, quality: int) -> np.ndarray:
    _, data = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)


def _subject(scene: LoadedScene, smooth: bool, random: Generator) -> Planes:
    """Sharp to the pixel, soft as a large photo is at 100 %, or a smooth gradient, where bands and blocks show."""
    [patch] = _patches([scene.target], 2 ** random.choice([-1.3, -0.7, -0.3, 0, 0, 0.5, 1]), random)
    planes = to_planes(patch)
    if smooth:
        corners = (cv2.resize(plane, (4, 4), interpolation=cv2.INTER_AREA) for plane in planes)
        enlarged = (cv2.resize(each, (2 * SIDE, 2 * SIDE), interpolation=cv2.INTER_CUBIC) for each in corners)
        planes = np.stack(list(enlarged))[:, SIDE // 2 : -SIDE // 2, SIDE // 2 : -SIDE // 2]
        planes += (planes.mean((1, 2), keepdims=True) - planes) * random.uniform(0, 0.9)
    if random.random() < 0.12:  # stars and far lamps, which look like noise but for their strength
        planes[:, *random.integers(SIDE, size=(2, 12))] += random.uniform(0.2, 1, 12).astype(np.float32)
    grey = luma(planes)
    return (grey + random.uniform(0 if smooth else 0.6, 1.15) * (planes - grey)).clip(0, 1).astype(np.float32)


def _captured(light: Planes, gain: float, camera: Camera, clean: bool, random: Generator) -> Planes:
    """The light as a camera stores it, where `gain` is about what the correction will be."""
    # A large photo is denoised on a reduced copy, whose noise and blocks come from finer pixels.
    step = 2 if random.random() < 0.2 else 1
    if step > 1:
        light = np.stack([cv2.resize(plane, None, fx=step, fy=step) for plane in light])
    if not clean:
        amplitude, shot = step * 2 ** random.uniform(-7.8, -4.6) * gain**0.3 / gain, random.uniform(0.5, 1)
        spread = amplitude * np.sqrt(5 * shot * gain * light.clip(0) + 0.3 * (1 - shot))
        light = light + spread * noise_field(torch.empty(1, *light.shape))[0].numpy()
    pixels = from_planes(camera.to_levels(light), np.uint8)
    if random.random() < 0.2:  # the camera's own denoising, which leaves a mottle
        pixels = cv2.addWeighted(pixels, 0.3, cv2.medianBlur(pixels, 3), 0.7, 0)
    if not clean and random.random() < 0.5:  # its smoothing of colour leaves wide, faint stains
        cells = int(2 ** random.uniform(2.3, 5.3))
        stains = random.normal(0, random.uniform(0.3, 2), (cells, cells, 3)).astype(np.float32)
        stains = cv2.resize(stains - luma(stains.T).T[..., None], pixels.shape[:2], interpolation=cv2.INTER_CUBIC)
        pixels = (pixels + stains + random.random(pixels.shape)).clip(0, 255).astype(np.uint8)
    if random.random() < 0.6:
        pixels = _compressed(pixels, int(98 - 38 * random.random() ** 1.5))
    return box_means(pixels, step, step)


def _illumination(planes: Planes) -> Planes:
    guide = guide_of(planes)
    return illumination(guide, coefficients(guide))


def _packed(toned: Planes, target: Planes, light: Planes, controls: Controls, source: Planes) -> NoisyPatch:
    gain = tone.noise_gain(box_means(light[..., None], 4, 4), [controls])
    parts = toned, target, gain, measure_noise(source[:, None])[:, None, None]
    return NoisyPatch(*(part.astype(np.float16) for part in parts))


def _synthetic(scene: LoadedScene, random: Generator) -> NoisyPatch:
    camera, stops = Camera(), 0.0 if random.random() < 0.15 else 0.5 + 6 * random.random() ** 1.1
    smooth = random.random() < 0.14
    light = camera.to_light(_subject(scene, smooth, random)) * 2**-stops
    noisy, clean = (
        _captured(light, 2**stops, camera, random.random() < (0.6 if smooth else 0.22), random),
        camera.to_levels(light),
    )
    shadows = random.random() * (stops > 0) * (random.random() < 0.6)
    controls = Controls(
        exposure=stops * random.uniform(0.8, 1.2) * (1 - 0.5 * shadows),
        shadows=shadows,
        blacks=-0.3 * random.random() * 2 ** (-stops / 6),
    )
    lit = _illumination(noisy)
    toned, target = (np.stack(tone.relight(planes, lit, [controls])) for planes in (noisy, clean))
    return _packed(toned, target, lit, controls, noisy)


def _real(scene: LoadedScene, random: Generator) -> NoisyPatch:
    source = scene.inputs[random.integers(len(scene.inputs))]
    if random.random() < 0.2:
        source = _compressed(source, int(random.integers(80, 99)))
    noisy, reference = map(to_planes, _patches([source, scene.target], 1, random))
    before, after = (tone.decode(np.float32(np.mean(each[::4, ::4]) / 255)) + 1e-4 for each in (source, scene.target))
    stops = max(float(np.log2(after / before)), 0) * random.uniform(0.8, 1.05)
    controls, lit = Controls(stops, blacks=-0.25 * random.random() * 2 ** (-stops / 5)), _illumination(noisy)
    toned = np.stack(tone.relight(noisy, lit, [controls]))
    target = tone_matched(torch.from_numpy(toned)[None], torch.from_numpy(reference)[None])[0].numpy()
    return _packed(toned, target, lit, controls, to_planes(source))


def draw_patch(scene: LoadedScene, random: Generator) -> NoisyPatch:
    return _real(scene, random) if scene.inputs and not scene.fused else _synthetic(scene, random)
