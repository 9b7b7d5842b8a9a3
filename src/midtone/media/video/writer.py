"""Writes a clip like another: its video encoded anew, and every other track copied."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import av
from av import Packet, VideoFrame
from av.container import OutputContainer
from av.stream import Disposition, Stream
from av.video.frame import PictureType

from midtone.errors import DestinationError
from midtone.media.catalogue import Format
from midtone.media.video.codecs import Encoding
from midtone.media.video.frames import UNSPECIFIED
from midtone.media.video.reader import Clip

_MUXERS = {"MP4": "mp4", "MOV": "mov", "MKV": "matroska", "WebM": "webm", "AVI": "avi"}
_OUTDATED = (
    "major_brand",
    "minor_version",
    "compatible_brands",
    "encoder",
    "duration",
    "bps",
    "number_of_",
    "_statistics",
)


def _tags(tags: dict[str, str], strip: bool) -> dict[str, str]:
    kept = {key: value for key, value in tags.items() if not key.lower().startswith(_OUTDATED)}
    return {key: value for key, value in kept.items() if key == "language" or not strip}


def _is_private(clip: Clip, stream: Stream) -> bool:
    """Drones write positions as subtitles, dashboard cameras into a video's packets, and an attachment is any file."""
    return stream is not clip.video and stream.type != "audio"


def private_parts(clip: Clip) -> list[str]:
    """The kinds of track and tag in a clip that can hold a place or a name, which `--strip` removes."""
    names = {"subtitle": "subtitles", "attachment": "attachments", "video": "further videos"}
    tracks = [
        "cover art" if each.disposition & Disposition.attached_pic else names.get(each.type, "data tracks")
        for each in clip.container.streams
        if _is_private(clip, each)
    ]
    others = ["chapters"] * bool(clip.container.chapters()) + ["tags"] * bool(_tags(clip.container.metadata, False))
    return list(dict.fromkeys(tracks + others))


class Writer:
    """Takes a clip's frames and packets in their order. Its `notes` say what it could not keep."""

    def __init__(self, output: OutputContainer, target: Format, clip: Clip, encoding: Encoding, strip: bool) -> None:
        self.output, self.target, self.clip, self.encoding, self.notes = output, target, clip, encoding, list[str]()
        self._copies: dict[int, Stream] = {}
        self._durations: dict[int | None, int] = {}
        self._waiting: list[Packet] | None = []
        if strip and (removed := private_parts(clip)) not in ([], ["tags"]):
            self.notes.append(f"removed, as they can hold a place or a name: {', '.join(removed)}")
        for stream in (each for each in clip.container.streams if not (strip and _is_private(clip, each))):
            if (added := self._add_video(strip) if stream is clip.video else self._add_copy(stream)) is not None:
                added.metadata.clear()
                added.metadata.update(_tags(stream.metadata, strip))
                added.disposition = stream.disposition
        output.metadata.update(_tags(clip.container.metadata, strip))
        if not strip:
            output.set_chapters(clip.container.chapters())

    def _add_video(self, strip: bool) -> Stream:
        clip, encoding = self.clip, self.encoding
        # AVI counts in frames. Elsewhere the source's own clock keeps every time exact.
        clock = 1 / clip.rate if self.target.name == "AVI" and clip.format is not self.target else clip.video.time_base
        size = {"width": clip.first.width, "height": clip.first.height, "time_base": clock}
        # These two would carry closed captions over, inside the frames.
        options = encoding.options | ({"a53cc": "0"} if strip and encoding.encoder in ("libx264", "libx265") else {})
        self.video: av.VideoStream = self.output.add_stream(encoding.encoder, clip.rate, options, **size)  # type: ignore
        context = self.video.codec_context
        context.pix_fmt = encoding.pixel_format
        context.thread_type = "AUTO"
        context.field_order = clip.video.codec_context.field_order
        if encoding.encoder.startswith("libvpx") or encoding.encoder == "mpeg4":
            context.gop_size = round(4 * clip.rate)
        if aspect := clip.video.sample_aspect_ratio:
            context.sample_aspect_ratio = aspect
        if encoding.encoder == "libx265" and self.target.name in ("MP4", "MOV"):
            context.codec_tag = "hvc1"  # Apple's players know no other
        if (matrix := clip.first.side_data.get("DISPLAYMATRIX")) is not None:
            self.video.set_display_matrix(struct.unpack("9i", bytes(matrix)))
            if self.target.name == "AVI":
                self.notes.append("AVI holds no rotation: the clip lies as it was stored")
        return self.video

    def _add_copy(self, stream: Stream) -> Stream | None:
        cover = stream.disposition & Disposition.attached_pic
        if stream.type in ("data", "unknown") or (stream.type == "attachment" and self.target.name != "MKV"):
            # The muxer writes the tracks of the timecode and of the chapters anew.
            if "timecode" not in stream.metadata and not self.clip.container.chapters():
                name = stream.metadata.get("handler_name", stream.type).strip()
                self.notes.append(f"a track that is neither picture, sound nor subtitles was dropped: {name}")
            return None
        try:
            self._copies[stream.index] = self.output.add_stream_from_template(stream, opaque=True)
        except ValueError as error:
            name = stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"
            if stream.codec_context is None or cover:
                self.notes.append(f"its {name} {stream.type} track cannot be copied, and was dropped")
                return None
            raise DestinationError(f"{self.target.name} does not hold its {name} {stream.type}: try mkv") from error
        if stream.type == "video" and not cover:
            self.notes.append("only its main video was corrected")
        return self._copies[stream.index]

    def _encode(self, frame: VideoFrame | None) -> None:
        for packet in self.video.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)  # only the last frame's tells more than the times do
            self.output.mux(packet)

    def write(self, item: VideoFrame | Packet) -> None:
        if isinstance(item, Packet):
            if self._waiting is not None:
                self._waiting.append(item)
            elif (copy := self._copies.get(item.stream_index)) is not None:
                item.stream = copy
                self.output.mux(item)
            return
        if (waiting := self._waiting) is not None:  # the header needs the first frame's colour tags
            for tag, stated in self.clip.tags.items():
                same_form = item.format.name == self.clip.first.format.name and tag != "color_range"
                setattr(
                    self.video.codec_context, tag, stated if same_form and stated != UNSPECIFIED else getattr(item, tag)
                )
            self._waiting = None
            self.output.start_encoding()
            for packet in waiting:
                self.write(packet)
        item.pict_type = PictureType.NONE  # or the encoder would copy the source's choice
        if item.time_base == self.video.codec_context.time_base:
            self._durations[item.pts] = item.duration
        self._encode(item)

    def finish(self) -> None:
        self._encode(None)


@contextmanager
def write_clip(file: BinaryIO, target: Format, clip: Clip, encoding: Encoding, strip: bool) -> Iterator[Writer]:
    """`file` is written by name, because moving an MP4's index to its front, for streaming, reads it back."""
    options = {}
    if target.name in ("MP4", "MOV"):
        keyed = not strip and any("." in key for key in clip.container.metadata)  # Apple's and Android's own tags
        options = {"movflags": "+faststart" + "+use_metadata_tags" * keyed, "movie_timescale": "90000"}
    path = f"file:{os.path.abspath(file.name)}"
    output = av.open(path, "w", _MUXERS[target.name], container_options=options)
    try:
        yield (writer := Writer(output, target, clip, encoding, strip))
        writer.finish()
        output.close()
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise DestinationError(f"it cannot be saved as {target.name} ({error.strerror})") from error
    finally:
        with suppress(av.FFmpegError):
            output.close()
