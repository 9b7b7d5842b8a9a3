"""Registers a bracket to its middle frame: aligns the others, fills what they lack, and removes ghosts."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from midtone.errors import SourceError
from midtone.fusion import alignment, ghosts
from midtone.fusion.alignment import IDENTITY, ReducedFrame
from midtone.fusion.bracket import pairs_from_middle
from midtone.image.resampling import reduced, reduction
from midtone.image.similarity import grey_of, grey_thumbnail, scene_similarity
from midtone.image.threads import in_parallel

_ALIGN_SIDE, _DEGHOST_SIDE = 1024, 512  # the long sides at which frames are aligned, and searched for movement
_MIN_SIDE = 48  # under this side there is too little to track or compare


@dataclass
class WorkingFrame:
    """A frame as uint8 or uint16 RGB, which registration replaces or changes."""

    name: str
    pixels: np.ndarray
    """(H, W, 3)."""
    opacity: np.ndarray | None
    borrowed: bool
    """The pixels are the caller's, and must be copied before they are changed."""


def find_warps(bracket: Sequence[WorkingFrame], middle: int) -> list[np.ndarray]:
    """Each frame's warp from the middle one. Warps are chained, since neighbours have the most in common."""
    step = reduction(bracket[0].pixels.shape, _ALIGN_SIDE)
    frames = list(
        in_parallel(lambda frame: ReducedFrame(frame.pixels, grey_of(reduced(frame.pixels, step)), step), bracket)
    )

    def link(pair: tuple[int, int]) -> np.ndarray | None:
        own, neighbour = frames[pair[0]], frames[pair[1]]
        # A nearly black or white frame has nothing to track, and no detail that misalignment could double.
        blank = scene_similarity(grey_thumbnail(own.grey), grey_thumbnail(neighbour.grey)) is None
        return IDENTITY if blank else alignment.find_warp(neighbour, own)

    pairs, warps = pairs_from_middle(len(bracket), middle), [IDENTITY] * len(bracket)
    for (own, neighbour), warp in zip(pairs, in_parallel(link, pairs), strict=True):
        if warp is None:
            raise SourceError(
                f"{bracket[own].name} cannot be aligned with {bracket[neighbour].name}: it is blurred, or the camera or"
                " the whole scene moved too far; leave it out, or fuse it as it is with --no-align"
            )
        warps[own] = warps[neighbour] if warp is IDENTITY else warp @ warps[neighbour]
    # Chained warps that cancel out leave a small error, which is not worth resampling for.
    height, width = bracket[0].pixels.shape[:2]
    corners = np.array([(0, 0), (width, 0), (0, height), (width, height)], np.float32)
    return [
        IDENTITY if np.abs(alignment.transform_points(corners, warp) - corners).max() < 0.4 else warp for warp in warps
    ]


def _valid_mask(frame: WorkingFrame, warp: np.ndarray, step: int) -> np.ndarray:
    """Which of the reduced pixels are opaque and inside the frame, once it is warped."""
    height, width = (-(-side // step) for side in frame.pixels.shape[:2])
    valid = np.ones((height, width), np.float32)
    if frame.opacity is not None:
        valid = (reduced(np.ascontiguousarray(frame.opacity)[..., None], step)[..., 0] > 0.99).astype(np.float32)
    if warp is not IDENTITY:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        valid = cv2.warpPerspective(valid, alignment.rescaled(warp, 1 / step), (width, height), flags=flags)
    return valid > 0.999


def register(bracket: Sequence[WorkingFrame], middle: int, align: bool, deghost: bool) -> tuple[list[str], list[str]]:
    """Register the frames, darkest first, in place. Returns the names of those warped, and of those with ghosts."""
    large = min(bracket[0].pixels.shape[:2]) >= _MIN_SIDE
    warps = find_warps(bracket, middle) if align and large else [IDENTITY] * len(bracket)
    deghost, step = deghost and large, reduction(bracket[0].pixels.shape, _DEGHOST_SIDE)
    aligned, deghosted = [frame.name for frame, warp in zip(bracket, warps, strict=True) if warp is not IDENTITY], []
    if not (aligned or deghost or any(frame.opacity is not None for frame in bracket)):
        return [], []
    valid_masks = [_valid_mask(frame, warp, step) for frame, warp in zip(bracket, warps, strict=True)]
    for frame, warp in zip(bracket, warps, strict=True):
        if warp is not IDENTITY:
            frame.pixels, frame.borrowed = alignment.warped(frame.pixels, warp, interpolation=cv2.INTER_CUBIC), False
    reduced_frames = list(in_parallel(lambda frame: reduced(frame.pixels, step), bracket))
    for own, neighbour in pairs_from_middle(len(bracket), middle):
        frame, inside = bracket[own], valid_masks[own] & valid_masks[middle]
        moving = (
            ghosts.ghost_mask(reduced_frames[neighbour], reduced_frames[own], inside)
            if deghost
            else np.zeros_like(inside)
        )
        deghosted += [frame.name] * bool(moving.any())
        if (area := moving | ~valid_masks[own]).any():
            if frame.borrowed:
                frame.pixels, frame.borrowed = frame.pixels.copy(), False
            tables = ghosts.tone_tables(reduced_frames[neighbour], reduced_frames[own], inside & ~moving)
            ghosts.replace_ghosts(frame.pixels, bracket[neighbour].pixels, tables, ghosts.feathered(area), step)
            reduced_frames[own] = reduced(frame.pixels, step)
    return aligned, deghosted
