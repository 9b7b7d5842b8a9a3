"""Matches input files with their references by name."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from midtone.datasets.contents import Pair
from midtone.datasets.listing import named
from midtone.errors import SourceError

_MSEC_EXPOSURE = r"_(0|[np][0-9](?:\.[0-9])?)$"  # _N1.5 is 1.5 stops under, _P1 one over
_VARIANT = re.compile(rf"~[^~]*$|{_MSEC_EXPOSURE}|_[0-9]+$")


def _reference_names(source: Path) -> tuple[str, ...]:
    """What the reference of `source` may be called, the likeliest first. LOL-v2 pairs low00690 with normal00690."""
    stem = source.stem.lower()
    return stem, _VARIANT.sub("", stem), re.sub(r"^low", "normal", stem)


def _by_name(paths: Sequence[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if (other := found.setdefault(path.stem.lower(), path)) != path:
            raise SourceError(f"{other} and {path.name} are both the reference of {path.stem}: keep one")
    return found


def _msec_group(source: Path, scene: str) -> str:
    """Afifi et al. 2021 count the frames of 0 stops with the over-exposed ones."""
    exposure = re.fullmatch(_MSEC_EXPOSURE, source.stem.lower().removeprefix(scene.lower()))
    return "" if not exposure else "under" if exposure[1].startswith("n") else "over"


def match(sources: Mapping[str, Sequence[Path]], references: Mapping[str, Sequence[Path]]) -> tuple[Pair, ...]:
    """Pair the sources of each group with the references of each expert. Raises if a file is left over."""
    experts = {expert: _by_name(paths) for expert, paths in references.items()}
    pairs, alone, used = [], [], set[Path]()
    for group, paths in sources.items():
        for source in paths:
            names = _reference_names(source)
            found = {
                expert: path
                for expert, known in experts.items()
                if (path := next((known[name] for name in names if name in known), None))
            }
            used.update(found.values())
            if len(found) < len(experts):
                alone.append(source)
                continue
            scene = next(iter(found.values())).stem
            pairs.append(Pair(source, found, scene, group or _msec_group(source, scene)))
    spare = [path for paths in references.values() for path in paths if path not in used]
    faults = {"no reference for": alone, "no input for": spare}
    if alone or spare:
        raise SourceError("; ".join(f"{fault} {named(paths)}" for fault, paths in faults.items() if paths))
    return tuple(pairs)
