"""Writes a clip like another: its video encoded anew, and every other track copied."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import BinaryIO

import av
from av import Packet, VideoFrame
from av.container import OutputContainer
from av.stream import Disposition, Stream
from av.video.frame import PictureType

from midtone.errors import DestinationError
from midtone.media.catalogue import MOV, MP4, SAVED_AS, Format
from midtone.media.video import hdr10
from midtone.media.video.codecs import Encoding
from midtone.media.video.frames import UNSPECIFIED
from midtone.media.video.mp4 import Transplant
from midtone.media.video.reader import Clip
from midtone.media.video.sound import SoundTranscoder, is_playable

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


@dataclass(frozen=True)
class Metadata:
    """The metadata in which a result differs from its source."""

    strip: bool
    xmp: bytes | None
    light_levels: hdr10.LightLevels | None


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
    tagged = _tags(clip.container.metadata, False) or clip.boxes.xmp or clip.boxes.outside or _has_camcorder_data(clip)
    return list(dict.fromkeys(tracks + ["chapters"] * bool(clip.container.chapters()) + ["tags"] * bool(tagged)))


def _has_camcorder_data(clip: Clip) -> bool:
    """AVCHD keeps the date, the camera and any place in a message inside each frame."""
    return any(b"MDPM" in bytes(data) for data in clip.first.side_data[:] if data.type.name == "SEI_UNREGISTERED")


def _keeps_boxes(clip: Clip, target: Format) -> bool:
    return bool(clip.boxes.index) and target in (MP4, MOV)


def _losses(clip: Clip, target: Format, encoding: Encoding, metadata: Metadata) -> list[str]:
    """Notes on the metadata that the result will lack."""

    def has(*kinds: str) -> bool:
        return any(clip.first.side_data.get(kind) is not None for kind in kinds)

    boxed, own = _keeps_boxes(clip, target), dict(clip.boxes.track(clip.video.id).video_boxes)
    static_hdr = has("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL")
    stereo_tag = "stereo_mode" in clip.video.metadata and target.name in ("MKV", "WebM") and not metadata.strip
    outdated = {
        "Dolby Vision's metadata": has("DOVI_METADATA"),
        "HDR10+ metadata": has("DYNAMIC_HDR_PLUS"),
        "HDR Vivid metadata": has("DYNAMIC_HDR_VIVID"),
        "Content Credentials": clip.boxes.signed,
    }
    lost = {
        "XMP (ratings and keywords)": metadata.xmp and target not in (MP4, MOV),
        "360 tags": has("SPHERICAL") and not boxed,
        "stereo tags": has("STEREO3D") and not (boxed or stereo_tag or encoding.encoder == "libx264"),
        "the second view of a spatial video": b"lhvC" in own,
        "HDR10's metadata": static_hdr and not (hdr10.in_stream(encoding.encoder) or (boxed and b"mdcv" in own)),
        "the camcorder's date and model": _has_camcorder_data(clip)
        and not (metadata.strip or encoding.encoder in ("libx264", "libx265")),
    }
    removed = private_parts(clip) if metadata.strip else []
    groups = {
        "dropped, as made for the old exposure": [name for name, found in outdated.items() if found],
        f"not kept in this {target.name} file": [name for name, found in lost.items() if found],
        "removed, as they can hold a place or a name": [] if removed == ["tags"] else removed,
    }
    return [f"{reason}: {', '.join(names)}" for reason, names in groups.items() if names]


def add_encoder(
    output: OutputContainer,
    target: Format,
    encoding: Encoding,
    rate: av.AVRational | Fraction,
    clock: av.AVRational | Fraction,
) -> av.VideoStream:
    """Add the video track. `clock` is the unit, in seconds, of its frames' times."""
    form = {"width": encoding.size[0], "height": encoding.size[1], "time_base": clock}
    video: av.VideoStream = output.add_stream(encoding.encoder, rate, encoding.options, **form)  # type: ignore
    context = video.codec_context
    context.pix_fmt = encoding.pixel_format
    context.thread_type = "AUTO"
    if encoding.encoder.startswith("libvpx") or encoding.encoder == "mpeg4":
        context.gop_size = round(4 * rate)
    if encoding.encoder == "libx265" and target in (MP4, MOV):
        context.codec_tag = "hvc1"  # Apple's players know no other
    return video


class Writer:
    """Takes a clip's frames and packets in their order. Its `notes` say what it could not keep."""

    def __init__(
        self, output: OutputContainer, target: Format, clip: Clip, encoding: Encoding, metadata: Metadata
    ) -> None:
        self.output, self.target, self.clip, self.metadata = output, target, clip, metadata
        self.notes, strip = _losses(clip, target, encoding, metadata), metadata.strip
        self.transplant = Transplant(clip.boxes, metadata.xmp, target is MOV, strip)
        self._copies: dict[int, Stream] = {}
        self._transcoders: dict[int, SoundTranscoder] = {}
        self._durations: dict[int | None, int] = {}
        self._last_times: dict[int, int] = {}
        self._waiting: list[Packet] | None = []
        for stream in (each for each in clip.container.streams if not (strip and _is_private(clip, each))):
            if (added := self._add_video(encoding) if stream is clip.video else self._add_other(stream)) is not None:
                added.metadata.clear()
                added.metadata.update(_tags(stream.metadata, strip))
                added.disposition = stream.disposition
                if stream is clip.video:
                    self.transplant.add_video(stream.id, metadata.light_levels)
                elif not stream.disposition & Disposition.attached_pic:
                    self.transplant.add_copy(stream.id)
        output.metadata.update(_tags(clip.container.metadata, strip))
        if _keeps_boxes(clip, target):
            output.metadata["comment"] = " " * self.transplant.room  # the source's own tags will replace all of these
        if not strip:
            output.set_chapters(clip.container.chapters())

    def _add_video(self, encoding: Encoding) -> Stream:
        clip, strip = self.clip, self.metadata.strip
        # AVI counts in frames. Elsewhere the source's own clock keeps every time exact.
        clock = 1 / clip.rate if self.target.name == "AVI" and clip.format is not self.target else clip.video.time_base
        options = hdr10.with_metadata(encoding.encoder, encoding.options, clip.first, self.metadata.light_levels)
        if encoding.encoder in ("libx264", "libx265"):  # closed captions and a camcorder's data lie inside the frames
            options = options | ({"a53cc": "0"} if strip else {"udu_sei": str(int(_has_camcorder_data(clip)))})
        self.video = add_encoder(self.output, self.target, replace(encoding, options=options), clip.rate, clock)
        self.video.codec_context.field_order = clip.video.codec_context.field_order
        if aspect := clip.video.sample_aspect_ratio:
            self.video.codec_context.sample_aspect_ratio = aspect
        if (matrix := clip.first.side_data.get("DISPLAYMATRIX")) is not None:
            self.video.set_display_matrix(struct.unpack("9i", bytes(matrix)))
            if self.target.name == "AVI":
                self.notes.append("AVI holds no rotation: the clip lies as it was stored")
        return self.video

    def _add_data(self, stream: Stream) -> Stream | None:
        if _keeps_boxes(self.clip, self.target) and self.clip.boxes.track(stream.id).is_timed_metadata:
            # FFmpeg knows one kind of data track, and the transplant then describes it as the source did.
            copy = self._copies[stream.index] = self.output.add_data_stream("bin_data")
            copy.time_base = stream.time_base
            return copy
        kind = self.clip.boxes.track(stream.id).descriptions[12:16]
        if kind not in (b"tmcd", b"text") and stream.name != "dvd_nav_packet":  # the muxer writes its own of these
            name = stream.metadata.get("handler_name", stream.name or stream.type).strip()
            self.notes.append(f"a track that is neither picture, sound nor subtitles was dropped: {name}")
        return None

    def _add_other(self, stream: Stream) -> Stream | None:
        if stream.type in ("data", "unknown") or (stream.type == "attachment" and self.target.name != "MKV"):
            return self._add_data(stream)
        cover, old = stream.disposition & Disposition.attached_pic, self.clip.format in SAVED_AS
        name = stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"
        if old and isinstance(stream, av.AudioStream) and stream.codec_context:
            if not stream.codec_context.sample_rate:  # a broadcast may announce a track that it never sends
                return None
            if not is_playable(stream, self.target.name):
                transcoder = self._transcoders[stream.index] = SoundTranscoder(self.output, stream, self.target.name)
                self.notes.append(f"its {name} sound was saved as {transcoder.codec}")
                return transcoder.stream
        try:
            self._copies[stream.index] = self.output.add_stream_from_template(stream, opaque=True)
        except ValueError as error:
            if stream.codec_context is None or cover or old:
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

    def _write_packet(self, packet: Packet) -> None:
        track = packet.stream_index
        if transcoder := self._transcoders.get(track):
            transcoder.write(packet)
        elif (copy := self._copies.get(track)) is not None:
            if packet.dts is not None and (self.clip.format in SAVED_AS or copy.type == "data"):
                if packet.dts <= self._last_times.get(track, packet.dts - 1):
                    return  # it overlaps the last, as at a joint between two recordings, and no muxer takes that
                self._last_times[track] = packet.dts
            packet.stream = copy
            self.output.mux(packet)

    def write(self, item: VideoFrame | Packet) -> None:
        """Encode a frame, or copy another track's packet."""
        if isinstance(item, Packet):
            self._write_packet(item) if self._waiting is None else self._waiting.append(item)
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
        """Write what the encoders still hold."""
        self._encode(None)
        for transcoder in self._transcoders.values():
            transcoder.write(None)


@contextmanager
def open_output(file: BinaryIO, target: Format, keyed_tags: bool = False) -> Iterator[OutputContainer]:
    """`file` is written by name, because moving an MP4's index to its front, for streaming, reads it back."""
    options = {}
    if target in (MP4, MOV):
        options = {"movflags": "+faststart" + "+use_metadata_tags" * keyed_tags, "movie_timescale": "90000"}
    output = av.open(f"file:{os.path.abspath(file.name)}", "w", _MUXERS[target.name], container_options=options)
    try:
        yield output
        output.close()
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise DestinationError(f"it cannot be saved as {target.name} ({error.strerror})") from error
    finally:
        with suppress(av.FFmpegError):
            output.close()


@contextmanager
def write_clip(file: BinaryIO, target: Format, clip: Clip, encoding: Encoding, metadata: Metadata) -> Iterator[Writer]:
    """Give a `Writer` of a clip like `clip`, and finish the file when the block ends."""
    keyed = any("." in key for key in clip.container.metadata)  # Apple's and Android's own tags
    with open_output(file, target, keyed and not (metadata.strip or _keeps_boxes(clip, target))) as output:
        yield (writer := Writer(output, target, clip, encoding, metadata))
        writer.finish()
    if target in (MP4, MOV):
        writer.transplant.write(file)
