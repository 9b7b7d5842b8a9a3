"""Messages and progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def printable(line: str) -> str:
    """Control characters, which a file's name may hold, are shown and not obeyed."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield the function that advances a bar, which is drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True) as progress:
        task = progress.add_task(label, total=total)
        yield lambda amount: progress.advance(task, amount)
