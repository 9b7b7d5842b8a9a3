"""Fixes one clip. Decoding, correcting and encoding each run on their own thread."""

import shutil
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from av import Packet, VideoFrame

from midtone import limits
from midtone.image.threads import ahead
from midtone.media.catalogue import Format
from midtone.media.picture import Admit
from midtone.media.video import codecs
from midtone.media.video.frames import coding_of, planes_of, time_of
from midtone.media.video.reader import Clip, open_clip
from midtone.media.video.writer import Writer, write_clip
from midtone.photo.correction import Advance, Correction
from midtone.photo.file import Saved
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.video.relighting import Relighter

if TYPE_CHECKING:
    from midtone.models.interface import Model

Item = VideoFrame | Packet


def _apply(relighter: Relighter, frame: VideoFrame, correction: Correction) -> None:
    frame.make_writable()  # the decoder still predicts from it
    relighter.apply(planes_of(frame), correction)


def _steps(
    clip: Clip, pixel_format: str, model: "Model", adjustments: Adjustments
) -> Generator[tuple[Item, Callable[[], None] | None], None, None]:
    """Each frame or other track's packet, with what corrects it if it needs that."""
    relighter, last = None, 0.0
    with closing(ahead(clip.read(pixel_format), limits.FRAMES_AHEAD)) as items:
        for item in items:
            if isinstance(item, Packet):
                yield item, None
                continue
            relighter = relighter or Relighter(model, adjustments, coding_of(item), item.interlaced_frame)
            correction, last = relighter.decide(planes_of(item), time_of(item) - last), time_of(item)
            yield item, None if correction.is_idle else partial(_apply, relighter, item, correction)


def _corrected(clip: Clip, pixel_format: str, model: "Model", adjustments: Adjustments) -> Generator[Item, None, None]:
    with closing(_steps(clip, pixel_format, model, adjustments)) as steps:
        for item, correct in steps:
            if correct:
                correct()
            yield item


def _needs_fixing(clip: Clip, pixel_format: str, model: "Model", adjustments: Adjustments, advance: Advance) -> bool:
    with closing(_steps(clip, pixel_format, model, adjustments)) as steps:
        for _, correct in steps:
            if correct:
                return True
            advance(0)
    return False


def _copy(
    items: Generator[Item, None, None], clip: Clip, writer: Writer, advance: Advance, count_frame: Callable[[], None]
) -> None:
    done = 0.0
    with closing(ahead(items, limits.FRAMES_AHEAD)) as results:
        for item in results:
            writer.write(item)
            if isinstance(item, VideoFrame):
                count_frame()
                advance(step := max(clip.share(item) - done, 0))
                done += step


@dataclass(frozen=True)
class WatchedClip:
    """A clip that has been watched up to its first frame that needs a change. Its `source` must stay open."""

    source: BinaryIO
    format: Format
    target: Format
    model: "Model"
    adjustments: Adjustments
    encoding: codecs.Encoding
    changed: bool
    advance: Advance
    count_frame: Callable[[], None]
    controls: dict[str, float] | None = None

    def save(self, destination: BinaryIO, options: FileOptions) -> Saved:
        """Correct and encode the clip, or copy its bytes where neither the frames nor the options call for more."""
        if not (self.changed or self.target is not self.format or options.strip or options.quality or options.codec):
            self.source.seek(0)
            shutil.copyfileobj(self.source, destination)
            return Saved(copied=True)
        with (
            open_clip(self.source, self.format) as clip,
            write_clip(destination, self.target, clip, self.encoding, options.strip) as writer,
        ):
            items = _corrected(clip, self.encoding.pixel_format, self.model, self.adjustments)
            _copy(items, clip, writer, self.advance, self.count_frame)
        notes = tuple(dict.fromkeys([*self.encoding.notes, *writer.notes]))
        if self.changed and self.model.unsteady:
            notes += (f"{self.model.unsteady}, which may flicker: swift does not",)
        return Saved(notes)


def watch_clip(
    source: BinaryIO,
    format: Format,
    target: Format,
    model: Callable[[], "Model"],
    adjustments: Adjustments,
    options: FileOptions,
    reserve: Admit,
    advance: Advance,
    count_frame: Callable[[], None],
) -> WatchedClip:
    """A clip that needs no change is copied, so it is first watched until a frame does."""
    with open_clip(source, format) as clip:
        options.admit(pixels := clip.first.width * clip.first.height)
        model().card.admit(pixels)
        reserve(pixels * limits.VIDEO_FRAMES_HELD)
        encoding = codecs.choose(clip, target, options.codec, options.quality)
        changed = _needs_fixing(clip, encoding.pixel_format, model(), adjustments, advance)
    return WatchedClip(source, format, target, model(), adjustments, encoding, changed, advance, count_frame)
