"""The options that adjust a correction."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields

from midtone.photo.options import SLIDERS, Adjustments


def describe_adjustments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--strength", type=float, default=1.0, metavar="X", help="from 0 (no change) to 1.5; default 1")
    add("--exposure", type=float, default=0.0, metavar="STOPS", help="on top of the automatic result")
    for name, meaning in SLIDERS.items():
        add(f"--{name}", type=float, default=0.0, metavar="X", help=f"from -1 to 1: {meaning}")
    add("--white-balance", choices=("keep", "auto"), default="keep", help="auto makes the light neutral; default keep")
    add(
        "--denoise",
        type=float,
        default=1.0,
        metavar="X",
        help="0 is off; 1, the default, removes the noise that was exposed; 2 all",
    )


def adjustments_of(given: Namespace) -> Adjustments:
    return Adjustments(**{field.name: getattr(given, field.name) for field in fields(Adjustments)})
