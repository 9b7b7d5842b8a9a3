"""Sorts file names as people count, with 2 before 10."""

import re
from pathlib import Path


def natural_order(path: Path) -> list[str | int]:
    """A sort key for a file's name that compares runs of digits as numbers, and ignores letter case."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", path.name.lower()))]
