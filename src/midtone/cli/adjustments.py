"""The options that adjust a correction."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from midtone.photo.options import Adjustments


def describe_adjustments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--strength", type=float, default=1.0, metavar="X", help="from 0 (no change) to 1.5; default 1")
    add("--exposure", type=float, default=0.0, metavar="STOPS", help="on top of the automatic result")
    add("--denoise", type=float, default=1.0, metavar="X", help="from 0 (off, and quickest) to 1; default 1")


def adjustments_of(given: Namespace) -> "Adjustments":
    from midtone.photo.options import Adjustments

    return Adjustments(**{field.name: getattr(given, field.name) for field in fields(Adjustments)})
