"""`midtone export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from midtone import extras
from midtone.cli.terminal import say


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a bundled model, a model folder or a FourLLIE .pth")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is there")


def run(given: Namespace) -> int:
    extras.require("torch", "export")
    from midtone.models.catalogue import locate
    from midtone.models.modules import read_module
    from midtone.research.training.export import export

    card, module = read_module(locate(given.model))
    export(module, card, given.output, given.overwrite)
    say(f"Exported {card.name} to {given.output}")
    return 0
