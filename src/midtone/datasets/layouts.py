"""Recognises how a data set is laid out, and finds one split of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from midtone.datasets.contents import Bracket, DataSet, Pair
from midtone.datasets.listing import named, pictures, pictures_below, subfolders
from midtone.datasets.names import Folder
from midtone.datasets.pairing import match
from midtone.errors import SourceError

__all__ = ["Bracket", "DataSet", "Pair", "Split", "find"]

Split = Literal["train", "test"]

# None stands for the folders that name no split: LCDP trains on input/ and tests on test-input/.
_PREFERENCE = {"train": ("train", None, "validation", "test"), "test": ("test", "validation", None, "train")}
_LISTS = {"train": ("train.txt", "train_input.txt", "train_label.txt"), "test": ("test.txt",)}
_FIVEK_RENDITION = Path("JPG", "480p")  # of the several in the release of Zeng et al. 2020, the 8-bit sRGB one
_LONGEST_BRACKET = 32  # a folder with more pictures is an album


def _side_pictures(folder: Path) -> list[Path]:
    return list(pictures_below(folder / _FIVEK_RENDITION if (folder / _FIVEK_RENDITION).is_dir() else folder))


def _listed(folder: Path, split: Split) -> set[str]:
    """The names in FiveK's lists of a split."""
    texts = (path.read_text(errors="replace") for name in _LISTS[split] if (path := folder / name).is_file())
    return {line.strip().lower() for text in texts for line in text.splitlines()} - {""}


def _in_split(paths: list[Path], folder: Path, split: Split) -> list[Path]:
    def among(path: Path, names: set[str]) -> bool:
        return path.stem.lower() in names or path.name.lower() in names

    if wanted := _listed(folder, split):
        return [path for path in paths if among(path, wanted)]
    held_out = _listed(folder, "test")
    return [path for path in paths if not among(path, held_out)]


def _two_frame_brackets(dark: Sequence[Path], bright: Sequence[Pair]) -> tuple[Bracket, ...]:
    by_name = {path.stem.lower(): path for path in dark}
    frames = ((by_name.get(pair.source.stem.lower()), pair) for pair in bright)
    return tuple(Bracket((under, pair.source), pair.reference, pair.scene) for under, pair in frames if under)


def _paired(folder: Path, children: Sequence[Folder], split: Split) -> DataSet | None:
    sides = {child.side: child.path for child in children if child.side not in (None, "reference")}
    targets = [child for child in children if child.side == "reference"]
    if not (sides and targets):
        return None
    if len(experts := {child.expert: child.path for child in targets}) > 1:
        experts.pop("", None)
    files = {side: _in_split(_side_pictures(path), folder, split) for side, path in sides.items()}
    references = {expert: _in_split(_side_pictures(path), folder, split) for expert, path in experts.items()}
    if "input" in files and "over" not in files:  # an under/ beside input/ only completes brackets
        pairs = match({"": files["input"]}, references)
        layout = "MSEC" if all(pair.group for pair in pairs) else "paired folders" if "" in experts else "FiveK"
        if layout != "MSEC":
            pairs = tuple(replace(pair, group="") for pair in pairs)
        return DataSet(layout, pairs, _two_frame_brackets(files.get("under", ()), pairs))
    dark = files.get("under") or files.get("input", [])
    pairs = match({"under": dark, "over": files.get("over", [])}, references)
    return DataSet("SICE", pairs, _two_frame_brackets(dark, [pair for pair in pairs if pair.group == "over"]))


def _frames_as_pairs(bracket: Bracket, reference: Path, split: Split) -> list[Pair]:
    """Training takes every frame; a test takes the second and the second to last, as Huang et al. 2022 do."""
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
        raise SourceError(f"each sequence needs frames and one label, but these are alone: {named(unmatched)}")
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


def _with_references(folder: Path, split: Split) -> DataSet | None:
    children = [Folder.of(path) for path in subfolders(folder)]
    for wanted in _PREFERENCE[split]:
        chosen = [child for child in children if child.split == wanted]
        if found := _paired(folder, chosen, split) or _sice_sequences(chosen, split):
            return found
        parts = {child.path.name: part for child in chosen if (part := _with_references(child.path, split))}
        if found := _joined(parts):
            return found
        if wanted == split and any(next(pictures_below(child.path), None) for child in chosen):
            return None  # the split is there without references, and the other must not stand in for it
    return None


def _split_pictures(folder: Path, split: Split) -> list[Path]:
    children = [Folder.of(path) for path in subfolders(folder)]
    for wanted in _PREFERENCE[split]:
        found = [] if wanted else pictures(folder)
        found += [path for child in children if child.split == wanted for path in _split_pictures(child.path, split)]
        if found:
            return found
    return []


def _bracket(files: Sequence[Path], scene: str) -> Bracket:
    reference = next((path for path in files if path.stem.lower() in ("gt", "label", "reference", "target")), None)
    return Bracket(tuple(path for path in files if path != reference), reference, scene)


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
    found = _with_references(root, split) or _without_references(root, split)
    if not (found.pairs or found.brackets or found.photos):
        raise SourceError(f"{root}: it holds no pictures")
    return found
