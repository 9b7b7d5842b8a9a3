"""`midtone inspect`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from midtone.cli.terminal import say

_PANELS = (
    "histograms, pyramid, spectrum, swap, scale, compensation, hsv, profile, mapping (with a reference), "
    "light and curves (swift), stages (fourllie), levels (hdfformer)"
)


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("photo", type=Path, metavar="PHOTO", help="in any format that fix reads")
    add("-o", "--output", type=Path, required=True, metavar="PICTURE", help="the sheet: .png, .jpg, .pdf or .svg")
    add("--reference", type=Path, metavar="FILE", help="the same view, well exposed, to compare with")
    add("--show", nargs="+", action="extend", default=[], metavar="NAME", help=f"by default all that apply: {_PANELS}")
    add("--model", default="swift", metavar="NAME_OR_PATH", help="as for fix; default swift")
    add("--strength", type=float, default=1.0, metavar="X", help="from 0 (no change) to 1.5; default 1")
    add("--overwrite", action="store_true", help="replace an earlier sheet, but never a photo that it shows")


def run(given: Namespace) -> int:
    from midtone.research.inspection.run import inspect

    names = inspect(
        given.photo,
        given.output,
        reference=given.reference,
        show=given.show,
        model=given.model,
        strength=given.strength,
        overwrite=given.overwrite,
    )
    say(f"Drew {', '.join(names)}: {given.output}")
    return 0
