"""Sorts file names as people count, with 2 before 10."""

import re
from pathlib import Path


def natural_order(path: Path) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", path.name.lower()))]
