"""Recipes: everything that decides a training run, read from TOML."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from midtone.errors import UsageError
from midtone.limits import MAX_FRAMES

RECIPES = Path(__file__).parent / "recipes"
_GRID_RECIPES = {"swift": "grid", "swift-tone": "grid-tone", "swift-detail": "grid-detail"}
"""What Swift's recipes stand for in a run or a model that holds the grid network."""

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Data(_Section, frozen=True):
    """What a batch holds, and how it is augmented."""

    mix: dict[str, Weight] = {}
    """The share of the samples that each sub-folder gives. Data with none of these folders is one set."""
    batch: Positive = 8
    """For each process."""
    view: Count = 0
    """The side of the square to which each picture is scaled."""
    crop: Annotated[int, Meta(ge=0, multiple_of=32)] = 0
    """The side of a crop at the picture's own scale."""
    crops: Count = 0
    """How many of a batch's pictures give a crop; 0 is all."""
    frames: tuple[Annotated[int, Meta(ge=2, le=MAX_FRAMES)], ...] = ()
    """For a fusion: each step takes a batch of brackets of each of these lengths."""
    samples: Positive = 40_000
    patches: Positive = 2_000
    """For Swift: how many samples for the meter, and patches for the denoiser, are drawn before training starts."""
    windows: bool = False
    """A view shows a random part of the picture, and not all of it."""
    turns: bool = True
    """Random flips and transpositions."""
    jitter: Weight = 0
    """A dark input is made brighter or darker by up to this power of 2."""
    right: Share = 0.35
    over: Share = 0.17
    """Of the good photos, the shares that are left as they are and that are over-exposed. The rest are darkened."""
    side: Count = 0
    """Pictures are reduced to this short side as they are loaded; 0 keeps their size."""
    validation: Annotated[float, Meta(gt=0, lt=1)] = 0.06
    """The share of the scenes that is held out."""

    def __post_init__(self) -> None:
        if not (self.view or self.crop):
            raise ValueError("`view` or `crop` must be above 0")
        if self.frames and self.view:
            raise ValueError("brackets are drawn as crops, so `frames` needs `view = 0`")


class Loss(_Section, frozen=True):
    """How errors are measured, and the weight of each term; see `losses` and `objectives`."""

    distance: Literal["absolute", "squared", "euclidean"] = "absolute"
    summed: bool = False
    orthonormal: bool = False
    pixel: Weight = 0
    pyramid: Weight = 0
    amplitude: Weight = 0
    perceptual: Weight = 0
    fidelity: Weight = 0
    burn: Weight = 0
    tone: Weight = 0
    restraint: Weight = 0
    black: Weight = 0
    contrast: Weight = 0
    bounds: Weight = 0
    steadiness: Weight = 0
    roughness: Weight = 0
    denoise: Weight = 0
    structure: Weight = 0
    halo: Weight = 0
    colour: Weight = 0


class Optimiser(_Section, frozen=True):
    """AdamW, which is Adam while `decay` is 0."""

    steps: Positive
    rate: Weight
    continuing: Weight = 0.1
    """What the rate is multiplied by when training starts from a trained model."""
    betas: tuple[Annotated[float, Meta(ge=0, lt=1)], Annotated[float, Meta(ge=0, lt=1)]] = (0.9, 0.999)
    decay: Weight = 0
    clip: Weight = 0
    """The largest norm of the gradient; 0 is no limit."""
    warmup: Count = 0
    schedule: Literal["constant", "cosine", "halving"] = "constant"
    halvings: tuple[Share, ...] = (0.25, 0.5, 0.75)
    """The shares of the steps after which the rate halves."""
    average: Annotated[float, Meta(ge=0, lt=1)] = 0
    """The decay of the moving average of the weights, which is the result."""


class Recipe(_Section, frozen=True, kw_only=True):
    """A network with its data, loss and optimiser. The field names are the keys of the TOML file."""

    summary: str = ""
    network: str
    settings: dict[str, Any] = {}
    max_megapixels: Weight = 0
    """For the card; 0 is no limit."""
    guarded: bool = True
    """For the card."""
    start: str = ""
    """A trained model to fine-tune."""
    seed: Count = 0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    checks: Positive = 20
    """How often the run is validated."""
    keep: Literal["best", "last"] = "best"
    """Which validation's weights become the model."""
    data: Data
    loss: Loss
    optimiser: Optimiser


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `changes` to `base`. Sections are merged key by key; anything deeper is replaced whole.

    >>> merged({"data": {"batch": 8, "crop": 64}}, {"data": {"batch": 2}})
    {'data': {'batch': 2, 'crop': 64}}
    """
    sections = {
        key: base[key] | value
        for key, value in changes.items()
        if isinstance(base.get(key), dict) and isinstance(value, dict)
    }
    return {**base, **changes, **sections}


def read_toml(name: str, folder: Path, kind: str) -> dict[str, Any]:
    """A file that ships in `folder`, by its name, or else the user's own."""
    names = sorted(path.stem for path in folder.glob("*.toml"))
    path = folder / f"{name}.toml" if name in names else Path(name)
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"no {kind} or file is called {name}; the {kind}s are {', '.join(names)}") from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from error


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """Parse the values of `--set`. A value that is not TOML is taken as a string, since shells remove quotes.

    >>> parse_changes(["optimiser.rate=1e-3", "keep=last"])
    {'optimiser': {'rate': 0.001}, 'keep': 'last'}
    """
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"{assignment} is not KEY=VALUE")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        section, dot, name = key.strip().partition(".")
        changes = merged(changes, {section: {name: value} if dot else value})
    return changes


def read_recipe(name: str, *changes: Mapping[str, Any], grid: bool = False) -> Recipe:
    """Read a bundled recipe or a TOML file, and apply `changes`. A recipe inherits from the one that `base` names.

    >>> read_recipe("hdfformer-paper", {"data": {"batch": 2}}).data.batch
    2
    """

    def read(name: str) -> dict[str, Any]:
        return read_toml(_GRID_RECIPES.get(name, name) if grid else name, RECIPES, "recipe")

    table, seen = read(name), set()
    while (base := str(table.pop("base", ""))) and base not in seen:
        seen.add(base)
        table = merged(read(base), table)
    for change in changes:
        table = merged(table, change)
    try:
        return msgspec.convert(table, Recipe)
    except msgspec.ValidationError as error:
        raise UsageError(f"recipe {name}: {error}") from error
