"""Files in a folder or under an fsspec address such as s3://, listed one by one and copied whole or not at all."""

import os
import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from midtone import extras
from midtone.errors import DestinationError, DestinationExistsError, SourceError, UsageError
from midtone.media.storage import is_remote

_WHOLE = {"s3", "gs", "gcs", "abfs", "az"}  # an object appears in these only once its upload is complete


def _remote(location: str) -> tuple[Any, str]:
    extras.require("remote", location)
    import fsspec

    protocol, _, path = location.partition("://")
    try:
        # A cached listing would hide what other workers have written since.
        system = fsspec.core.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise UsageError(f"{protocol}:// cannot be opened: {error}") from error
    return system[0], path if protocol == "s3" else system[1]  # fsspec would cut a key at ? or #


@contextmanager
def _reaching(kind: type[Exception], what: str) -> Iterator[None]:
    try:
        yield
    except (UsageError, DestinationExistsError, ImportError):
        raise
    except Exception as error:  # each store's client has errors of its own
        detail = (
            "there is no such file or bucket" if isinstance(error, FileNotFoundError) else " ".join(str(error).split())
        )
        raise kind(f"{what}: {detail[:160] or type(error).__name__}") from error


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if is_remote(folder) else os.path.join(folder, name)


def is_file(location: str) -> bool:
    if not is_remote(location):
        return os.path.isfile(location)
    system, path = _remote(location)
    with _reaching(SourceError, f"cannot reach {location}"):
        return bool(system.isfile(path))


def _objects(system: Any, path: str, prefix: str, recursive: bool) -> Iterator[str]:
    """A page of a bucket at a time; fsspec's own listing would hold every name."""
    bucket, _, folder = path.rstrip("/").partition("/")
    folder += "/" * bool(folder)
    query = {"Bucket": bucket, "Prefix": folder + prefix} | ({} if recursive else {"Delimiter": "/"})
    while True:
        page = system.call_s3("list_objects_v2", **query)
        yield from (each["Key"][len(folder) :] for each in page.get("Contents", ()) if not each["Key"].endswith("/"))
        if not page.get("IsTruncated"):
            return
        query["ContinuationToken"] = page["NextContinuationToken"]


def _entries(folder: str, recursive: bool) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                yield entry.name
            elif recursive and not entry.is_symlink():
                yield from (f"{entry.name}/{name}" for name in _entries(entry.path, recursive))


def listing(folder: str, recursive: bool, prefix: str = "") -> Iterator[str]:
    """The files below a folder, by their paths from it with forward slashes."""
    with _reaching(SourceError, f"cannot list {folder}"):
        if not is_remote(folder):
            yield from _entries(folder, recursive)
            return
        system, path = _remote(folder)
        if folder.startswith("s3://"):
            yield from _objects(system, path, prefix, recursive)
            return
        for root, _, names in system.walk(path, maxdepth=None if recursive else 1, on_error="raise"):
            yield from (
                posixpath.relpath(posixpath.join(root, name), path) for name in names if name.startswith(prefix)
            )


@contextmanager
def fetched(location: str) -> Iterator[Path]:
    """The file itself, or a temporary copy of a remote one."""
    if not is_remote(location):
        yield Path(location)
        return
    system, path = _remote(location)
    with tempfile.TemporaryDirectory(prefix="midtone-") as folder:
        copy = Path(folder, "source" + posixpath.splitext(path)[1][:8])
        with _reaching(SourceError, "it cannot be fetched"):
            system.get_file(path, str(copy))
        yield copy


@contextmanager
def delivered(location: str, overwrite: bool) -> Iterator[Path]:
    """Where to write a file so that it ends up at `location`, if the block succeeds."""
    if not is_remote(location):
        yield Path(location)
        return
    system, path = _remote(location)
    with tempfile.TemporaryDirectory(prefix="midtone-") as folder:
        yield (draft := Path(folder, "result"))
        with _reaching(DestinationError, f"cannot write {location}"):
            try:
                if location.partition("://")[0] in _WHOLE:
                    system.put_file(str(draft), path, mode="overwrite" if overwrite else "create")
                    return
                system.makedirs(parent := posixpath.dirname(path), exist_ok=True)
                system.put_file(str(draft), hidden := f"{parent}/.midtone-{os.urandom(6).hex()}.part")
                if not overwrite and system.exists(path):
                    system.rm_file(hidden)
                    raise FileExistsError
                system.mv(hidden, path)
            except FileExistsError as error:
                raise DestinationExistsError(f"{location} exists already; --overwrite replaces it") from error
