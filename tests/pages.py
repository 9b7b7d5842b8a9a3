"""Made-up screenshots and scans."""

from io import BytesIO

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scenes import good

WORDS = "the quick brown fox jumps over a lazy dog while midtone reads 0123 {lines} of plain text".split()  # noqa: SIM905


def page(ground, ink, size=(1280, 800), letters=15, lines=1.0, panel=None):
    image, random = Image.new("RGB", size, ground), np.random.default_rng(0)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(letters)
    if panel:
        draw.rectangle((0, 0, size[0] // 6, size[1]), panel), draw.rectangle((0, 0, size[0], 3 * letters), panel)
    for top in range(4 * letters, int(lines * (size[1] - 4 * letters)), letters * 3 // 2):
        words = random.choice(WORDS, random.integers(3, size[0] // (4 * letters)))
        draw.text((size[0] // 5, top), " ".join(words), ink, font)
    return np.array(image)


def compressed(pixels, quality=80):
    Image.fromarray(pixels).save(file := BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


def scanned(pixels):
    light = np.linspace(1, 0.95, pixels.shape[1])[:, None]
    grain = np.random.default_rng(0).normal(0, 3, (*pixels.shape[:2], 1))
    return compressed((cv2.GaussianBlur(pixels, (0, 0), 0.8) * light + grain).clip(0, 255).astype(np.uint8))


def with_photo(pixels, size=(600, 400)):
    pixels = pixels.copy()
    pixels[700 - size[1] : 700, 1200 - size[0] : 1200] = cv2.resize(good(step=1), size)
    return pixels


DARK, LIGHT = {"ground": (30, 30, 30), "ink": (212, 212, 212)}, {"ground": (255, 255, 255), "ink": (0, 0, 0)}
PAGES = {
    "dark mode": lambda: page(**DARK, panel=(45, 45, 48)),
    "dark mode as JPEG": lambda: compressed(page(**DARK, panel=(45, 45, 48))),
    "dark mode at 4K": lambda: page(**DARK, size=(3840, 2160), letters=22),
    "dark mode with a photo": lambda: with_photo(page(**DARK)),
    "dark mode, half a photo": lambda: with_photo(page(**DARK), (900, 600)),
    "dark mode, small and dense": lambda: page(**DARK, size=(400, 300), letters=11),
    "dim comments on blue": lambda: page((13, 17, 35), (100, 110, 130), lines=0.4),
    "terminal": lambda: page((0, 0, 0), (170, 170, 170)),
    "text page": lambda: page(**LIGHT, size=(1240, 1754), letters=24),
    "light mode as JPEG": lambda: compressed(page(**LIGHT, panel=(243, 243, 243))),
    "light mode at 4K": lambda: page(**LIGHT, size=(3840, 2160), letters=22, panel=(248, 249, 250)),
    "light mode with a photo": lambda: with_photo(page(**LIGHT, lines=0.3, panel=(235, 238, 242))),
    "short letter": lambda: page(**LIGHT, size=(1240, 1754), letters=24, lines=0.2),
    "scan": lambda: scanned(page((246, 242, 232), (30, 30, 40), (1240, 1754), 24)),
    "scan at 600 dpi": lambda: scanned(page((250, 250, 250), (20, 20, 20), (2480, 3508), 40, lines=0.4)),
}
