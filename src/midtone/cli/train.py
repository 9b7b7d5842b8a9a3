"""`midtone train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from midtone import extras
from midtone.cli.terminal import progress_bar, say


def describe_run(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, required=True, metavar="DIR", help="pairs, brackets, good photos, or a prepared mix")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="a run that was stopped there goes on")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe, as in optimiser.steps=500")
    add("--overwrite", action="store_true", help="start again, and replace what is there")


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a TOML file, or the name of a recipe that ships with midtone")
    parser.add_argument("--from", dest="start", metavar="MODEL", help="go on from a trained model, at a lower rate")
    describe_run(parser)


def run(given: Namespace) -> int:
    extras.require("torch", "train")
    from midtone.research.training.loop import Reporter
    from midtone.research.training.recipe import parse_changes, read_recipe
    from midtone.research.training.run import holds_grid, train

    changes = {"start": given.start} if given.start else {}, parse_changes(given.set)
    start = read_recipe(given.recipe, *changes).start
    recipe = read_recipe(given.recipe, *changes, grid=holds_grid(start, given.output, given.overwrite))
    progress = train(recipe, given.data, given.output, given.overwrite, Reporter(say, progress_bar))
    if progress.finished:
        best = progress.best
        say(f"{given.output} holds the weights of step {best.step:,}, with a validation PSNR of {best.psnr:.2f} dB")
    return 0
