"""Lists, reads and writes files, on disk or at an fsspec address such as s3://.

A result appears whole or not at all, and replaces nothing without leave. A `location` is a path or an address, as text.
"""

import os
import posixpath
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from midtone import extras
from midtone.errors import DestinationError, DestinationExistsError, MidtoneError, SourceError, UsageError

_ATOMIC = {"s3", "gs", "gcs", "abfs", "az"}  # an object appears in these only once its upload is complete
_LABEL = "midtone"
_SPELLINGS = {"s3a": "s3", "gcs": "gs", "az": "abfs"}
_MEDIA_TYPES = {
    extension: media_type
    for media_type, extensions in {
        "image/avif": "avif avifs",
        "image/bmp": "bmp dib",
        "image/gif": "gif",
        "image/heic": "heic hif",
        "image/heif": "heif",
        "image/jpeg": "jpg jpeg jpe jfif mpo",
        "image/jxl": "jxl",
        "image/png": "png apng",
        "image/tiff": "tif tiff",
        "image/webp": "webp",
        "video/mp4": "mp4 m4v 3gp 3g2",
        "video/quicktime": "mov qt",
        "video/webm": "webm",
        "video/x-matroska": "mkv",
        "video/x-msvideo": "avi",
    }.items()
    for extension in extensions.split()
}

Parts = tuple[str, ...]
"""A path below a folder, name by name."""


class Entry(NamedTuple):
    """What a listing found."""

    parts: Parts
    version: str = ""
    """Of a remote file, where the listing tells it: see `Info`."""
    error: str | None = None
    """Why this folder could not be listed."""


class Info(NamedTuple):
    """What is known of a location without reading it."""

    is_folder: bool
    version: str = ""
    """Changes whenever the file does. Empty where a store has no such thing."""
    label: str | None = None
    """What `deliver` was asked to keep with it."""


def is_remote(location: str) -> bool:
    """Whether it is an address, and not a path."""
    return bool(re.match(r"[a-z][a-z0-9+.-]+://", location))


def normal(location: str) -> str:
    """One spelling of a location: `file://` is a path, and no folder ends in a slash."""
    if not is_remote(location := re.sub(r"^(file|local)://", "", location)):
        return str(Path(location))
    protocol, _, path = location.partition("://")
    return f"{_SPELLINGS.get(protocol, protocol)}://{path.rstrip('/')}"


def join(folder: str, *names: str) -> str:
    """The location of something below a folder."""
    if is_remote(folder):
        return "/".join([folder, *names])
    return os.path.join(*names) if folder == os.curdir and names else os.path.join(folder, *names)


def split(location: str) -> tuple[str, str]:
    """The folder and the name. The root of a drive keeps its separator."""
    folder, name = location.rpartition("/")[::2] if is_remote(location) else os.path.split(location)
    return folder or os.curdir, name


def name_key(location: str, resolve: Callable[[str], str] = os.path.realpath) -> str:
    """Equal for two spellings of one name. The disks of macOS and Windows ignore letter case."""
    if is_remote(location):
        return location
    folder, name = split(location)
    key = os.path.join(resolve(folder), name)
    return key.casefold() if sys.platform in ("darwin", "win32") else key


def media_type(name: str) -> str:
    """The Content-Type of a picture or a clip. Python's own table differs from system to system."""
    return _MEDIA_TYPES.get(name.rpartition(".")[2].lower(), "application/octet-stream")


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
    except (MidtoneError, ImportError):
        raise
    except Exception as error:  # each store's client has errors of its own
        missing = isinstance(error, FileNotFoundError)
        detail = "there is no such file or bucket" if missing else " ".join(str(error).split())
        raise kind(f"{what}: {detail[:160] or type(error).__name__}") from error


def _local_info(path: str) -> Info | None:
    try:
        status = os.stat(path)
    except OSError:
        return Info(False) if os.path.lexists(path) else None
    label = None
    with suppress(OSError, AttributeError):  # Python reaches extended attributes on Linux alone
        stamp, _, text = os.getxattr(path, f"user.{_LABEL}").decode(errors="replace").rpartition(" ")
        label = text if stamp == f"{status.st_size} {status.st_mtime_ns}" else None  # an attribute outlives an edit
    version = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Info(stat.S_ISDIR(status.st_mode), version, label)


def _has_keys_below(system: Any, bucket: str, key: str) -> bool:
    with suppress(FileNotFoundError):
        return bool(system.call_s3("list_objects_v2", Bucket=bucket, Prefix=f"{key}/", MaxKeys=1).get("Contents"))
    return False


def info(location: str, folders: bool = True) -> Info | None:
    """None if nothing is there; a store that refuses to say raises. Without `folders`, S3 is asked only for a file."""
    if not is_remote(location):
        return _local_info(location)
    system, path = _remote(location)
    with _reaching(SourceError, "it cannot be reached"):
        if not location.startswith("s3://"):
            with suppress(FileNotFoundError):
                return Info(system.info(path)["type"] == "directory")
            return None
        bucket, _, key = path.partition("/")
        if not key:
            return Info(True)
        try:
            head = system.call_s3("head_object", Bucket=bucket, Key=key)
        except (FileNotFoundError, PermissionError) as error:  # a policy for `photos/*` refuses `photos` itself
            if folders and _has_keys_below(system, bucket, key):
                return Info(True)
            if isinstance(error, PermissionError):
                raise
            return None
        labels = {name.lower(): value for name, value in head.get("Metadata", {}).items()}
        return Info(False, head.get("ETag", ""), labels.get(_LABEL))


Enter = Callable[[Parts, bool], bool]
"""Decides whether a listing goes into a folder. It is also told whether that is a link."""


def _on_disk(root: str, enter: Enter, parts: Parts = ()) -> Iterator[Entry]:
    try:
        with os.scandir(os.path.join(root, *parts)) as entries:
            for entry in entries:
                if not os.path.isdir(entry) if entry.is_symlink() else not entry.is_dir():
                    yield Entry((*parts, entry.name))
                elif enter((*parts, entry.name), entry.is_symlink()):
                    yield from _on_disk(root, enter, (*parts, entry.name))
    except OSError as error:
        yield Entry(parts, error=error.strerror)


def _in_bucket(system: Any, path: str, enter: Enter, deep: bool) -> Iterator[Entry]:
    """A page of a bucket at a time; fsspec's own listing would hold every name."""
    bucket, _, folder = path.partition("/")
    folder += "/" * bool(folder)
    query = {"Bucket": bucket, "Prefix": folder} | ({} if deep else {"Delimiter": "/"})
    entered: dict[Parts, bool] = {}  # the last key's folders; keys come in order, so each is asked about once
    while True:
        page = system.call_s3("list_objects_v2", **query)
        for each in page.get("Contents", ()):
            parts, before, entered = tuple(each["Key"][len(folder) :].split("/")), entered, {}
            for above in (parts[:depth] for depth in range(1, len(parts))):
                entered[above] = before[above] if above in before else enter(above, False)
                if not entered[above]:
                    break
            if parts[-1] and all(entered.values()):
                yield Entry(parts, each.get("ETag", ""))
        if not page.get("IsTruncated"):
            return
        query["ContinuationToken"] = page["NextContinuationToken"]


def _in_store(system: Any, root: str, enter: Enter, parts: Parts = ()) -> Iterator[Entry]:
    for each in system.ls(here := "/".join([root, *parts]), detail=True):
        if (path := each["name"].rstrip("/")) == here:
            continue
        if each["type"] != "directory":
            yield Entry((*parts, posixpath.basename(path)))
        elif enter(below := (*parts, posixpath.basename(path)), False):
            yield from _in_store(system, root, enter, below)


def listing(folder: str, enter: Enter, deep: bool) -> Iterator[Entry]:
    """The files below a folder, one by one and in no set order. Without `deep`, `enter` must refuse every folder."""
    if not is_remote(folder):
        yield from _on_disk(folder, enter)
        return
    system, path = _remote(folder)
    try:
        with _reaching(SourceError, f"cannot list {folder}"):
            in_s3 = folder.startswith("s3://")
            yield from _in_bucket(system, path, enter, deep) if in_s3 else _in_store(system, path, enter)
    except SourceError as error:
        yield Entry((), error=str(error))


@contextmanager
def scratch(name: str) -> Iterator[Path]:
    """A temporary path with the extension of `name`."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="midtone-") as folder:
        yield Path(folder, "file" + re.sub(r"[^.\w]", "", posixpath.splitext(name)[1][:8]))


@contextmanager
def fetched(location: str, first: int | None = None) -> Iterator[Path]:
    """The file itself, or a temporary copy of a remote one, or of only its `first` bytes."""
    if not is_remote(location):
        yield Path(location)
        return
    system, path = _remote(location)
    with scratch(path) as copy:
        with _reaching(SourceError, "it cannot be fetched"):
            copy.write_bytes(system.cat_file(path, start=0, end=first)) if first else system.get_file(path, str(copy))
        yield copy


def _upload(draft: Path, location: str, overwrite: bool, label: str | None) -> None:
    (system, path), protocol = _remote(location), location.partition("://")[0]
    if protocol in _ATOMIC:
        headers = {"ContentType": media_type(path), "Metadata": {_LABEL: label} if label else {}}
        mode = "overwrite" if overwrite else "create"
        system.put_file(str(draft), path, mode=mode, **(headers if protocol == "s3" else {}))
        return
    system.makedirs(parent := posixpath.dirname(path), exist_ok=True)
    hidden = f"{parent}/.midtone-{os.urandom(6).hex()}.part"
    try:
        system.put_file(str(draft), hidden)
        if not overwrite and system.exists(path):
            raise FileExistsError
        system.mv(hidden, path)
    except BaseException:
        with suppress(Exception):
            system.rm_file(hidden)
        raise


@contextmanager
def deliver(
    location: str, overwrite: bool, like: os.stat_result | None, label: str | None = None
) -> Iterator[BinaryIO]:
    """`commit` for any location. The `label` is kept beside the content, in S3 and on disks that allow it."""
    if not is_remote(location):
        with commit(Path(location), overwrite, like) as file:
            yield file
            with suppress(OSError, AttributeError):
                if label and like:
                    stamp = f"{file.seek(0, os.SEEK_END)} {like.st_mtime_ns}"
                    os.setxattr(file.fileno(), f"user.{_LABEL}", f"{stamp} {label}".encode())
        return
    with scratch(location) as draft:
        with draft.open("x+b") as file:
            yield file
        with _reaching(DestinationError, f"cannot write {location}"):
            try:
                _upload(draft, location, overwrite, label)
            except FileExistsError as error:
                raise DestinationExistsError(f"{location} exists already; --overwrite replaces it") from error


@contextmanager
def open_source(path: Path) -> Iterator[BinaryIO]:
    """Open an ordinary file that is not empty, or raise a `SourceError`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise SourceError("it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not an ordinary file")
        if not status.st_size:
            raise SourceError("the file is empty")
        file = path.open("rb")
    except OSError as error:
        raise SourceError(error.strerror) from error
    with file:
        yield file


def same_file(first: Path, second: Path) -> bool:
    """Also through links, and in another letter case where the disk ignores it."""
    return os.path.exists(first) and os.path.exists(second) and first.samefile(second)


def check_free(destination: Path, overwrite: bool) -> None:
    """Raise if writing `destination` would replace something without leave."""
    if not overwrite and os.path.lexists(destination):
        raise DestinationExistsError(f"{destination} exists already; --overwrite replaces it")


@contextmanager
def _draft_in(folder: Path, destination: Path) -> Iterator[Path]:
    """A hidden name in `folder`, which is removed again unless it was renamed."""
    draft = folder / f".midtone-{os.urandom(6).hex()}.part"
    try:
        if folder.is_file():
            raise DestinationError(f"cannot write {destination}: {folder} is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        yield draft
    except OSError as error:
        raise DestinationError(f"cannot write {destination}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def _publish(draft: Path, destination: Path, overwrite: bool) -> None:
    if not overwrite:
        # A link fails if the name was taken meanwhile, which a rename does not. Memory cards have no links.
        with suppress(OSError):
            return os.link(draft, destination)
        check_free(destination, overwrite)
    os.replace(draft, destination)


@contextmanager
def commit(destination: Path, overwrite: bool = False, like: os.stat_result | None = None) -> Iterator[BinaryIO]:
    """Yield a file that becomes `destination` if the block succeeds, with the time and privacy of `like`."""
    check_free(destination, overwrite)
    mode = like.st_mode & 0o066 | 0o600 if like else 0o666
    with _draft_in(destination.parent, destination) as draft:
        with open(draft, "x+b", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if like:
            with suppress(PermissionError):  # some network shares refuse to set times
                os.utime(draft, ns=(like.st_atime_ns, like.st_mtime_ns))
        _publish(draft, destination, overwrite)


@contextmanager
def commit_folder(destination: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder whose files move into `destination` if the block succeeds. Other files there stay."""
    with _draft_in(destination if destination.exists() else destination.parent, destination) as draft:
        draft.mkdir()
        yield draft
        if not destination.exists():
            draft.rename(destination)
            return
        names = os.listdir(draft)
        for name in names:
            check_free(destination / name, overwrite)
        for name in names:
            _publish(draft / name, destination / name, overwrite)
