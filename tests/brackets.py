"""Made-up brackets: a photo with a wide range of light laid over it, seen at several exposures."""

from datetime import datetime, timedelta

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational
from scenes import good, save


def light(name="coffee", step=1):
    photo = (good(name, step) / 255) ** 2.2 + 0.002
    return photo * 2 ** np.linspace(-2, 2, photo.shape[1])[:, None]


def exposed(scene, stops):
    return np.rint(255 * (scene * 2.0**stops).clip(0, 1) ** (1 / 2.2)).astype(np.uint8)


def bracket(name="coffee", stops=(-2, 0, 2), step=1):
    return [exposed(light(name, step), each) for each in stops]


def shake(shape, seed):
    """A warp of up to 2 degrees and 3 %, with some perspective."""
    luck, (height, width) = np.random.default_rng(seed), shape[:2]
    warp = np.vstack([cv2.getRotationMatrix2D((width / 2, height / 2), luck.uniform(-2, 2), 1), [0, 0, 1]])
    warp[:2, 2] += luck.uniform(-0.03, 0.03, 2) * (width, height)
    warp[2, :2] = luck.uniform(-0.01, 0.01, 2) / width
    return warp


def shaken(frame, warp, border=cv2.BORDER_REFLECT):
    return cv2.warpPerspective(frame, warp, frame.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=border)


def shoot(path, name, stops, second=None, settings=None, step=2):
    """Save a frame as a camera would. `settings` are its stops by the EXIF tags, if they are not the true ones."""
    exif = Image.Exif()
    if second is not None:
        details = exif.get_ifd(ExifTags.IFD.Exif)
        taken = datetime(2024, 5, 6, 23, 59) + timedelta(seconds=second)
        details[ExifTags.Base.DateTimeOriginal] = taken.strftime("%Y:%m:%d %H:%M:%S")
        details[ExifTags.Base.ExposureTime] = IFDRational(
            round(100 * 2 ** (stops if settings is None else settings)), 10000
        )
    return save(path, exposed(light(name, step), stops), exif=exif, quality=92)
