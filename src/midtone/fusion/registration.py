"""Makes the frames of a bracket agree with its middle one, pixel by pixel: aligned, whole, and with nothing moved."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from midtone.errors import SourceError
from midtone.fusion import alignment, ghosts
from midtone.fusion.alignment import STILL, Frame
from midtone.fusion.bracket import outward
from midtone.image.resampling import reduced, reduction
from midtone.image.similarity import glimpse, grey_of, likeness
from midtone.image.threads import in_parallel

_TRACKED, _COMPARED = 1024, 512  # the long sides at which frames are aligned, and searched for movement
_SMALLEST = 48  # under this side there is too little to track or compare


@dataclass
class Layer:
    name: str
    pixels: np.ndarray
    """(H, W, 3)."""
    opacity: np.ndarray | None
    borrowed: bool
    """The pixels are the caller's, and may not be painted on."""


def find_warps(layers: Sequence[Layer], middle: int) -> list[np.ndarray]:
    """Neighbours have the most in common, so each is tracked from the one before it."""
    step = reduction(layers[0].pixels.shape, _TRACKED)
    frames = list(in_parallel(lambda layer: Frame(layer.pixels, grey_of(reduced(layer.pixels, step)), step), layers))

    def link(pair: tuple[int, int]) -> np.ndarray | None:
        own, neighbour = frames[pair[0]], frames[pair[1]]
        # A frame that is all but black or white has nothing to track, and nothing that could show twice.
        blank = likeness(glimpse(own.grey), glimpse(neighbour.grey)) is None
        return STILL if blank else alignment.find_warp(neighbour, own)

    pairs, warps = outward(len(layers), middle), [STILL] * len(layers)
    for (own, neighbour), warp in zip(pairs, in_parallel(link, pairs), strict=True):
        if warp is None:
            raise SourceError(
                f"{layers[own].name} cannot be aligned with {layers[neighbour].name}: it is blurred, or the camera or"
                " the whole scene moved too far; leave it out, or fuse it as it is with --no-align"
            )
        warps[own] = warps[neighbour] if warp is STILL else warp @ warps[neighbour]
    # One shaken frame between two that stood still must not move the outer one by its errors.
    height, width = layers[0].pixels.shape[:2]
    corners = np.array([(0, 0), (width, 0), (0, height), (width, height)], np.float32)
    return [STILL if np.abs(alignment.moved(corners, warp) - corners).max() < 0.4 else warp for warp in warps]


def _seen(layer: Layer, warp: np.ndarray, step: int) -> np.ndarray:
    """Which of the reduced pixels the frame really holds, once it is warped."""
    height, width = (-(-side // step) for side in layer.pixels.shape[:2])
    held = np.ones((height, width), np.float32)
    if layer.opacity is not None:
        held = (reduced(np.ascontiguousarray(layer.opacity)[..., None], step)[..., 0] > 0.99).astype(np.float32)
    if warp is not STILL:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        held = cv2.warpPerspective(held, alignment.rescaled(warp, 1 / step), (width, height), flags=flags)
    return held > 0.999


def register(layers: Sequence[Layer], middle: int, align: bool, deghost: bool) -> tuple[list[str], list[str]]:
    """Change the layers, darkest first. Returns the names of those that were warped, and of those with movement."""
    large = min(layers[0].pixels.shape[:2]) >= _SMALLEST
    warps = find_warps(layers, middle) if align and large else [STILL] * len(layers)
    deghost, step = deghost and large, reduction(layers[0].pixels.shape, _COMPARED)
    shaken, haunted = [layer.name for layer, warp in zip(layers, warps, strict=True) if warp is not STILL], []
    if not (shaken or deghost or any(layer.opacity is not None for layer in layers)):
        return [], []
    insides = [_seen(layer, warp, step) for layer, warp in zip(layers, warps, strict=True)]
    for layer, warp in zip(layers, warps, strict=True):
        if warp is not STILL:
            layer.pixels, layer.borrowed = alignment.warped(layer.pixels, warp, kind=cv2.INTER_CUBIC), False
    smalls = list(in_parallel(lambda layer: reduced(layer.pixels, step), layers))
    for own, neighbour in outward(len(layers), middle):
        layer, inside = layers[own], insides[own] & insides[middle]
        moving = ghosts.find_movement(smalls[neighbour], smalls[own], inside) if deghost else np.zeros_like(inside)
        haunted += [layer.name] * bool(moving.any())
        if (area := moving | ~insides[own]).any():
            if layer.borrowed:
                layer.pixels, layer.borrowed = layer.pixels.copy(), False
            tables = ghosts.tone_tables(smalls[neighbour], smalls[own], inside & ~moving)
            ghosts.paint_over(layer.pixels, layers[neighbour].pixels, tables, ghosts.feathered(area), step)
            smalls[own] = reduced(layer.pixels, step)
    return shaken, haunted
