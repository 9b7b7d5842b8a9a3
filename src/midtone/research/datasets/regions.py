"""Photos with a class for each pixel, in the layouts of Cityscapes and of ACDC."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from midtone.errors import SourceError
from midtone.research.datasets.listing import abbreviated, pictures_below

CLASSES = {
    7: "road", 8: "sidewalk", 11: "building", 12: "wall", 13: "fence", 17: "pole", 19: "traffic light",
    20: "traffic sign", 21: "vegetation", 22: "terrain", 23: "sky", 24: "person", 25: "rider", 26: "car", 27: "truck",
    28: "bus", 31: "train", 32: "motorcycle", 33: "bicycle",
}  # fmt: skip
"""The 19 that both sets score, by Cityscapes's label ids. Their order gives the train ids."""
IGNORED = 255

_PHOTO = re.compile(r"(.+)_(leftimg8bit|rgb_anon)", re.IGNORECASE)
_LABELS = re.compile(r"(.+)_(?:gtfine|gt)_(labeltrainids|labelids)", re.IGNORECASE)
_CONDITIONS = ("fog", "night", "rain", "snow")


@dataclass(frozen=True)
class SegmentedPhoto:
    """A photo with its file of labels. `group` is ACDC's condition, such as `night`."""

    path: Path
    name: str
    labels: Path
    group: str

    def read_labels(self) -> np.ndarray:
        """The train ids as uint8 (H, W), with `IGNORED` where a pixel does not count."""
        try:
            with Image.open(self.labels) as image:
                values = np.asarray(image)
        except OSError as error:
            raise SourceError(f"{self.labels} cannot be read: {error}") from error
        if values.ndim != 2:
            raise SourceError(f"{self.labels} holds colours, and must hold one number for each pixel")
        ids = range(len(CLASSES)) if "trainids" in self.labels.stem.lower() else list(CLASSES)
        table = np.full(256, IGNORED, np.uint8)
        table[ids] = range(len(CLASSES))
        return table[values.clip(0, 255).astype(np.uint8)]


def find_regions(data: Path, split: str) -> tuple[str, list[SegmentedPhoto]]:
    """The layout's name and the photos. The test labels of both sets are secret, so `test` means their `val`."""
    paths = list(pictures_below(data))
    labels = {found[1].lower(): path for path in sorted(paths) if (found := _LABELS.fullmatch(path.stem))}
    photos = {path: found for path in paths if (found := _PHOTO.fullmatch(path.stem))}
    folders = {path: [part.lower() for part in path.relative_to(data).parts[:-1]] for path in photos}
    chosen = [path for path in photos if ("train" if split == "train" else "val") in folders[path]] or list(photos)
    if not chosen:
        raise SourceError(f"{data} has no photos named *_leftImg8bit or *_rgb_anon")
    if unlabelled := [path.name for path in chosen if photos[path][1].lower() not in labels]:
        raise SourceError(f"{data} has no labelIds or labelTrainIds for {abbreviated(unlabelled)}")
    layout = "ACDC" if photos[chosen[0]][2].lower() == "rgb_anon" else "Cityscapes"
    groups = (next((name for name in _CONDITIONS if name in folders[path]), "") for path in chosen)
    return layout, [
        SegmentedPhoto(path, path.relative_to(data).as_posix(), labels[photos[path][1].lower()], group)
        for path, group in zip(chosen, groups, strict=True)
    ]
