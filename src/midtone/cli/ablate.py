"""`midtone ablate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from midtone import extras
from midtone.cli.terminal import progress_bar, say
from midtone.cli.train import describe_run


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="a TOML file, or the name of a table that ships with midtone")
    parser.add_argument("--test", type=Path, metavar="DIR", help="the pairs to score; by default the data's test split")
    describe_run(parser)


def run(given: Namespace) -> int:
    extras.require("torch", "ablate")
    from midtone.research.training.ablation import ablate
    from midtone.research.training.loop import Reporter
    from midtone.research.training.recipe import parse_changes

    places = given.data, given.test or given.data, given.output
    if scores := list(
        ablate(given.table, parse_changes(given.set), *places, given.overwrite, Reporter(say, progress_bar))
    ):
        print("| Row | Parameters | PSNR | SSIM | The paper's PSNR |\n|---|---|---|---|---|")
    for row, parameters, psnr, ssim in scores:
        print(f"| {row.name} | {parameters / 1e6:.2f} M | {psnr:.2f} | {ssim:.3f} | {row.published or ''} |")
    return 0
