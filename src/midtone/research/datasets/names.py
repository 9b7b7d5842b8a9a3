"""Reads from a folder's name which split it belongs to and which side of a pair it holds."""

import re
from dataclasses import dataclass
from pathlib import Path

_SPLITS = {
    **dict.fromkeys(("train", "training", "trainset", "our485"), "train"),
    **dict.fromkeys(("test", "testing", "testset", "eval", "eval15", "evaluation"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
}
_SIDES = {
    **dict.fromkeys(("input", "inputs", "inputimages", "low", "image"), "input"),
    **dict.fromkeys(("target", "targets", "high", "normal", "gt", "gtimages", "label", "reference"), "reference"),
    "under": "under",
    "over": "over",
}
_SICE_PARTS = {"datasetpart1": "train", "datasetpart2": "test"}  # the division that Zero-DCE made customary


@dataclass(frozen=True)
class Folder:
    """What a folder's name says of its contents."""

    path: Path
    split: str | None
    side: str | None
    """`input`, `under`, `over` or `reference`."""
    expert: str = ""

    @classmethod
    def of(cls, path: Path) -> "Folder":
        """Classify `path` by its name alone.

        >>> folder = Folder.of(Path("test-gt"))
        >>> folder.split, folder.side
        ('test', 'reference')
        """
        # MSEC's expert_a_testing_set lies beside a plain INPUT_IMAGES, so its name must not make it a split.
        words = re.findall(r"[^\W_]+", path.name.lower().removesuffix("_testing_set"))
        split = next((_SPLITS[word] for word in words if word in _SPLITS), _SICE_PARTS.get("".join(words)))
        rest = "".join(word for word in words if word not in _SPLITS)
        if expert := re.fullmatch(r"(?:expert|tiff16)?([a-e])(?:gt)?", rest):
            return cls(path, split, "reference", expert[1])
        return cls(path, split, "input" if rest == "raw" else _SIDES.get(rest))
