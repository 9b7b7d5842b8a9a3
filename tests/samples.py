"""Files of every format, made with other writers than midtone's."""

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

pillow_heif.register_heif_opener()

EXTENSIONS = ["jpg", "png", "tif", "webp", "avif", "heic", "bmp", "gif", "jxl"]
P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
PROPHOTO = (0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001)


def write(path, pixels, **options):
    if path.suffix == ".jxl":
        path.write_bytes(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1))
    elif pixels.dtype == np.uint8:
        Image.fromarray(pixels).save(path, **options)
    elif path.suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(pixels))
    else:
        colour = pixels.ndim == 3 and pixels.shape[2] > 2
        extra = ["unassalpha"] if pixels.ndim == 3 and pixels.shape[2] % 2 == 0 else None
        tifffile.imwrite(path, pixels, photometric="rgb" if colour else "minisblack", extrasamples=extra, **options)
    return path


def read(path):
    """The stored pixels, at their own depth."""
    decoders = {".png": imagecodecs.png_decode, ".avif": imagecodecs.avif_decode, ".jxl": imagecodecs.jpegxl_decode}
    if path.suffix in decoders:
        return decoders[path.suffix](path.read_bytes())
    if path.suffix == ".heic":
        return np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False, hdr_to_16bit=False))
    if path.suffix == ".tif":
        return tifffile.imread(path)
    with Image.open(path) as image:
        return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB") if image.mode == "P" else image)


def profile(primaries, gamma):
    xyy = np.column_stack([np.reshape(primaries, (3, 2)), np.ones(3)]).ravel().tolist()
    return imagecodecs.cms_profile("rgb", whitepoint=(0.3127, 0.329, 1), primaries=xyy, gamma=gamma)


def recolour(pixels, source=None, target=None):
    """Float pixels from one profile to another, through Little CMS. None is sRGB."""
    source, target = (icc or imagecodecs.cms_profile("srgb") for icc in (source, target))
    return imagecodecs.cms_transform(pixels.astype(np.float32), source, target, colorspace="rgb", intent=1)


def write_dng(path, srgb, orientation=1):
    """A Bayer mosaic under warm light, behind a red thumbnail."""
    light = (cv2.resize(srgb, None, fx=2, fy=2) / 255) ** 2.2 * (1, 1, 0.5)
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    xyz_to_srgb = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    tags = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Camera"),
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for value in xyz_to_srgb for part in (value, 10000)]),
        (50728, "2I", 3, (1, 1, 1, 1, 1, 2)),
    ]
    with tifffile.TiffWriter(path) as dng:
        dng.write(np.full((64, 96, 3), (255, 0, 0), np.uint8), subfiletype=1, subifds=1, extratags=tags, metadata=None)
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "I", 1, 65535)]
        dng.write(np.rint(65535 * mosaic).astype(np.uint16), photometric="cfa", extratags=pattern, metadata=None)
    return path
