"""Carries the boxes that FFmpeg does not write from one MP4 or MOV file to another.

FFmpeg is made to leave room in the result's index, the `moov` box, which is then rebuilt at the same length. No sample
moves, so no offset needs to change.
"""

import mmap
import os
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

from midtone import limits
from midtone.media.formats.boxes import box, boxes, spans

Box = tuple[bytes, bytes]
"""A name and a content."""

_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")  # the `uuid` of XMP, part 3, section 1.2.7
_SPHERICAL = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")  # of Google's Spherical Video, version 1
_CREDENTIALS = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")  # of C2PA, whose signature covers the old pixels
_METADATA = (b"udta", b"meta", b"uuid")
_DISPLAY = (b"st3d", b"sv3d", b"mdcv", b"amve", b"hfov")  # stereo, 360, the mastering display, its room, field of view
_MEDIA_HEADERS = (b"gmhd", b"nmhd")
_TABLES = (b"mdia", b"minf", b"stbl")
_VIDEO_FIELDS = 78  # bytes of a video's sample entry that come before its boxes


def _find(content: bytes, *path: bytes) -> bytes:
    for name in path:
        content = next((inner for found, inner in boxes(content) if found == name), b"")
    return content


def _joined(parts: Iterable[Box]) -> bytes:
    return b"".join(box(*part) for part in parts)


def _edited(content: bytes, path: Sequence[bytes], edit: Callable[[bytes], bytes]) -> bytes:
    """The content, with that of the box at `path` passed through `edit`."""
    if not path:
        return edit(content)
    return _joined(
        (name, _edited(inner, path[1:], edit) if name == path[0] else inner) for name, inner in boxes(content)
    )


def _only(content: bytes, names: Sequence[bytes]) -> list[Box]:
    return [part for part in boxes(content) if part[0] in names]


def _without(content: bytes, names: Sequence[bytes]) -> bytes:
    return _joined(part for part in boxes(content) if part[0] not in names)


def _is_xmp(name: bytes, content: bytes) -> bool:
    return name == b"XMP_" or (name == b"uuid" and content.startswith(_XMP))


@dataclass(frozen=True)
class Track:
    """The content of a `trak` box."""

    content: bytes

    @property
    def id(self) -> int:
        """The number by which FFmpeg and other tracks know it."""
        header = _find(self.content, b"tkhd")
        return int.from_bytes(header[20:24] if header[:1] == b"\1" else header[12:16])

    @property
    def descriptions(self) -> bytes:
        """The content of its `stsd` box."""
        return _find(self.content, *_TABLES, b"stsd")

    @property
    def is_timed_metadata(self) -> bool:
        """Such as a log of motion or position. Timecodes, chapters and GoPro's index of the old frames are not."""
        handler, entries = (
            _find(self.content, b"mdia", b"hdlr")[8:12],
            [name for name, _ in boxes(self.descriptions, 8)],
        )
        return handler in (b"meta", b"camm", b"data") and len(entries) == 1 and entries != [b"fdsc"]

    @property
    def video_boxes(self) -> list[Box]:
        """Those in a video's first sample entry."""
        return list(boxes(next(boxes(self.descriptions, 8), (b"", b""))[1], _VIDEO_FIELDS))


@dataclass(frozen=True)
class Boxes:
    """The index of a source, and the metadata that lies outside it. Both are empty for other containers."""

    index: bytes = b""
    outside: list[Box] = field(default_factory=list)

    @classmethod
    def read(cls, file: BinaryIO) -> "Boxes":
        """Read them without moving the file's position."""
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found = [
                (name, data[start:stop])
                for name, _, start, stop in spans(data)  # type: ignore[arg-type]
                if name == b"moov" or (name in _METADATA and stop - start <= limits.MAX_METADATA_BYTES)
            ]
        return cls(dict(found).get(b"moov", b""), [part for part in found if part[0] != b"moov"])

    def track(self, id: int) -> Track:
        """An empty track if there is none of this number."""
        tracks = (Track(content) for _, content in _only(self.index, [b"trak"]))
        return next((each for each in tracks if each.id == id), Track(b""))

    @property
    def xmp(self) -> bytes | None:
        """The clip's XMP packet."""
        parts = [*self.outside, *boxes(_find(self.index, b"udta"))]
        return next((content.removeprefix(_XMP) for name, content in parts if _is_xmp(name, content)), None)

    @property
    def signed(self) -> bool:
        """Whether it has Content Credentials."""
        return any(content.startswith(_CREDENTIALS) for _, content in self.outside)


class Transplant:
    """What is to go from a source into its result. Tracks are added in the order in which FFmpeg writes them."""

    def __init__(self, source: Boxes, xmp: bytes | None, quicktime: bool, strip: bool) -> None:
        self.source, self.strip = source, strip
        self._tracks: list[Callable[[bytes], bytes]] = []
        self._same_ids = True
        # An `iloc` box points into the source's own bytes.
        outside = [part for part in source.outside if not (part[1].startswith(_CREDENTIALS) or b"iloc" in part[1])]
        self._outside = [] if strip else [part for part in outside if not _is_xmp(*part)]
        self._inside = [] if strip else _only(source.index, _METADATA[1:])
        user_data = [] if strip else [part for part in boxes(_find(source.index, b"udta")) if not _is_xmp(*part)]
        if xmp and quicktime and source.index:
            user_data.append((b"XMP_", xmp))
        elif xmp:
            self._outside.append((b"uuid", _XMP + xmp))
        self._inside += [(b"udta", _joined(user_data))] * bool(user_data)
        self.room = len(_joined(self._inside)) + 16
        """The bytes by which the index may grow."""

    def _add(self, track: Track, more: Sequence[Box], edit: Callable[[bytes], bytes]) -> None:
        kept = [part for part in _only(track.content, _METADATA) if not self.strip or part[1].startswith(_SPHERICAL)]
        self._same_ids = self._same_ids and track.id == len(self._tracks) + 1
        self.room += len(_joined([*kept, *more]))
        self._tracks.append(lambda content: _without(edit(content), _METADATA) + _joined(kept))

    def add_video(self, id: int, light_levels: tuple[int, int] | None) -> None:
        """The track that is encoded anew keeps what tells a player how to show it."""
        track = self.source.track(id)
        shown = [part for part in track.video_boxes if part[0] in _DISPLAY]
        shown += [(b"clli", struct.pack(">HH", *light_levels))] if light_levels else []

        def describe(descriptions: bytes) -> bytes:
            name, entry = next(boxes(descriptions, 8))
            own = _without(entry[_VIDEO_FIELDS:], [each for each, _ in shown])
            return descriptions[:8] + box(name, entry[:_VIDEO_FIELDS] + own + _joined(shown))

        self._add(track, shown, partial(_edited, path=(*_TABLES, b"stsd"), edit=describe))

    def add_copy(self, id: int) -> None:
        """A copied track keeps its tags. Timed metadata and spatial sound also keep their own descriptions."""
        track = self.source.track(id)
        parts: dict[tuple[bytes, ...], bytes] = {}
        if track.is_timed_metadata or b"SA3D" in track.descriptions:
            parts = {path: _find(track.content, *path) for path in ((*_TABLES, b"stsd"), (b"mdia", b"hdlr"))}
        headers = _only(_find(track.content, *_TABLES[:2]), _MEDIA_HEADERS) if track.is_timed_metadata else []
        references = _only(track.content, [b"tref"]) if track.is_timed_metadata else []

        def edit(content: bytes) -> bytes:
            for path, theirs in parts.items():
                content = _edited(content, path, lambda _: theirs)  # noqa: B023 (it is called at once)
            if headers:
                content = _edited(content, _TABLES[:2], lambda own: _joined(headers) + _without(own, _MEDIA_HEADERS))
            return content + _joined(references) * self._same_ids

        self._add(track, [*headers, *references, *((path[-1], part) for path, part in parts.items())], edit)

    def write(self, result: BinaryIO) -> None:
        """Finish a file that FFmpeg has closed, with `room` bytes of padding among its tags."""
        if self.source.index:
            with mmap.mmap(result.fileno(), 0, access=mmap.ACCESS_READ) as data:
                at, start, stop = next(span[1:] for span in spans(data) if span[0] == b"moov")  # type: ignore[arg-type]
                parts = list(boxes(_without(data[start:stop], _METADATA)))
            edits = iter(self._tracks)  # the tracks of the timecode and of the chapters come last, and stay as they are
            parts = [(name, next(edits, bytes)(content) if name == b"trak" else content) for name, content in parts]
            index = box(b"moov", _joined(parts + self._inside))
            result.seek(at)
            result.write(index + box(b"free", bytes(stop - at - len(index) - 8)))
        result.seek(0, os.SEEK_END)
        result.write(_joined(self._outside))
        result.flush()


def replace_xmp(file: BinaryIO, xmp: bytes) -> None:
    """Give a finished file another XMP packet. The old one is blanked, so that nothing has to move."""
    file.flush()
    with mmap.mmap(file.fileno(), 0) as data:
        pending = [(0, len(data))]
        for first, end in pending:
            for name, at, start, stop in spans(data, first):  # type: ignore[arg-type]
                if at + 8 > end:
                    break
                if not int.from_bytes(data[at : at + 4]) and not first:  # it ran to the end of the file
                    data[at : at + 4] = (stop - at).to_bytes(4)
                if name in (b"moov", b"udta"):
                    pending.append((start, stop))
                elif _is_xmp(name, data[start : start + len(_XMP)]) and stop <= end:
                    data[at + 4 : at + 8], data[start:stop] = b"free", bytes(stop - start)
    file.seek(0, os.SEEK_END)
    file.write(box(b"uuid", _XMP + xmp))
