"""DNG 1.7's JPEG XL compression, which LibRaw reads only when it is built with Adobe's SDK."""

import struct
from dataclasses import replace
from itertools import product

import imagecodecs
import numpy as np

from midtone.image.threads import in_parallel
from midtone.media.metadata.directories import LONG, SHORT, Directory
from midtone.media.picture import Admit
from midtone.media.raw.dng import BLACK_LEVEL, MAP_POLYNOMIAL, OPCODE_LISTS, WHITE_LEVEL, Dng, reals

_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _SAMPLES = 256, 257, 258, 259, 277
_STRIP_OFFSETS, _STRIP_ROWS, _STRIP_SIZES = 273, 278, 279
_TILE_WIDTH, _TILE_HEIGHT, _TILE_OFFSETS, _TILE_SIZES = 322, 323, 324, 325
_INTERLEAVES = (50975, 52547)  # of rows and of columns
_JPEG_XL, _PLAIN = 52546, 1


def is_compressed(dng: Dng) -> bool:
    """Whether the sensor's values are stored as JPEG XL."""
    return dng.image.number(_COMPRESSION) == _JPEG_XL


def _decode(data: bytes, image: Directory) -> np.ndarray:
    """(H, W, C) of uint16, or of float32 for a floating-point file."""
    height, width = image.number(_HEIGHT), image.number(_WIDTH)
    tall, wide = image.number(_TILE_HEIGHT) or image.number(_STRIP_ROWS, height), image.number(_TILE_WIDTH, width)
    offsets = image.numbers(_TILE_OFFSETS) or image.numbers(_STRIP_OFFSETS)
    sizes = image.numbers(_TILE_SIZES) or image.numbers(_STRIP_SIZES)
    streams = [data[at : at + size] for at, size in zip(offsets, sizes, strict=True)]
    values = None
    corners = product(range(0, height, tall), range(0, width, wide))
    for (top, left), tile in zip(corners, in_parallel(imagecodecs.jpegxl_decode, streams), strict=True):
        if values is None:
            dtype = np.float32 if tile.dtype.kind == "f" else np.uint16
            values = np.zeros((height, width, image.number(_SAMPLES, 1)), dtype)
        values[top : top + tall, left : left + wide] = np.atleast_3d(tile)[: height - top, : width - left]
    assert values is not None
    for axis, tag in enumerate(_INTERLEAVES):  # each colour of a mosaic may be stored as a picture of its own
        if (fields := image.number(tag, 1)) > 1:
            stored = np.argsort(np.arange(values.shape[axis]) % fields, kind="stable")
            values = values.take(np.argsort(stored), axis)
    return values


def _expand(values: np.ndarray, dng: Dng) -> None:
    """MapPolynomial: undo the curve that a lossy file gave each plane before it was compressed."""
    black, white = reals(dng.image, BLACK_LEVEL) or [0], reals(dng.image, WHITE_LEVEL)
    for code, parameters in dng.opcodes(OPCODE_LISTS[1]):
        if code == MAP_POLYNOMIAL:
            top, left, bottom, right, first, planes, down, across, degree = struct.unpack_from(">9I", parameters)
            part = values[top:bottom:down, left:right:across, first : first + planes]
            terms = np.frombuffer(parameters, ">f8", degree + 1, 36)[::-1]
            if values.dtype.kind == "f":
                part[:] = np.polyval(terms.astype(np.float32), part)
                continue
            low = black[first % len(black)]
            span = (white[first % len(white)] if white else 65535) - low
            table = low + span * np.polyval(terms, ((np.arange(1 << 16) - low) / span).clip(0, 1))
            part[:] = np.rint(table).clip(0, 65535).astype(np.uint16)[part]


def uncompressed(data: bytes, dng: Dng, admit: Admit) -> bytes:
    """The same DNG with its values stored plainly at the end, under a new directory."""
    image = replace(dng.image, entries=dict(dng.image.entries))
    admit(image.number(_HEIGHT) * image.number(_WIDTH))
    values = _decode(data, image)
    _expand(values, dng)
    if WHITE_LEVEL not in image.entries and values.dtype.kind == "u":
        image.set(WHITE_LEVEL, LONG, *[(1 << image.number(_BITS)) - 1] * values.shape[2])
    for tag in (_TILE_WIDTH, _TILE_HEIGHT, _TILE_OFFSETS, _TILE_SIZES, *_INTERLEAVES):
        image.entries.pop(tag, None)
    start = len(data) + len(data) % 2
    image.set(_COMPRESSION, SHORT, _PLAIN)
    image.set(_BITS, SHORT, *[8 * values.itemsize] * values.shape[2])
    image.set(_STRIP_OFFSETS, LONG, start)
    image.set(_STRIP_ROWS, LONG, len(values))
    image.set(_STRIP_SIZES, LONG, values.nbytes)
    at = start + values.nbytes
    patched = data[: dng.pointer] + struct.pack(image.order + "I", at) + data[dng.pointer + 4 :]
    stored = values.astype(values.dtype.newbyteorder(image.order), copy=False)
    return b"".join([patched.ljust(start, b"\0"), stored.data, image.pack(at)])
