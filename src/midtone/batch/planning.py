"""Turns the paths of a batch into a stream of jobs, each of which any worker can do, or do again, by itself.

What must be known of all the sources together is kept in a temporary database, so memory does not grow with them.
"""

import os
import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from midtone.batch.naming import SUFFIX, Output, extension_of, stem
from midtone.batch.sources import Source, expand
from midtone.errors import SourceError
from midtone.media import storage
from midtone.media.catalogue import ANY_BY_EXTENSION, Format
from midtone.media.files import format_of
from midtone.media.sidecars import sidecar_names
from midtone.media.storage import Parts

if TYPE_CHECKING:
    from midtone.models.interface import Look
    from midtone.photo.options import Adjustments

EARLIER_RESULT, OTHER_FILE = "earlier result", "other file"
_LOOKAHEAD = 10_000  # files of a bucket that are listed before their turn, so that their neighbours are known
_SMALL = 1 << 20  # bytes
_PAGE = 100
_HEAD = 1 << 12  # bytes that tell a remote file's format
_EXTENSIONS = 8  # that the summary names

_TABLES = """
PRAGMA cache_size = -512;
CREATE TABLE sources (
    key BLOB PRIMARY KEY, argument INT, location BLOB, stem BLOB, file TEXT, destination BLOB, job BLOB, waiting INT
);
CREATE INDEX queue ON sources (argument, location) WHERE waiting;
CREATE INDEX stems ON sources (stem);
CREATE INDEX files ON sources (file);
CREATE INDEX destinations ON sources (destination);
CREATE TABLE claims (destination BLOB PRIMARY KEY, source BLOB) WITHOUT ROWID;
CREATE TABLE sidecars (key BLOB PRIMARY KEY, location BLOB, version TEXT) WITHOUT ROWID;
"""


@dataclass(frozen=True)
class Job:
    """One source, and what the rest of its batch means for it."""

    source: str
    destination: str | None = None
    subfolder: Parts = ()
    named: bool = False
    version: str = ""
    """The source's, as `storage.Info` has it."""
    error: str | None = None
    """Why it cannot be done."""
    sidecars: tuple[tuple[str, str], ...] = ()
    """The location and the version of each, the weaker first."""
    originals: tuple[str, ...] = ()
    """The sources whose result it would be, going by its name."""
    occupant: Source | None = None
    """The source that lies at its destination, or is a link to what does."""
    rival: str | None = None
    """The source that claimed its destination first."""
    small: bool = False
    """A photo on this machine that is too small to keep several cores busy, and whose result is yet to be made."""
    look: "Look | None" = None
    """In place of its own, for a photo of a sequence."""
    adjustments: "Adjustments | None" = None
    """In place of the batch's, for such a photo, whose automatic white balance is smoothed too."""


def _file_id(location: str) -> str | None:
    """Equal for all the names of one file, through links of either kind."""
    with suppress(OSError):
        if not storage.is_remote(location) and (status := os.stat(location)).st_ino:
            return f"{status.st_dev} {status.st_ino}"
    return None


def _format(source: Source, clips: bool) -> Format:
    """A remote file is believed if its extension is a picture's, until a worker has fetched it."""
    if storage.is_remote(source.location) and (named := ANY_BY_EXTENSION.get(extension_of(source.location).lower())):
        return named
    with storage.fetched(source.location, _HEAD) as path:
        return format_of(path, clips)


def named_sidecars(location: str) -> tuple[tuple[str, str], ...]:
    """The sidecars of a file whose folder is not listed, which might take far longer than the file does."""
    (folder, name), found = storage.split(location), []
    for start in dict.fromkeys([os.path.splitext(name)[0], name]):
        for sidecar in (storage.join(folder, start + extension) for extension in (".xmp", ".XMP")):
            with suppress(SourceError):
                if (there := storage.info(sidecar, folders=False)) and not there.is_folder:
                    found.append((sidecar, there.version))
                    break
    return tuple(found)


class Plan:
    """The jobs of a batch, in the order of its paths and then of their names. It can be gone through once.

    Every source is listed before the first job, so that no result can replace one or be taken for one. Only a run
    over remote sources that may replace nothing starts sooner. With a `tag` the jobs are a shoot's photos.
    """

    def __init__(self, paths: list[str], output: Output, recursive: bool, overwrite: bool, tag: str = "") -> None:
        self.passed_over, self.extensions = Counter[str](), Counter[str]()
        """How many of each kind were no sources, and the extensions of the other files."""
        self.photos = self.clips = self.failures = self.small = self._taken = 0
        self._output, self._tag, self._resolve = output, tag, lru_cache(256)(os.path.realpath)
        self._overwrite = overwrite
        self._index = sqlite3.connect("")  # on disk once it outgrows its cache, and deleted when it is closed
        self._index.executescript(_TABLES)
        self._unlisted = expand(paths, recursive, output.folder, self.passed_over)
        self.is_listed = False
        self._list(None if overwrite or not all(map(storage.is_remote, paths)) else _LOOKAHEAD)

    def __len__(self) -> int:
        return self.photos + self.clips + self.failures

    def close(self) -> None:
        """Delete the database."""
        self._index.close()

    def _key(self, location: str) -> bytes:
        return os.fsencode(storage.name_key(location, self._resolve))

    def _sibling(self, location: str, name: str) -> bytes:
        return self._key(storage.join(storage.split(location)[0], name))

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self._index.execute(query, values).fetchall()

    def _list(self, count: int | None) -> None:
        listed = 0
        for argument, source in islice(self._unlisted, count):
            listed += 1
            if source.sidecar:
                key = self._sibling(source.location, storage.split(source.location)[1].casefold())
                row = key, os.fsencode(source.location), source.version
                self._rows("INSERT OR IGNORE INTO sidecars VALUES (?, ?, ?)", *row)
            elif not self._rows("SELECT 1 FROM sources WHERE key = ?", self._key(source.location)):
                self._add(argument, source)
        self.is_listed = count is None or listed < count

    def _add(self, argument: int, source: Source) -> None:
        location, extension = source.location, extension_of(source.location).lower()
        job = Job(location, None, source.subfolder, source.named, source.version, source.error)
        try:
            format = None if source.error else _format(source, clips=not self._tag)
        except SourceError as error:
            expected = None if extension == ".ts" else ANY_BY_EXTENSION.get(extension)  # as often TypeScript
            if not (source.named or (expected and not (self._tag and expected.is_clip))):
                self.passed_over[OTHER_FILE] += 1
                known = extension in self.extensions or len(self.extensions) < _EXTENSIONS
                self.extensions[extension if known else "..."] += 1
                return
            job, format = replace(job, error=str(error)), None
        if format:
            job = replace(job, destination=self._output.destination(location, format, job.subfolder, self._tag)[0])
            job = replace(job, small=not format.is_clip and self._is_small(job))
        self.small += job.small
        self.failures += not format
        self.clips += bool(format and format.is_clip)
        self.photos += bool(format and not format.is_clip)
        names = os.fsencode(location), self._sibling(location, stem(storage.split(location)[1])), _file_id(location)
        row = self._key(location), argument, *names, job.destination and self._key(job.destination), pickle.dumps(job)
        self._rows("INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, 1)", *row)

    def _is_small(self, job: Job) -> bool:
        with suppress(OSError):
            return os.path.getsize(job.source) < _SMALL and (
                self._overwrite or not os.path.exists(job.destination or "")
            )
        return False

    def _originals(self, job: Job) -> tuple[str, ...]:
        key, name = self._key(job.source), stem(storage.split(job.source)[1])
        rows = self._rows("SELECT location FROM sources WHERE destination = ? AND key != ? LIMIT 4", key, key)
        for tag in {SUFFIX, self._tag} - {""}:
            if name.endswith(tag):
                sibling = self._sibling(job.source, name.removesuffix(tag))
                rows += self._rows("SELECT location FROM sources WHERE stem = ? LIMIT 4", sibling)
        return tuple(dict.fromkeys(os.fsdecode(location) for (location,) in rows))

    def _occupant(self, destination: str) -> Source | None:
        key = self._key(destination)
        query = "SELECT job FROM sources WHERE key = ?1 OR file = ?2 ORDER BY key = ?1 LIMIT 1"  # a link comes first
        jobs = [pickle.loads(job) for (job,) in self._rows(query, key, _file_id(destination))]
        return Source(jobs[0].source, named=jobs[0].named) if jobs else None

    def _sidecars(self, job: Job) -> tuple[tuple[str, str], ...]:
        if job.named:
            return named_sidecars(job.source)
        keys = [self._sibling(job.source, name) for name in sidecar_names(storage.split(job.source)[1])]
        rows = [row for key in keys for row in self._rows("SELECT location, version FROM sidecars WHERE key = ?", key)]
        return tuple((os.fsdecode(location), version) for location, version in rows)

    def candidates(self) -> Iterator[Job]:
        """The jobs, before they have claimed their destinations."""
        query = "SELECT key, job FROM sources WHERE waiting ORDER BY argument, location LIMIT ?"
        while True:
            while not self.is_listed and len(self) - self._taken < _LOOKAHEAD:
                self._list(_PAGE)
            if not (page := self._rows(query, _PAGE)):
                return
            for key, stored in page:
                self._rows("UPDATE sources SET waiting = 0 WHERE key = ?", key)
                self._taken += 1
                if (job := pickle.loads(stored)).destination:
                    related = self._sidecars(job), self._originals(job), self._occupant(job.destination)
                    job = replace(job, sidecars=related[0], originals=related[1], occupant=related[2])
                yield job

    def claim(self, job: Job) -> Job:
        """Of several sources with one destination, the first gets it. A source has no claim to its own place."""
        if not job.destination or (key := self._key(job.destination)) == self._key(job.source):
            return job
        if owners := self._rows("SELECT source FROM claims WHERE destination = ?", key):
            return replace(job, rival=os.fsdecode(owners[0][0]))
        self._rows("INSERT INTO claims VALUES (?, ?)", key, os.fsencode(job.source))
        return job

    def __iter__(self) -> Iterator[Job]:
        return map(self.claim, self.candidates())
