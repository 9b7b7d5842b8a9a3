"""Lists the pictures and sub-folders of a folder, in the order in which people count."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from midtone.errors import SourceError
from midtone.media.catalogue import BY_EXTENSION
from midtone.media.ordering import natural_order

_SYSTEM_FOLDERS = (".", "@", "$", "__")  # such as @eaDir, $RECYCLE.BIN and __MACOSX
_NAMED = 10


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(sorted(folder.iterdir()), key=natural_order)
    except OSError as error:
        raise SourceError(f"{folder}: {error.strerror}") from error


def pictures(folder: Path) -> list[Path]:
    paths = (path for path in _entries(folder) if path.suffix.lower() in BY_EXTENSION)
    return [path for path in paths if not path.name.startswith(".") and not path.is_dir()]


def subfolders(folder: Path) -> list[Path]:
    """Links are followed, unless they lead back to a folder on the way here."""
    found = [path for path in _entries(folder) if not path.name.startswith(_SYSTEM_FOLDERS) and path.is_dir()]
    links = [path for path in found if path.is_symlink()]
    above = {path.resolve() for path in (folder, *folder.absolute().parents)} if links else set()
    return [path for path in found if path not in links or path.resolve() not in above]


def pictures_below(folder: Path) -> Iterator[Path]:
    yield from pictures(folder)
    for each in subfolders(folder):
        yield from pictures_below(each)


def named(items: Sequence[object]) -> str:
    """The first few, and how many more there are, for a message of one line."""
    rest = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(map(str, items[:_NAMED])) + rest
