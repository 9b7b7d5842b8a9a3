"""The card of a model folder: which network it holds, its limits, and how its weights were made."""

from pathlib import Path
from typing import Any

import msgspec

from midtone.errors import ModelError, TooLargeError

CARD = "card.json"
WEIGHTS = "weights.safetensors"
FORMAT = 1
SWIFT, GRID = "swift-meter", "swift"
"""The names, in cards and recipes, of Swift's network and of the grid network."""
FUSION = "-fusion"
"""Ends the name of each network that fuses brackets, and of each bundled model of one."""

WHOLE_PICTURE_MEGAPIXELS = {"hdfformer": 12.5, "hdfformer-fusion": 12.5, "fourllie": 10.0}
"""What fits into about 8 GB at these networks' default widths: the limit of a card that states none."""


class DataSet(msgspec.Struct, frozen=True):
    name: str
    terms: str = "not stated"


class Training(msgspec.Struct, frozen=True, omit_defaults=True):
    data: tuple[DataSet, ...] = ()
    recipe: dict[str, Any] = {}
    notes: str = ""


class Card(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    summary: str = ""
    network: str
    settings: dict[str, Any] = {}
    max_megapixels: float | None = None
    """For a network that needs the whole picture at once."""
    guarded: bool = True
    """Swift leaves screenshots and scans alone. Other networks ignore this."""
    training: Training = Training()
    scores: dict[str, dict[str, float]] = {}

    @property
    def fuses(self) -> bool:
        return self.network.endswith(FUSION)

    def admit(self, pixels: int) -> None:
        """Refuse a picture that this model has no memory for."""
        if self.max_megapixels is not None and pixels > self.max_megapixels * 1e6:
            raise TooLargeError(
                f"it has {pixels / 1e6:,.4g} megapixels, and {self.name} takes up to {self.max_megapixels:g}"
                " because it needs the whole picture in memory: the default, swift, takes any size"
            )


class _Version(msgspec.Struct):
    format: int


def is_checkpoint(path: Path) -> bool:
    return path.suffix.lower() in (".pth", ".pt") and path.is_file()


def read_card(path: Path) -> Card:
    """The card of a model folder, or one made up for a checkpoint of FourLLIE's release, which has none."""
    card = _checkpoint_card(path) if is_checkpoint(path) else _stored_card(path)
    limit = card.max_megapixels or WHOLE_PICTURE_MEGAPIXELS.get(card.network)
    return msgspec.structs.replace(card, max_megapixels=limit)


def _checkpoint_card(path: Path) -> Card:
    return Card(
        name=path.stem,
        summary=f"FourLLIE as released, from {path.name}",
        network="fourllie",
        settings={"released_blocks": True, "second_input": True, "skips": True},
        training=Training(notes="A checkpoint does not record its training data or their terms."),
    )


def _stored_card(folder: Path) -> Card:
    path = folder / CARD
    try:
        text = path.read_text("utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
            raise ModelError(f"{path} has format {version} and this midtone reads up to {FORMAT}: upgrade midtone")
        return msgspec.json.decode(text, type=Card)
    except OSError as error:
        raise ModelError(f"{folder} is not a model folder: {CARD}: {error.strerror}") from error
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise ModelError(f"{path} is not a valid card: {error}") from error


def write_card(card: Card, folder: Path) -> None:
    (folder / CARD).write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")
