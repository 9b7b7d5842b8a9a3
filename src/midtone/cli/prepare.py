"""`midtone prepare`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from midtone import extras
from midtone.cli.terminal import say


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="DIR", help="the public sets, each in a folder that docs/training.md names")
    add("--test", type=Path, nargs="+", required=True, metavar="DIR", help="pictures whose scenes must be left out")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder")


def run(given: Namespace) -> int:
    extras.require("torch", "prepare")
    from midtone.research.training.prepare import prepare

    prepare(given.source, given.test, given.output, say)
    return 0
