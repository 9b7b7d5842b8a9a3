"""Fetches the files that a metric's authors publish, once, and keeps them in the user's cache."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from midtone.errors import SourceError
from midtone.media.storage import commit

Announce = Callable[[str], None]
"""Is given one line that says what is about to be downloaded."""

_TIMEOUT = 30  # seconds of silence


def cache_folder() -> Path:
    """`MIDTONE_CACHE`, or else `midtone` in the user's cache."""
    if chosen := os.environ.get("MIDTONE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "midtone"


@dataclass(frozen=True)
class RemoteFile:
    """A published file with a known checksum. `what` describes it in messages."""

    what: str
    name: str
    """In the cache."""
    url: str
    sha256: str
    """Or as much of its start as the authors state."""
    max_bytes: int
    option: str
    """The option that takes a path instead."""

    def _matches(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest().startswith(self.sha256)

    def fetch(self, announce: Announce) -> Path:
        """The path of the cached copy, which is downloaded first if it is missing or damaged."""
        path = cache_folder() / self.name
        if path.is_file() and self._matches(path.read_bytes()):
            return path
        announce(f"Fetching {self.what} from {self.url}")
        failure = f"cannot fetch {self.what} from {self.url} ({{}}); {self.option} takes a copy on disk"
        try:
            with urlopen(self.url, timeout=_TIMEOUT) as response:
                data = response.read(self.max_bytes)
        except (OSError, HTTPException) as error:
            raise SourceError(failure.format(getattr(error, "reason", error))) from error
        if not self._matches(data):
            raise SourceError(failure.format("its checksum is wrong"))
        with commit(path, overwrite=True) as file:
            file.write(data)
        return path
