"""Recognises how a data set is laid out, and finds one split of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal

from midtone.errors import SourceError
from midtone.research.datasets.contents import Bracket, DataSet, Pair
from midtone.research.datasets.listing import abbreviated, pictures, pictures_below, subfolders
from midtone.research.datasets.names import Folder
from midtone.research.datasets.pairing import Files, match

__all__ = ["Bracket", "DataSet", "Pair", "Split", "find"]

Split = Literal["train", "test"]

# None stands for the folders that name no split: LCDP trains on input/ and tests on test-input/.
_PREFERENCE = {"train": ("train", None, "validation", "test"), "test": ("test", "validation", None, "train")}
_LISTS = {"train": ("train.txt", "train_input.txt", "train_label.txt"), "test": ("test.txt",)}
_FIVEK_RENDITION = Path("JPG", "480p")  # of the several in the release of Zeng et al. 2020, the 8-bit sRGB one
_LONGEST_BRACKET = 32  # a folder with more pictures is an album


def _listed(folder: Path, split: Split) -> set[str]:
    """The names in FiveK's lists of a split."""
    texts = (path.read_text(errors="replace") for name in _LISTS[split] if (path := folder / name).is_file())
    return {line.strip().lower() for text in texts for line in text.splitlines()} - {""}


def _side_files(side: Path, split: Split) -> Files:
    """The pictures of one side, less those that the lists beside it give to the other split."""
    wanted, held_out = _listed(side.parent, split), _listed(side.parent, "test")

    def belongs(path: Path) -> bool:
        names = {path.stem.lower(), path.name.lower()}
        return bool(names & wanted) if wanted else not names & held_out

    folder = side / _FIVEK_RENDITION if (side / _FIVEK_RENDITION).is_dir() else side
    return {path: PurePosixPath(path.relative_to(folder)) for path in pictures_below(folder) if belongs(path)}


def _two_frame_brackets(dark: Files, bright: Sequence[Pair]) -> tuple[Bracket, ...]:
    by_name = {path.stem.lower(): path for path in dark}
    frames = ((by_name.get(pair.source.stem.lower()), pair) for pair in bright)
    return tuple(Bracket((under, pair.source), pair.reference, pair.scene) for under, pair in frames if under)


def _paired(children: Sequence[Folder], split: Split) -> DataSet | None:
    sides = {child.side: child.path for child in children if child.side not in (None, "reference")}
    targets = [child for child in children if child.side == "reference"]
    inputs = next((path for path in sides.values() if path.name.lower() in ("input", "low")), None)
    if inputs and not targets and len(children) > 1:  # otherwise dark inputs would be taken for good photos
        raise SourceError(f"{inputs} has no folder of references beside it, such as target or high")
    if not (sides and targets):
        return None
    if len(experts := {child.expert: child.path for child in targets}) > 1:
        experts.pop("", None)
    files = {side: _side_files(path, split) for side, path in sides.items()}
    references = {expert: _side_files(path, split) for expert, path in experts.items()}
    if "input" in files and "over" not in files:  # an under/ beside input/ only completes brackets
        pairs = match({"": files["input"]}, references)
        layout = "MSEC" if all(pair.group for pair in pairs) else "paired folders" if "" in experts else "FiveK"
        if layout != "MSEC":
            pairs = tuple(replace(pair, group="") for pair in pairs)
        return DataSet(layout, pairs, _two_frame_brackets(files.get("under", {}), pairs))
    dark = files.get("under") or files.get("input", {})
    pairs = match({"under": dark, "over": files.get("over", {})}, references)
    return DataSet("SICE", pairs, _two_frame_brackets(dark, [pair for pair in pairs if pair.group == "over"]))


def _frames_as_pairs(bracket: Bracket, reference: Path, split: Split) -> list[Pair]:
    """Training takes every frame; a test takes the second and the second to last, sparing the extremes."""
    count = len(bracket.frames)
    step = int(count > 3)
    chosen = range(count) if split == "train" else sorted({step, count - 1 - step})
    return [
        Pair(bracket.frames[at], {"": reference}, bracket.scene, "under" if at < count / 2 else "over") for at in chosen
    ]


def _sice_sequences(children: Sequence[Folder], split: Split) -> DataSet | None:
    labels = next((child.path for child in children if child.path.name.lower() == "label"), None)
    sequences = {child.path.name: child.path for child in children if child.path.name.isdigit()}
    if not (labels and sequences):
        return None
    references = {path.stem: path for path in pictures(labels)}
    frames = {scene: tuple(pictures(path)) for scene, path in sequences.items()}
    alone = [path for scene, path in sequences.items() if scene not in references]
    if unmatched := alone + [path for scene, path in references.items() if not frames.get(scene)]:
        raise SourceError(f"each sequence needs frames and one label, but these are alone: {abbreviated(unmatched)}")
    brackets = tuple(Bracket(frames[scene], references[scene], scene) for scene in sequences)
    pairs = (pair for each in brackets for pair in _frames_as_pairs(each, references[each.scene], split))
    return DataSet("SICE", tuple(pairs), brackets)


def _joined(parts: dict[str, DataSet]) -> DataSet | None:
    """Sets side by side, such as LSRW's two cameras, become groups."""
    if len(parts) < 2:
        return next(iter(parts.values()), None)
    pairs = (
        replace(pair, scene=f"{name}/{pair.scene}", group=f"{name}/{pair.group}".rstrip("/"))
        for name, part in parts.items()
        for pair in part.pairs
    )
    brackets = (replace(each, scene=f"{name}/{each.scene}") for name, part in parts.items() for each in part.brackets)
    return DataSet(" and ".join(sorted({part.layout for part in parts.values()})), tuple(pairs), tuple(brackets))


def _by_preference(folder: Path, split: Split) -> Iterator[tuple[str | None, list[Folder]]]:
    """The sub-folders of each split, best match first. If there is a training folder, training never gets the test
    one.
    """
    children = [Folder.of(path) for path in subfolders(folder)]
    test_excluded = split == "train" and any(child.split == "train" for child in children)
    for wanted in _PREFERENCE[split]:
        if not (test_excluded and wanted == "test"):
            yield wanted, [child for child in children if child.split == wanted]


def _with_references(folder: Path, split: Split) -> DataSet | None:
    for wanted, chosen in _by_preference(folder, split):
        if found := _paired(chosen, split) or _sice_sequences(chosen, split):
            return found
        parts = {child.path.name: part for child in chosen if (part := _with_references(child.path, split))}
        if found := _joined(parts):
            return found
        if wanted == split and any(next(pictures_below(child.path), None) for child in chosen):
            return None  # the split is there without references, and the other must not stand in for it
    return None


def _split_pictures(folder: Path, split: Split) -> list[Path]:
    for wanted, chosen in _by_preference(folder, split):
        found = [] if wanted else pictures(folder)
        found += [path for child in chosen for path in _split_pictures(child.path, split)]
        if found:
            return found
    return []


def _bracket(files: Sequence[Path], scene: str) -> Bracket:
    reference = next((path for path in files if path.stem.lower() in ("gt", "label", "reference", "target")), None)
    lettered = [path for path in files if path.stem.lower().endswith(("_a", "_b"))]  # MEFB's, beside some strays
    frames = lettered if len(lettered) == 2 and not any(path.stem.lower().endswith("_c") for path in files) else files
    return Bracket(tuple(path for path in frames if path != reference), reference, scene)


def _without_references(root: Path, split: Split) -> DataSet:
    photos = _split_pictures(root, split)
    folders = defaultdict(list)
    for path in photos:
        folders[path.parent].append(path)
    brackets = tuple(_bracket(files, folder.relative_to(root).as_posix()) for folder, files in folders.items())
    loose = any(folder == root or Folder.of(folder).split for folder in folders)
    if not loose and all(2 <= len(bracket.frames) <= _LONGEST_BRACKET for bracket in brackets):
        return DataSet("brackets", brackets=brackets)
    return DataSet("photos", photos=tuple(photos))


def find(root: Path, split: Split) -> DataSet:
    """The `split` of the data set in `root`, or all of it if it has no such split. Raises for unmatched files."""
    if not root.is_dir():
        raise SourceError(f"{root}: {'it is not a folder' if root.exists() else 'there is no such folder'}")
    # Waterloo and MEFB keep other methods' results beside their brackets.
    for brackets, results in (("source", "fused"), ("input", "output")):
        if (root / results).is_dir() and (root / brackets).is_dir() and not pictures(root / brackets):
            root /= brackets
    found = _with_references(root, split) or _without_references(root, split)
    if not (found.pairs or found.brackets or found.photos):
        raise SourceError(f"{root}: it holds no pictures to {split} on")
    return found
