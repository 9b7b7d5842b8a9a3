"""Messages and progress bars, on standard error."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def printable(line: str) -> str:
    """Control characters, which a file's name may hold, are shown and not obeyed."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)


def say(line: str) -> None:
    """Print a line, unless the terminal has been closed."""
    with suppress(OSError):
        print(printable(line), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    """A count with its noun, which takes an s in the plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress_bar(
    label: str, total: float | None, remark: Callable[[], str] = lambda: ""
) -> Iterator[Callable[[float], None]]:
    """Yield the function that advances a bar, which is drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    texts = [TextColumn(text, markup=False) for text in (label, "{task.description}")]
    columns = texts[0], BarColumn(), MofNCompleteColumn(), texts[1], TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True) as progress:
        task = progress.add_task("", total=total)

        def advance(amount: float) -> None:
            progress.update(task, description=remark())
            progress.advance(task, amount)

        yield advance


class FrameRate:
    """Counts frames, and tells how many came in each of the last few seconds."""

    def __init__(self, unit: str = "frames") -> None:
        self._unit = unit
        self._times: deque[float] = deque(maxlen=120)

    def count(self) -> None:
        self._times.append(time.monotonic())

    def __call__(self) -> str:
        times = self._times
        seconds = times[-1] - times[0] if times and time.monotonic() - times[-1] < 5 else 0
        return f"{(len(times) - 1) / seconds:.1f} {self._unit}/s" if seconds else ""
