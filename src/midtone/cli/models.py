"""`midtone models` and `midtone export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from midtone import extras
from midtone.cli.terminal import say


def models(json: Annotated[bool, Option("--json", help="Print the whole cards as JSON.")] = False) -> None:
    """List the bundled models."""
    import msgspec

    from midtone.models.catalogue import list_models

    cards = list_models()
    if json:
        print(msgspec.json.format(msgspec.json.encode(cards)).decode())
        return
    width = max(len(card.name) for card in cards)
    for card in cards:
        limit = f" (up to {card.max_megapixels:g} MP; needs the torch extra)" if card.max_megapixels else ""
        print(f"{card.name:{width}}  {card.summary}{limit}")


def export(
    model: Annotated[str, Argument(help="A bundled model's name, or a model folder.", show_default=False)],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.", show_default=False)],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model that is there.")] = False,
) -> None:
    """Write a model folder: the card, the weights, and for Swift the ONNX files."""
    extras.require("torch", "export")
    from midtone.models.catalogue import locate
    from midtone.models.modules import read_module
    from midtone.training.export import export

    card, module = read_module(locate(model))
    export(module, card, output, overwrite)
    say(f"Exported {card.name} to {output}")
