"""What a DNG asks of its reader and LibRaw leaves undone (Adobe's DNG specification 1.7)."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import rawpy

from midtone.image.ranges import Planes, Window
from midtone.media.metadata.directories import RATIONAL, Directory, Structure

SUB_DIRECTORIES = 330
BLACK_LEVEL, WHITE_LEVEL = 50714, 50717
OPCODE_LISTS = (51008, 51009, 51022)
"""The steps to apply to the values as stored, once they are linear, and once they are demosaiced."""
MAP_POLYNOMIAL = 8

_SUBFILE, _PHOTOMETRIC, _SENSOR_DATA = 254, 262, (32803, 34892)
_CFA_SIZE, _CFA_PATTERN = 33421, 33422
_VERSION, _CROP_ORIGIN, _CROP_SIZE, _ACTIVE_AREA = 50706, 50719, 50720, 50829
_BASELINE_EXPOSURE, _BASELINE_OFFSET = 50730, 51109
_SIGNED_RATIONAL = 10
_VIGNETTE, _GAIN_MAP, _RECTILINEAR, _OTHER_WARPS = 3, 9, 1, (2, 14)
_SEEN_WARP = 0.005
_MOST_GAIN = 1000
_SHADING_POINTS = 257  # a side; a phone's own map has about 17, so resampling it loses nothing


def reals(directory: Directory, tag: int) -> list[float]:
    """A tag's values, whether they are stored as integers or as fractions."""
    numbers = directory.numbers(tag)
    if numbers and directory.entries[tag].kind in (RATIONAL, _SIGNED_RATIONAL):
        return [top / bottom if bottom else 0.0 for top, bottom in zip(numbers[::2], numbers[1::2], strict=True)]
    return [float(number) for number in numbers]


def _displacement(parameters: bytes) -> float:
    """How far WarpRectilinear moves a point at most, as a share of the distance from the centre to a corner."""
    radii = np.linspace(0, 1, 9)
    return float(np.abs(radii * np.polyval(struct.unpack_from(">4d", parameters, 4)[::-1], radii**2) - radii).max())


def _vignette(parameters: bytes, shape: tuple[int, int]) -> np.ndarray:
    """FixVignetteRadial: a polynomial in the distance from a centre, which is 1 at the farthest corner."""
    *terms, centre_x, centre_y = struct.unpack_from(">7d", parameters)
    places = np.linspace(0, 1, _SHADING_POINTS)
    squared = ((places[:, None] - centre_y) * shape[0]) ** 2 + ((places - centre_x) * shape[1]) ** 2
    return np.polyval([*terms[::-1], 1], squared / squared.max())


def _gain_map(parameters: bytes, shape: tuple[int, int], pattern: np.ndarray | None, colours: np.ndarray) -> np.ndarray:
    """GainMap, for each channel of a mosaic's `pattern`, or else for the planes that `colours` names."""
    top, left, bottom, right, first, planes, row_pitch, column_pitch, *grid = struct.unpack_from(">10I4dI", parameters)
    tall, wide, *spacing, origin_y, origin_x, depth = grid
    gains = np.frombuffer(parameters, ">f4", tall * wide * depth, 76).reshape(tall, wide, depth).transpose(2, 0, 1)
    places = np.linspace(0, 1, _SHADING_POINTS)
    down, across = (
        np.maximum(1 - np.abs(((places[:, None] - origin) / (step or 1)).clip(0, count - 1) - np.arange(count)), 0)
        for origin, step, count in zip((origin_y, origin_x), spacing, (tall, wide), strict=True)
    )
    rows, columns = (
        np.abs(places * side - (places * side).clip(start, stop)) <= 2  # a site's area ends within a cell of the edge
        for side, start, stop in zip(shape, (top, left), (bottom, right), strict=True)
    )
    gains = np.where(rows[:, None] & columns, down @ gains @ across.T, 1)
    if pattern is None:
        index = colours - first
        shares, gains = (index >= 0) & (index < planes), gains[index.clip(0, depth - 1)]
    else:
        steps = np.arange(pattern.size)
        covered = pattern[
            np.ix_((top + row_pitch * steps) % len(pattern), (left + column_pitch * steps) % len(pattern.T))
        ]
        shares = np.array([np.mean(covered == c) / np.mean(pattern == c) for c in range(len(colours))])
        shares /= row_pitch * column_pitch
    return gains ** shares[:, None, None]


@dataclass(frozen=True)
class Dng:
    main: Directory
    image: Directory
    """The directory of the sensor's values."""
    pointer: int
    """Where the file holds the offset of `image`."""

    @classmethod
    def of(cls, data: bytes) -> "Dng | None":
        """None for any other kind of file."""
        with suppress(struct.error, StopIteration):
            structure = Structure(data)
            main = next(structure.chain())
            if data[:2] in (b"II", b"MM") and _VERSION in main.entries:
                found = [cls(main, main, 4)] + [
                    cls(main, structure.directory(at), main.entries[SUB_DIRECTORIES].offset + 4 * index)
                    for index, at in enumerate(main.numbers(SUB_DIRECTORIES)[:16])
                ]
                sensors = [each for each in found if each.image.number(_PHOTOMETRIC) in _SENSOR_DATA]
                return min(sensors, key=lambda each: each.image.number(_SUBFILE), default=None)
        return None

    @property
    def baseline_exposure(self) -> float:
        """In stops: how much brighter than its stored values the photo is meant to be."""
        return sum(reals(self.main, _BASELINE_EXPOSURE) + reals(self.main, _BASELINE_OFFSET))

    @property
    def warps(self) -> bool:
        """Whether it asks for a visible correction of the lens's distortion. Phones often ask for none that shows."""
        return any(
            code in _OTHER_WARPS or (code == _RECTILINEAR and _displacement(parameters) > _SEEN_WARP)
            for code, parameters in self.opcodes(OPCODE_LISTS[2])
        )

    def opcodes(self, tag: int) -> Iterator[tuple[int, bytes]]:
        """The number and the parameters of each step in a list."""
        data, at = self.image.entries[tag].value if tag in self.image.entries else b"", 4
        while at + 16 <= len(data):
            code, _, _, size = struct.unpack_from(">4I", data, at)
            yield code, data[at + 16 : (at := at + 16 + size)]

    def crop(self, sizes: rawpy.ImageSizes, shape: tuple[int, int]) -> Window | None:
        """DefaultCrop, within LibRaw's visible area once that has been resampled to this shape."""
        origin, size = reals(self.image, _CROP_ORIGIN)[::-1] or [0, 0], reals(self.image, _CROP_SIZE)[::-1]
        if len(origin) != 2 or len(size) != 2:
            return None
        # LibRaw starts on an even pixel, which may be one past the active area's first.
        start = np.add(origin, reals(self.image, _ACTIVE_AREA)[:2] or 0) - (sizes.top_margin, sizes.left_margin)
        edges = np.rint(np.array([start, start + size]) * shape / (sizes.height, sizes.width)).clip(0, shape)
        (top, left), (bottom, right) = edges.astype(int).tolist()
        return (slice(top, bottom), slice(left, right)) if top < bottom and left < right else None

    def shading(self, shape: tuple[int, int], channels: int) -> Planes | None:
        """The gains (C, h, w) that undo the lens's shading over the active area, if the file gives any.

        A Bayer sensor gets a fourth channel, for the green in its blue rows.
        """
        cell = self.image.numbers(_CFA_SIZE)
        pattern = np.reshape(self.image.numbers(_CFA_PATTERN), cell) if cell else None
        colours = np.arange(channels)
        if pattern is not None and sorted(pattern.flat) == [0, 1, 1, 2]:
            pattern[(pattern == 1) & (pattern == 2).any(1, keepdims=True)] = 3
            colours = np.array([0, 1, 2, 1])
        gains = None
        for tag in OPCODE_LISTS:
            for code, parameters in self.opcodes(tag):
                if code == _GAIN_MAP:
                    step = _gain_map(parameters, shape, None if tag == OPCODE_LISTS[2] else pattern, colours)
                elif code == _VIGNETTE:
                    step = _vignette(parameters, shape)[None].repeat(len(colours), axis=0)
                else:
                    continue
                gains = step if gains is None else gains * step
        if gains is not None and not (gains.min() > 0 and gains.max() < _MOST_GAIN):
            raise ValueError("its lens shading map has impossible gains")
        return None if gains is None else gains.astype(np.float32)
