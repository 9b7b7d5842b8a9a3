"""Matches input files with their references by name."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from midtone.errors import SourceError
from midtone.research.datasets.contents import Pair
from midtone.research.datasets.listing import abbreviated

_MSEC_EXPOSURE = r"_(0|[np][0-9](?:\.[0-9])?)$"  # _N1.5 is 1.5 stops under, _P1 one over
_VARIANT = re.compile(rf"~[^~]*$|{_MSEC_EXPOSURE}|_[0-9]+$")

Files = Mapping[Path, PurePosixPath]
"""The pictures of one side, each with its place in that side's folder."""


def _reference_names(place: PurePosixPath) -> list[str]:
    """What an input's reference may be called, the likeliest first. LOL-v2 pairs low00690 with normal00690."""
    stem, folder = place.stem.lower(), place.parent.as_posix().lower()
    stems = stem, _VARIANT.sub("", stem), re.sub(r"^low", "normal", stem)
    return [f"{where}/{name}" for where in (folder, ".") for name in stems]


def _by_name(files: Files) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path, place in files.items():
        if (other := found.setdefault(_reference_names(place)[0], path)) != path:
            raise SourceError(f"{other} and {path.name} are both the reference of {path.stem}: keep one")
    return found


def _msec_group(source: Path, reference: Path) -> str:
    """Afifi et al. 2021 count the frames of 0 stops with the over-exposed ones."""
    exposure = re.fullmatch(_MSEC_EXPOSURE, source.stem.lower().removeprefix(reference.stem.lower()))
    return "" if not exposure else "under" if exposure[1].startswith("n") else "over"


def match(sources: Mapping[str, Files], references: Mapping[str, Files]) -> tuple[Pair, ...]:
    """Pair the sources of each group with the references of each expert. Raises if a file is left over."""
    experts = {expert: _by_name(paths) for expert, paths in references.items()}
    pairs, alone, used = [], [], set[Path]()
    for group, paths in sources.items():
        for source, place in paths.items():
            names = _reference_names(place)
            found = {
                expert: path
                for expert, known in experts.items()
                if (path := next((known[name] for name in names if name in known), None))
            }
            used.update(found.values())
            if len(found) < len(experts):
                alone.append(source)
                continue
            expert, reference = next(iter(found.items()))
            scene = references[expert][reference].with_suffix("").as_posix()
            pairs.append(Pair(source, found, scene, group or _msec_group(source, reference)))
    spare = [path for paths in references.values() for path in paths if path not in used]
    faults = {"no reference for": alone, "no input for": spare}
    if alone or spare:
        raise SourceError("; ".join(f"{fault} {abbreviated(paths)}" for fault, paths in faults.items() if paths))
    return tuple(pairs)
