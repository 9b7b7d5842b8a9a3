"""The report of `midtone fix --dry-run`."""

import json
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from midtone.cli.results import Report
from midtone.cli.terminal import printable
from midtone.photo.results import Status
from midtone.swift.controls import Controls

_CONTROLS = [field.name for field in fields(Controls)]
_HEADINGS = ["changes", *_CONTROLS, "black %", "white %"]
_WIDTHS = [*map(len, _HEADINGS[:-2]), 11, 11]


def _line(cells: Iterable[str], name: str) -> str:
    """The name comes last, so that a long one leaves the columns in line."""
    return "  ".join([*(cell.rjust(width) for cell, width in zip(cells, _WIDTHS, strict=True)), printable(name)])


def _cells(result: dict[str, Any]) -> list[str]:
    controls, clipping = result["controls"], result.get("clipping")
    return [
        {True: "yes", False: "no", None: "-"}[result.get("would_change")],
        *(f"{controls[name]:+z.2f}" if controls else "-" for name in _CONTROLS),
        *(
            f"{100 * clipping[f'source_{end}']:.1f} > {100 * clipping[end]:.1f}" if clipping else "-"
            for end in ("shadows", "highlights")
        ),
    ]


class ForecastReport(Report):
    """Prints a table on standard output, unless JSON is asked for."""

    phrases = Report.phrases | {Status.PLANNED: "to fix", Status.SKIPPED: "done already"}

    def __init__(self, as_json: bool) -> None:
        super().__init__([Status.PLANNED, Status.UNCHANGED], as_json=True)
        self._as_json = as_json

    def print_rows(self, totals: dict[str, Any], rows: Iterable[str]) -> None:
        if self._as_json:
            super().print_rows(totals, rows)
            return
        print(_line(_HEADINGS, "file"))
        for result in map(json.loads, rows):
            remark = f" ({result['status']})" * (result["status"] in (Status.SKIPPED, Status.FAILED))
            print(_line(_cells(result), result["source"] + remark))
