"""Reads a clip: the frames of its main video, decoded, and the packets of its other tracks, as they are."""

import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import BinaryIO

import av
from av import Packet, VideoFrame
from av.codec.context import ThreadType
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import Colorspace, VideoReformatter

from midtone.errors import SourceError, is_out_of_memory
from midtone.media.catalogue import MOV, MP4, MPG, SAVED_AS, TS, Format
from midtone.media.video.clock import ContinuousClock
from midtone.media.video.frames import COLOUR_TAGS, FULL_RANGE, LIMITED_RANGE, is_full_range, time_of
from midtone.media.video.mp4 import Boxes
from midtone.media.video.scaling import Scaler, Size, fitted

_DEMUXERS = {"MKV": "matroska", "WebM": "matroska", "AVI": "avi", "MPEG-TS": "mpegts", "MPEG-PS": "mpeg", "WMV": "asf"}
_MISSING_SECONDS = 0.5  # by which the tracks may end before the time that the header gives


@contextmanager
def _decoding(format: Format) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, EOFError, OSError) as error:
        if is_out_of_memory(error):
            raise MemoryError from error
        cause = getattr(error, "strerror", None) or error
        raise SourceError(f"this {format.name} file is damaged or cut short ({cause})") from error


class Clip:
    """An open clip, decoded up to its `first` frame."""

    def __init__(self, container: InputContainer, format: Format, boxes: Boxes) -> None:
        self.container, self.format, self.boxes = container, format, boxes
        self.damaged = False
        """Whether a broadcast or camcorder stream has had frames with errors, which players show all the same."""
        self.reshaped = set[int]()
        """The numbers of the frames so far at which the picture's shape has changed."""
        videos = [each for each in container.streams.video if not each.disposition & Disposition.attached_pic]
        if not videos:
            raise SourceError("it has no video")
        if format in SAVED_AS:  # a broadcast may announce programmes that were not recorded
            videos.sort(key=lambda each: not (each.codec_context and each.codec_context.width))
        self.video = next((each for each in videos if each.disposition & Disposition.default), videos[0])
        if self.video.codec_context is None:
            raise SourceError("its video is in a codec that midtone does not know")
        self.tags = {tag: getattr(self.video.codec_context, tag) for tag in COLOUR_TAGS}
        """As the container has them, before any frame says otherwise."""
        self._decoder = self.video.codec_context
        if {key.lower(): value for key, value in self.video.metadata.items()}.get("alpha_mode") == "1":
            library = {"vp8": "libvpx", "vp9": "libvpx-vp9"}.get(self._decoder.name)  # FFmpeg's own drop the alpha
            self._decoder = av.CodecContext.create(library, "r") if library else self._decoder  # type: ignore[assignment]
        self._decoder.thread_type = ThreadType.AUTO
        self.rate = self.video.guessed_rate or self.video.average_rate or av.AVRational(30)
        self._decodes = True
        self._items, self._start = self._demux(), list[VideoFrame | Packet]()
        for item in self._items:
            self._start.append(item)
            if isinstance(item, VideoFrame):
                self.first, self._aspect, self._stretch = item, self._decoder.sample_aspect_ratio, 1.0
                return
        raise SourceError("its video has no frames that can be decoded")

    def close(self) -> None:
        """Break the cycle between the clip and its generator, so that the decoder's frames are freed with the clip."""
        self._start, self._items = [], iter(())

    def share(self, frame: VideoFrame) -> float:
        """How much of the clip lies before a frame."""
        return min((time_of(frame) - time_of(self.first)) * av.time_base / (self.container.duration or math.inf), 1)

    def _timed(self, frame: VideoFrame, last: int | None, slots: deque[int]) -> int:
        """An encoder needs times that rise. AVI has only slots, which the decoded frames fill in turn."""
        time = frame.best_effort_timestamp
        if slots:
            while len(slots) > 1 and slots[0] != frame.pts and not self.video.codec_context.has_b_frames:
                slots.popleft()  # a packet that only repeats the last frame
            time = slots.popleft()
        if time is None:
            return 0 if last is None else last + max(round(1 / (self.rate * frame.time_base)), 1)
        return time if last is None else max(time, last + 1)

    def _decode(self, packet: Packet) -> list[VideoFrame]:
        """A broadcast may have been recorded from the middle of a group of frames, and through bad reception."""
        try:
            return self._decoder.decode(packet)
        except av.InvalidDataError:
            if self.format not in (TS, MPG):
                raise
            self.damaged = hasattr(self, "first")
            return []

    def _demux(self) -> Iterator[VideoFrame | Packet]:
        last, end, packets, whole, slots = None, 0.0, 0, False, deque[int]()
        clock, streamed = ContinuousClock(self.container.start_time), self.format in (TS, MPG)
        with _decoding(self.format):
            for packet in self.container.demux():
                if packet.is_corrupt and not streamed:
                    raise EOFError("a packet is incomplete")
                if self.format in SAVED_AS and packet.size:
                    clock.adjust(packet)
                if (time := packet.pts if packet.pts is not None else packet.dts) is not None:
                    end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not self.video:
                    yield from [packet] * bool(packet.size)
                    continue
                packets += bool(packet.size)
                if self.format.name == "AVI" and packet.size and packet.dts is not None:
                    packet.pts = packet.dts
                    slots.append(packet.dts)
                for frame in self._decode(packet) if self._decodes and (packet.size or time is None) else ():
                    # A clip that was cut from another may start with frames that lean on what is gone.
                    if frame.is_corrupt and whole:
                        if not streamed:
                            raise EOFError("a frame cannot be decoded")
                        self.damaged = True
                    whole = whole or (frame.key_frame and not frame.is_corrupt)
                    frame.pts = last = self._timed(frame, last, slots)
                    yield frame
            self._check_whole(end, packets)

    def _check_whole(self, end: float, packets: int) -> None:
        """A file that was cut between two packets just ends, so the header is asked how long it should have been."""
        if self.format in SAVED_AS:
            return  # a stream that has no index is as long as it goes
        if self.format in (MP4, MOV):
            if packets < len(self.video.index_entries):
                raise EOFError(f"it ends after {packets:,} of {len(self.video.index_entries):,} frames")
            return
        length = (self.container.duration or 0) / av.time_base
        if self.format.name == "AVI":
            length = float(self.video.frames * self.video.time_base)
        if end < length - max(_MISSING_SECONDS, float(2 / self.rate)):
            raise EOFError(f"it ends after {end:.1f} of {length:.1f} seconds")

    def check_complete(self) -> None:
        """Raise if the file is cut short. It reads to the end without decoding, so `read` cannot follow it."""
        self._decodes = False
        deque(self._items, 0)

    def seek(self, seconds: float) -> None:
        """Make `read` give only the frame that is shown this long after the first, or the last if the clip ends."""
        origin = (self.container.start_time or 0) / av.time_base if self.format in SAVED_AS else 0
        time, frame = (start := origin + time_of(self.first)) + seconds, self.first
        with _decoding(self.format):
            self.container.seek(round(max(time - 1 / self.rate, start) * av.time_base))
            for frame in self.container.decode(self.video):
                if frame.time is None or frame.time + 1 / self.rate > time:
                    break
        self._start, self._items = [frame], iter(())

    def _inner_size(self, frame: VideoFrame, size: Size) -> Size:
        """The part of a result of this size that a frame fills, in pixels of the first frame's shape."""
        aspect, first = self._decoder.sample_aspect_ratio, self.first
        # The decoder is a few frames ahead, and pixels change their shape only at a key frame.
        if frame.key_frame and frame is not first and aspect and self._aspect:
            self._stretch = float(aspect / self._aspect)
        relative = self._stretch * frame.width / frame.height / (first.width / first.height)
        return fitted(relative * size[0] / size[1], size)

    def read(self, pixel_format: str, size: Size | None = None) -> Generator[VideoFrame | Packet, None, None]:
        """Everything, once, in the file's order. All frames get `size`, or the first one's, and keep their shapes."""
        reformatter, scale, number = VideoReformatter(), Scaler(), 0
        inner = size = size or (self.first.width, self.first.height)
        for item in chain((self._start.pop(0) for _ in range(len(self._start))), self._items):
            if isinstance(item, Packet):
                yield item
                continue
            if inner != (inner := self._inner_size(item, size)):
                self.reshaped.add(number)
            number += 1
            if item.format.name != pixel_format:
                rgb = item.format.is_rgb or item.format.has_palette
                span = FULL_RANGE if is_full_range(item) and not rgb else LIMITED_RANGE
                span = FULL_RANGE if pixel_format.startswith("yuvj") else span
                item = reformatter.reformat(
                    item, None, None, pixel_format, None, Colorspace.ITU709 if rgb else None, dst_color_range=span
                )
            yield item if (item.width, item.height) == inner == size else scale(item, inner, size)


@contextmanager
def open_clip(file: BinaryIO, format: Format) -> Iterator[Clip]:
    """The demuxer is named, so no file can pass for a playlist and have other files or addresses opened."""
    file.seek(0)
    bare = format is MPG and file.read(4) == b"\0\0\1\xb3"  # MPEG video without a container
    file.seek(0)
    with _decoding(format):
        container = av.open(file, "r", "mpegvideo" if bare else _DEMUXERS.get(format.name, "mov"))
    with container, closing(Clip(container, format, Boxes.read(file) if format in (MP4, MOV) else Boxes())) as clip:
        yield clip
