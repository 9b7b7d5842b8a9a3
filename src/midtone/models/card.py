"""The card of a model folder: which network it holds, its limits, and how its weights were made."""

from pathlib import Path
from typing import Any

import msgspec

from midtone.errors import ModelError

CARD = "card.json"
WEIGHTS = "weights.safetensors"
FORMAT = 1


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
    training: Training = Training()
    scores: dict[str, dict[str, float]] = {}


class _Version(msgspec.Struct):
    format: int


def read_card(folder: Path) -> Card:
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
