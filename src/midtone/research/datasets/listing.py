"""Lists the pictures and sub-folders of a folder in natural order, with 2 before 10."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from midtone.errors import SourceError
from midtone.media.catalogue import BY_EXTENSION
from midtone.media.ordering import natural_order

_SYSTEM_FOLDERS = (".", "@", "$", "__")  # such as @eaDir, $RECYCLE.BIN and __MACOSX
_MAX_LISTED = 10


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(sorted(folder.iterdir()), key=natural_order)
    except OSError as error:
        raise SourceError(f"{folder}: {error.strerror}") from error


def pictures(folder: Path) -> list[Path]:
    """The picture files directly in `folder`, without hidden ones."""
    paths = (path for path in _entries(folder) if path.suffix.lower() in BY_EXTENSION)
    return [path for path in paths if not path.name.startswith(".") and not path.is_dir()]


def subfolders(folder: Path) -> list[Path]:
    """Links are followed, unless they lead back to a folder on the way here."""
    found = [path for path in _entries(folder) if not path.name.startswith(_SYSTEM_FOLDERS) and path.is_dir()]
    links = [path for path in found if path.is_symlink()]
    above = {path.resolve() for path in (folder, *folder.absolute().parents)} if links else set()
    return [path for path in found if path not in links or path.resolve() not in above]


def pictures_below(folder: Path) -> Iterator[Path]:
    """The picture files in `folder` and in all its sub-folders."""
    yield from pictures(folder)
    for each in subfolders(folder):
        yield from pictures_below(each)


def abbreviated(items: Sequence[object]) -> str:
    """The first few items, and how many more there are, for a message of one line.

    >>> abbreviated(range(12))
    '0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more'
    """
    rest = f" and {len(items) - _MAX_LISTED:,} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(map(str, items[:_MAX_LISTED])) + rest
