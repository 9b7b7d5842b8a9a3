"""Builds the bundled models' training mix from the public sets, and keeps test scenes out of it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from midtone.errors import SourceError
from midtone.image.ranges import luma, to_planes
from midtone.media.storage import commit_folder
from midtone.models.card import DataSet
from midtone.research.datasets.layouts import find
from midtone.research.datasets.listing import pictures, pictures_below
from midtone.research.datasets.reading import read_rgb
from midtone.research.training import scene_matching
from midtone.research.training.dataset import shrink
from midtone.research.training.pseudo_targets import brightness, fused_target, shadow_target
from midtone.research.training.run import SOURCES

_LOL = DataSet("LOL-v1 (Wei et al. 2018)", "none stated")
_BRACKETS = {
    "pmef": DataSet("The brackets collected with Perceptual Multi-Exposure Fusion", "none stated"),
    "sice": DataSet("SICE part 1 (Cai et al. 2018), as released with Zero-DCE++", "CC BY-NC 4.0"),
}
_PHOTOS = {
    "cid22": (512, DataSet("CID22 (Cloudinary)", "CC BY-SA 4.0")),
    "clic": (800, DataSet("CLIC 2025", "Unsplash licence")),
    "urban100": (448, DataSet("Urban100 (Huang et al. 2015)", "Flickr Creative Commons, unchecked")),
    "sun-hays80": (448, DataSet("Sun-Hays80 (Sun and Hays 2012)", "Flickr Creative Commons, unchecked")),
    "bsds500": (321, DataSet("BSDS500 train and val (Arbeláez et al. 2011)", "research only")),
    "imagenet": (320, DataSet("ImageNet, one photo of each class", "research only")),
}
"""Each folder, with the short side to which its photos are reduced, which also removes their own noise."""

_RESEARCH_PHOTOS = ("bsds500", "imagenet")
_SUBJECTS = {
    "fairface": ("portraits", DataSet("FairFace (Kärkkäinen and Joo 2021), a sample", "CC BY 4.0")),
    "exdark": ("night", DataSet("ExDark (Loh and Chan 2019), a sample", "research only")),
}
"""Photos of one kind: each folder, with the subset that it becomes."""
_PORTRAIT_TEST = 4  # every fourth portrait is kept for testing

_LOL_V2_TEST = range(690, 790)
_LEAK_SIMILARITY = 0.4  # a scene whose edges are this similar to a test image's is left out

Entry = tuple[str, str, list[np.ndarray], np.ndarray]
"""The set, the name, the inputs and the target."""


def _lol(folder: Path) -> Iterator[Entry]:
    for pair in find(folder, "train").pairs:
        if not (pair.source.stem.isdigit() and int(pair.source.stem) in _LOL_V2_TEST):
            yield "lol", pair.source.stem, [read_rgb(pair.source)], read_rgb(pair.reference)


def _shuffled_sequences(folder: Path) -> list[list[Path]]:
    paths = list(pictures_below(folder))
    groups = scene_matching.group([scene_matching.edge_descriptor(read_rgb(path)) for path in paths], 0.7)
    return [[path for path, own in zip(paths, groups, strict=True) if own == number] for number in np.unique(groups)]


def _brackets(name: str, folder: Path) -> Iterator[Entry]:
    folders = sorted({path.parent for path in pictures_below(folder)})
    for number, paths in enumerate(_shuffled_sequences(folder) if name == "sice" else map(pictures, folders)):
        if not 3 <= len(paths) <= 18:
            continue
        frames = [shrink(read_rgb(path), 352) for path in paths]
        levels = [brightness(frame) for frame in frames]
        if len({frame.shape for frame in frames}) > 1 or min(frames[0].shape[:2]) < 256 or max(levels) < 0.35:
            continue
        # A frame that is about right would teach that a good photo needs tone-mapping.
        wrong = [
            frame for frame, level in zip(frames, levels, strict=True) if 0.03 < level < 0.33 or 0.58 < level < 0.82
        ]
        target = fused_target(frames)
        yield "sequences", f"{name}-{number}", frames, target
        if wrong:
            yield "brackets", f"{name}-{number}", wrong, target


def _photos(name: str, folder: Path) -> Iterator[Entry]:
    """A photo is a good one, or a low-key one with its shadows lifted as the target, or is left out."""
    for number, path in enumerate(pictures_below(folder)):
        photo = shrink(read_rgb(path), _PHOTOS[name][0])
        if min(photo.shape[:2]) >= 200:
            yield "snapshots" if name in _RESEARCH_PHOTOS else "originals", f"{name}-{number}", [], photo
        grey = luma(to_planes(photo[::2, ::2]))
        low, high = np.percentile(grey, [1, 99])
        if min(photo.shape[:2]) < 200 or grey.mean() < 0.04 or high - low < 0.4:
            continue
        if grey.mean() >= 0.62 or (grey > 0.98).mean() > 0.15:
            if low < 0.3 and np.median(grey[grey < 0.93]) < 0.72:  # high-key, but with its midtones in place
                yield "photos", f"{name}-{number}", [], photo
            continue
        target = shadow_target(photo)
        change = np.abs(target.astype(np.int16) - photo).mean()
        if change > 5:
            yield "lowkey", f"{name}-{number}", [photo], target
        if brightness(target) > 0.25:
            yield "photos", f"{name}-{number}", [], target if change > 5 else photo


def _subjects(name: str, folder: Path) -> Iterator[Entry]:
    for number, path in enumerate(pictures_below(folder), 1):
        if name != "fairface" or number % _PORTRAIT_TEST:
            yield _SUBJECTS[name][0], f"{name}-{number}", [], shrink(read_rgb(path), 320)


def _save(pixels: np.ndarray, path: Path, lossless: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if lossless:
        Image.fromarray(pixels).save(f"{path}.png", compress_level=1)
    else:
        Image.fromarray(pixels).save(f"{path}.jpg", quality=96, subsampling=0)


def _store(entry: Entry, folder: Path) -> None:
    subset, name, inputs, target = entry
    if subset == "sequences":
        for number, pixels in enumerate(inputs):
            _save(pixels, folder / subset / name / str(number))
        return
    _save(target, folder / subset / ("target" if inputs else "") / name)
    for number, pixels in enumerate(inputs):
        _save(pixels, folder / subset / "input" / f"{name}~{number}", lossless=subset == "lol")


def prepare(source: Path, tests: Sequence[Path], folder: Path, say: Callable[[str], None]) -> None:
    """Build the training mix in `folder`, leaving out every scene that looks like an image in `tests`.

    `source` holds the public sets, each in the sub-folder that docs/training.md names. Any of them may be missing.
    """
    readers = (
        {"lol": lambda name, path: _lol(path)} | dict.fromkeys(_BRACKETS, _brackets) | dict.fromkeys(_PHOTOS, _photos)
    )
    readers |= dict.fromkeys(_SUBJECTS, _subjects)
    if not (present := [name for name in readers if (source / name).is_dir()]):
        raise SourceError(f"{source} has none of the folders {', '.join(readers)}")
    if empty := [test for test in tests if not test.is_dir() or not any(pictures_below(test))]:
        raise SourceError(f"{empty[0]}: there are no test pictures there")
    if folder.exists():
        raise SourceError(f"{folder} exists already: name a new folder")
    seen = [shrink(read_rgb(path), 400) for test in tests for path in pictures_below(test)]
    test_descriptors, matcher = (
        np.stack(list(map(scene_matching.edge_descriptor, seen))),
        scene_matching.SceneMatcher(seen),
    )
    terms = {"lol": _LOL, **_BRACKETS, **{name: each for name, (_, each) in (_PHOTOS | _SUBJECTS).items()}}
    sources: dict[str, dict[DataSet, None]] = {}
    with commit_folder(folder) as draft:
        for name in present:
            counts = Counter[str]()
            for entry in readers[name](name, source / name):
                subset, _, inputs, target = entry
                leaks = (
                    max(
                        (test_descriptors @ scene_matching.edge_descriptor(pixels)).max()
                        for pixels in (target, *inputs)
                    )
                    > _LEAK_SIMILARITY
                )
                leaks = leaks or (name in _BRACKETS and any(map(matcher.matches, (target, inputs[len(inputs) // 2]))))
                # LOL's published split repeats scenes, and its scores are comparable only if that split is kept.
                outcome = (
                    "kept, as published, though like a test scene" if subset == "lol" else "left out as test scenes"
                )
                counts[outcome] += leaks and subset not in ("brackets", "photos", "lowkey")  # these repeat a scene
                if subset == "lol" or not leaks:
                    _store(entry, draft)
                    counts[f"in {subset}"] += 1
                    sources.setdefault(subset, {})[terms[name]] = None
            say(f"{name}: {', '.join(f'{count:,} {what}' for what, count in sorted(counts.items()))}")
        (draft / SOURCES).write_bytes(msgspec.json.encode({subset: list(sets) for subset, sets in sources.items()}))
