"""Digests the options that shape a result, so that a later run can tell whether it asks for the same."""

import os
from dataclasses import MISSING, fields
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midtone.media import mark
from midtone.models.card import CARD, WEIGHTS
from midtone.models.catalogue import BUNDLED, DEFAULT, locate

if TYPE_CHECKING:
    from midtone.models.interface import Model

_WITHOUT_EFFECT = ("overwrite", "max_megapixels", "device", "format")  # the format shows in a result's name
PLAIN = mark.digest()
"""The recipe of a fix with no options."""


def model_files(path: Path) -> list[Path]:
    """The files that make up a model folder or a checkpoint."""
    return sorted([path] if path.is_file() else [path / CARD, *path.glob(WEIGHTS), *path.glob("*.onnx")])


@lru_cache(maxsize=8)
def _weights(files: tuple[Path, ...], modified: tuple[int, ...]) -> str:
    return mark.digest(*(file.read_bytes() for file in files)).hex()


def model_name(model: "str | os.PathLike[str] | Model") -> str | None:
    """None for the default. A bundled model goes by its name, so an upgrade outdates no result; others by content."""
    path = locate(model) if isinstance(model, str | os.PathLike) else model.path
    if path.parent == BUNDLED:
        return None if path.name == DEFAULT else path.name
    files = tuple(model_files(path))
    return _weights(files, tuple(file.stat().st_mtime_ns for file in files))


def recipe_of(*options: Any, **more: object) -> bytes:
    """Of the dataclasses' fields that are not at their defaults, and of those of `more` that are true.

    An option that is added later therefore leaves every earlier recipe as it was.
    """
    settings = {name: value for name, value in more.items() if value}
    for each in options:
        for field in fields(each):
            value = getattr(each, field.name)
            if field.name not in _WITHOUT_EFFECT and (field.default is MISSING or value != field.default):
                settings[field.name] = value
    spelt = {name: float(value) if hasattr(value, "__float__") else value for name, value in settings.items()}
    return mark.digest(*(f"{name}={spelt[name]}".encode(errors="surrogateescape") for name in sorted(spelt)))
