"""Makes DNG files of a known scene, with any of the features that cameras use."""

import struct

import cv2
import imagecodecs
import numpy as np
import tifffile

from midtone.media.formats import raw

SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
XYZ_TO_CAMERA = np.array([[0.70, -0.08, -0.10], [-0.44, 1.26, 0.21], [-0.09, 0.20, 0.58]])
TO_CAMERA = XYZ_TO_CAMERA @ SRGB_TO_XYZ
"""From linear sRGB. As in a real sensor, green clips first, then blue, then red."""
RGGB = ((0, 1), (1, 2))
X_TRANS = tuple(tuple(map(int, row)) for row in ("110112", "112110", "201021", "112110", "110112", "021201"))
WHITE = 16383


def fractions(values, kind="2i"):
    values = np.ravel(values)
    return kind, len(values), [part for value in values for part in (round(10000 * value), 10000)]


def opcodes(*steps):
    """An opcode list's type, count and value, from numbers and parameters."""
    listed = b"".join(struct.pack(">4I", code, 0x01030000, 0, len(body)) + body for code, body in steps)
    return 7, len(listed) + 4, struct.pack(">I", len(steps)) + listed


def gain_map(gains, shape, site=(0, 0), pitch=1):
    """The step that multiplies a picture of this shape by a grid (h, w) or (h, w, planes)."""
    tall, wide, planes = np.atleast_3d(gains).shape
    layout = *site, *shape, 0, planes, pitch, pitch, tall, wide, 1 / (tall - 1), 1 / (wide - 1), 0, 0, planes
    return 9, struct.pack(">10I4dI", *layout) + gains.astype(">f4").tobytes()


def landscape(height=120, width=180):
    """Linear sRGB (H, W, 3) below the sensor's white: smooth light over patches of colour."""
    colours = np.random.default_rng(0).uniform(0.35, 1, (4, 6, 3))
    patches = cv2.GaussianBlur(cv2.resize(colours, (width, height), interpolation=cv2.INTER_NEAREST), (0, 0), 2)
    return patches * np.geomspace(0.02, 0.6, width)[:, None]


def write(path, light, pattern=RGGB, tags=None, sensor_tags=None, preview=None, black=0, to_camera=TO_CAMERA, **how):
    """Save linear sRGB as a sensor would see it. Without a `pattern` it is linear RAW.

    `store` may change the values, and the rest of `how` goes to tifffile.
    """
    values = np.rint(black + (WHITE - black) * (light @ to_camera.T)).clip(0, WHITE).astype(np.uint16)
    layout = {50714: ("I", 1, black), 50717: ("I", 1, WHITE)}
    if pattern:
        rows, columns = np.indices(values.shape[:2])
        values = values[rows, columns, np.array(pattern)[rows % len(pattern), columns % len(pattern)]]
        layout |= {33421: ("H", 2, np.shape(pattern)), 33422: ("B", np.size(pattern), np.ravel(pattern).tolist())}
    else:
        layout = {50714: ("I", 3, [black] * 3), 50717: ("I", 3, [WHITE] * 3)}
    values = how.pop("store", np.asarray)(values)
    matrix = fractions(to_camera @ np.linalg.inv(SRGB_TO_XYZ))
    camera = {271: ("s", 0, "Maker"), 272: ("s", 0, "Camera"), 50706: ("B", 4, (1, 4, 0, 0)), 50721: matrix}
    camera |= {50728: fractions(to_camera.sum(1), "2I"), 50778: ("H", 1, 21)}
    main, layout = (
        [(tag, *rest) for tag, rest in each.items()] for each in (camera | (tags or {}), layout | (sensor_tags or {}))
    )
    with tifffile.TiffWriter(path) as dng:
        if preview is not None:
            jpeg = iter([imagecodecs.jpeg8_encode(preview, 95)])
            shape = {"shape": preview.shape, "dtype": np.uint8, "rowsperstrip": len(preview)}
            dng.write(jpeg, **shape, compression="jpeg", subfiletype=1, subifds=1, extratags=main, metadata=None)
        photometric = {"photometric": "cfa"} if pattern else {"photometric": 34892, "planarconfig": "contig"}
        dng.write(values, **photometric, extratags=layout + main * (preview is None), metadata=None, **how)
    return path


def development(path):
    with open(path, "rb") as file:
        return raw.read_scene(file, lambda pixels: None)[0]


def developed(path, stops=0):
    """sRGB (H, W, 3) from 0 to 255, as floats."""
    found = development(path)
    return found.pixels(stops, *found.shape) / 257
