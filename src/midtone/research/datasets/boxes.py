"""Photos with labelled boxes, in the layouts of COCO and of DARK FACE."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from midtone.errors import SourceError
from midtone.research.datasets.listing import abbreviated, pictures, subfolders


class Box(msgspec.Struct, frozen=True, kw_only=True):
    """As COCO stores it."""

    image_id: int | str = 0
    category_id: int
    bbox: tuple[float, float, float, float]
    """Left, top, width and height."""
    area: float | None = None
    iscrowd: int | bool = 0


@dataclass(frozen=True)
class BoxedPhoto:
    """A photo with its labelled boxes."""

    path: Path
    name: str
    boxes: tuple[Box, ...]
    size: tuple[int, int] | None = None
    """The height and the width that its labels were drawn on, if they say."""


@dataclass(frozen=True)
class BoxSet:
    """A detection data set. `classes` gives each category id's name."""

    layout: str
    photos: tuple[BoxedPhoto, ...]
    classes: dict[int, str]


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    height: int = 0
    width: int = 0

    @property
    def size(self) -> tuple[int, int] | None:
        return (self.height, self.width) if self.height else None


class _Category(msgspec.Struct):
    id: int
    name: str


class _Coco(msgspec.Struct):
    images: list[_Image]
    annotations: list[Box]
    categories: list[_Category]


def _coco(path: Path) -> BoxSet:
    try:
        coco = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Coco, strict=False)
    except (OSError, UnicodeError, msgspec.MsgspecError) as error:
        raise SourceError(f"{path} is not a file of COCO's labels: {error}") from error
    names = [image.file_name.replace("\\", "/") for image in coco.images]
    part, above = path.stem.rpartition("_")[2], (path.parent, path.absolute().parent.parent)
    folders = [root / inner for root in above for inner in ("", part, "images", f"images/{part}", "data")]
    folder = next((each for each in folders if any((each / name).is_file() for name in names[:20])), path.parent)
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise SourceError(f"{path} labels photos that are not in {folder}: {abbreviated(missing)}")
    boxes: dict[str, list[Box]] = {str(image.id): [] for image in coco.images}
    for box in coco.annotations:
        boxes.get(str(box.image_id), []).append(box)
    photos = (
        BoxedPhoto(folder / name, name, tuple(boxes[str(image.id)]), image.size)
        for image, name in zip(coco.images, names, strict=True)
    )
    return BoxSet("COCO", tuple(photos), {each.id: each.name.strip() for each in coco.categories})


def _faces(path: Path) -> tuple[Box, ...]:
    """DARK FACE's labels: the number of faces, then the left, top, right and bottom of each."""
    try:
        count, *numbers = map(float, path.read_text("utf-8-sig").split())
        corners = np.reshape(numbers, (int(count), 4))
    except (OSError, ValueError, OverflowError) as error:
        raise SourceError(f"{path} must hold the number of faces, and then four corners for each") from error
    return tuple(Box(category_id=1, bbox=(x, y, right - x, bottom - y)) for x, y, right, bottom in corners.tolist())


def find_boxes(data: Path, split: str) -> BoxSet:
    """`data` is a file of COCO's labels, or a folder. COCO's test labels are secret, so `test` means its `val`."""
    if data.is_file():
        return _coco(data)
    inner = {folder.name.lower().removesuffix("s"): folder for folder in subfolders(data)}
    if "image" in inner and "label" in inner:
        labels = {path.stem.lower(): path for path in inner["label"].iterdir() if path.suffix.lower() == ".txt"}
        photos = pictures(inner["image"])
        if unlabelled := [path.name for path in photos if path.stem.lower() not in labels]:
            raise SourceError(f"{inner['label']} has no labels for {abbreviated(unlabelled)}")
        return BoxSet(
            "DARK FACE",
            tuple(BoxedPhoto(path, path.name, _faces(labels[path.stem.lower()])) for path in photos),
            {1: "face"},
        )
    files = sorted(path for path in inner.get("annotation", data).iterdir() if path.suffix.lower() == ".json")
    wanted = ("train",) if split == "train" else ("val", "test")
    for words in (["instances"], wanted):
        files = [path for path in files if any(word in path.name.lower() for word in words)] or files
    if len(files) != 1:
        found = f"several files of labels, {abbreviated([path.name for path in files])}: name one" if files else ""
        raise SourceError(
            f"{data} has {found or 'neither a JSON file of COCO labels nor the folders images and labels'}"
        )
    return _coco(files[0])
