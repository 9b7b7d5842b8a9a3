"""The server's temporary files. They expire when left alone, and all go when it stops."""

import os
import re
import secrets
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from midtone import limits

_PREFIX = "midtone-serve-"


def plain_name(name: str | None) -> str:
    """An upload's name made safe as a file name: no folders, no control characters, and not too long.

    >>> plain_name("holiday/beach.jpg")
    'beach.jpg'
    """
    name = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", re.split(r"[/\\]", name or "")[-1])
    if os.name == "nt":
        name = re.sub(r'[:*?"<>|]|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', "_", name, flags=re.IGNORECASE)
    stem, extension = os.path.splitext(name if name.strip(". ") else "photo")
    return stem.encode()[:200].decode(errors="ignore") + extension[:8]


class Workspace:
    """A temporary folder with one sub-folder for each item or request. Only this account can list or read it."""

    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._last_used: dict[str, float] = {}
        self._busy = Counter[str]()

    def new(self) -> Path:
        """An empty folder, whose name nobody can guess."""
        (folder := self.root / secrets.token_hex(16)).mkdir(0o700)
        self.touch(folder)
        return folder

    def touch(self, folder: Path) -> None:
        """Restart the folder's time to expiry."""
        self._last_used[folder.name] = time.monotonic()

    @contextmanager
    def using(self, folder: Path) -> Iterator[None]:
        """Keep the folder's files during the block, even if it expires or is removed meanwhile."""
        self._busy[folder.name] += 1
        try:
            yield
        finally:
            self._busy -= Counter([folder.name])
            if folder.name in self._last_used:
                self.touch(folder)
            else:
                self.remove(folder)

    def remove(self, folder: Path) -> None:
        """Delete the folder and its files, as soon as no job is using them."""
        self._last_used.pop(folder.name, None)
        if folder.name not in self._busy:
            shutil.rmtree(folder, ignore_errors=True)

    def holds(self, folder: Path) -> bool:
        """Whether the folder has neither expired nor been removed."""
        return folder.name in self._last_used and folder.is_dir()

    def sweep(self) -> None:
        """Remove what has expired, and what a server that was killed left behind. A running one renews its folder."""
        for name, used in list(self._last_used.items()):
            if time.monotonic() - used > limits.KEPT_SECONDS and name not in self._busy:
                self.remove(self.root / name)
        self.root.mkdir(0o700, exist_ok=True)
        os.utime(self.root)
        for other in self.root.parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > 24 * limits.KEPT_SECONDS:  # a laptop may have slept
                    shutil.rmtree(other)

    def hide(self, message: str) -> str:
        """Remove the workspace's paths from a message, which leaves the files' names as the user gave them."""
        return re.sub(re.escape(str(self.root)) + r"[/\\][0-9a-f]+[/\\]([0-9a-z]+[/\\])?", "", message)

    def close(self) -> None:
        """Delete everything."""
        shutil.rmtree(self.root, ignore_errors=True)
