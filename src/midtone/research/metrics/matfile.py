"""Reads real matrices from a MAT-file of level 5, which MATLAB writes with `-v6` and `-v7`."""

import struct
import zlib
from collections.abc import Iterator

import numpy as np

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMERIC_CLASSES = range(6, 16)
_DTYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_MAX_VARIABLE_BYTES = 1 << 24


def _elements(data: bytes, order: str) -> Iterator[tuple[int, bytes]]:
    """Each data element's type and contents."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:  # the small form: type and size share one word, and the contents fill the next
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def read_matrix(data: bytes, name: str) -> np.ndarray:
    """The numeric variable `name` in the file's `data`, as float64. Raises ValueError if there is none."""
    try:
        order = {b"IM": "<", b"MI": ">"}[data[_HEADER_BYTES - 2 : _HEADER_BYTES]]
        for kind, contents in _elements(data[_HEADER_BYTES:], order):
            if kind == _COMPRESSED:
                kind, contents = next(_elements(zlib.decompressobj().decompress(contents, _MAX_VARIABLE_BYTES), order))
            if kind != _MATRIX:
                continue
            parts = _elements(contents, order)
            (_, flags), (_, shape), (_, found) = next(parts), next(parts), next(parts)
            if found == name.encode() and struct.unpack_from(f"{order}I", flags)[0] & 0xFF in _NUMERIC_CLASSES:
                kind, values = next(parts)
                matrix = np.frombuffer(values, order + _DTYPES[kind]).astype(np.float64)
                return matrix.reshape(np.frombuffer(shape, f"{order}i4"), order="F")
    except (KeyError, StopIteration, struct.error, zlib.error) as error:
        raise ValueError("it is not a MAT-file of level 5") from error
    raise ValueError(f"it has no matrix called {name}")
