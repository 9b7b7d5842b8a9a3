"""Inspects one photo: checks the request, makes the panels and stores the sheet."""

import os
from collections.abc import Sequence
from pathlib import Path

from midtone import extras
from midtone.batch.guard import OWN_SOURCE
from midtone.errors import DestinationError, UsageError
from midtone.media import storage
from midtone.models.catalogue import DEFAULT, load_model
from midtone.photo.options import Adjustments
from midtone.research.inspection.inputs import Inputs, read_inputs
from midtone.research.inspection.panels import PANELS, choose

_FORMATS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".pdf": "pdf", ".svg": "svg"}
_LONGEST_NAME = 60


def _label(name: str) -> str:
    """Escape control characters and undecodable bytes, which no font can draw, and shorten the name to fit a line."""
    name = name if name.isprintable() else ascii(name)[1:-1]
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME // 2]}...{name[-_LONGEST_NAME // 2 :]}"


def _subtitle(inputs: Inputs, reference: Path | None) -> str:
    height, width = inputs.before.shape[1:]
    size = f"{inputs.original_size[1]}x{inputs.original_size[0]}"
    if (height, width) != inputs.original_size:
        size += f", inspected on a copy reduced to {width}x{height}"
    parts = [f"{_label(inputs.model.card.name)} at strength {inputs.strength:g}", size]
    return "  ·  ".join([*parts, f"reference {_label(reference.name)}"] if reference else parts)


def inspect(
    photo: Path,
    destination: Path,
    *,
    reference: Path | None = None,
    show: Sequence[str] = (),
    model: str | os.PathLike[str] = DEFAULT,
    strength: float = 1.0,
    overwrite: bool = False,
) -> list[str]:
    """Write the panels named in `show`, or all that apply, to one sheet, and return their names."""
    adjustments = Adjustments(strength)
    if (format := _FORMATS.get(destination.suffix.lower())) is None:
        raise UsageError(f"the sheet's name must end in one of {', '.join(_FORMATS)}, which {destination} does not")
    if any(source and storage.same_file(source, destination) for source in (photo, reference)):
        raise DestinationError(OWN_SOURCE)
    storage.check_free(destination, overwrite)
    names = choose(show, load_model(model).card.network, reference is not None)
    extras.require("plots", "inspect")
    inputs = read_inputs(photo, reference, model, adjustments.strength)
    panels = [PANELS[name].make(inputs) for name in names]
    # Matplotlib is slow to import, so it waits until the request has been checked.
    from midtone.research.inspection.sheet import write_sheet

    height, width = inputs.original_size
    with storage.commit(destination, overwrite) as file:
        write_sheet(file, format, _label(photo.name), _subtitle(inputs, reference), panels, height / width)
    return names
