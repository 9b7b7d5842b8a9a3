"""Fixes one clip in two passes: it is measured whole, and then decoded, corrected and encoded on a thread each."""

import shutil
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from av import Packet, VideoFrame

from midtone import limits
from midtone.image.threads import prefetch
from midtone.media import sidecars
from midtone.media.catalogue import MOV, MP4, Format
from midtone.media.picture import Admit
from midtone.media.video import codecs, hdr10, mp4
from midtone.media.video.frames import coding_of, planes_of, time_of
from midtone.media.video.reader import Clip, open_clip
from midtone.media.video.scaling import limited
from midtone.media.video.writer import Metadata, write_clip
from midtone.photo.correction import Advance
from midtone.photo.file import Saved
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.video.analysis import Analysis
from midtone.video.relighting import FrameRenderer, luma_thumbnail, reduced_frame
from midtone.video.timeline import CLIP, Timeline

if TYPE_CHECKING:
    from midtone.models.interface import Model

Item = VideoFrame | Packet

_MEASURING_SHARE = 0.1  # of the whole job
_PRIMING_FRAMES = 6  # at the start of a shot, which the temporal filter sees before the first is corrected
_ILLUMINATION_SIDE = 240  # about the long side, in pixels, from which each frame's illumination is taken


def _with_progress(
    clip: Clip, items: Generator[Item, None, None], share: float, advance: Advance
) -> Generator[Item, None, None]:
    """The items, made on another thread. Going through all of them is `share` of the job."""
    done = 0.0
    with closing(prefetch(items, limits.FRAMES_AHEAD)) as prefetched:
        for item in prefetched:
            yield item
            if isinstance(item, VideoFrame):
                advance(share * (step := max(clip.share(item) - done, 0)))
                done += step


def _analyse(clip: Clip, pixel_format: str, model: "Model", adjustments: Adjustments, advance: Advance) -> Timeline:
    analysis, coding = Analysis(model, adjustments, CLIP.interval), None
    with closing(_with_progress(clip, clip.read(pixel_format), _MEASURING_SHARE, advance)) as items:
        for number, frame in enumerate(item for item in items if isinstance(item, VideoFrame)):
            coding, planes = coding or coding_of(frame), planes_of(frame)
            thumbnail, reduced = luma_thumbnail(planes[0], coding), partial(reduced_frame, planes, coding)
            analysis.add(thumbnail, reduced, time_of(frame), cut=number in clip.reshaped)
    return Timeline(analysis, CLIP)


def _correct(frame: VideoFrame, number: int, timeline: Timeline, renderer: FrameRenderer) -> VideoFrame:
    correction = timeline.correction(
        number, lambda: reduced_frame(planes_of(frame), renderer.coding, _ILLUMINATION_SIDE)
    )
    if correction.is_idle:
        renderer.skip()
    else:
        frame.make_writable()  # the decoder still predicts from it
        renderer.apply(planes_of(frame), correction)
    return frame


def _corrected(clip: Clip, encoding: codecs.Encoding, timeline: Timeline) -> Generator[Item, None, None]:
    renderer, number, waiting = None, 0, deque[Item]()
    with closing(prefetch(clip.read(encoding.pixel_format, encoding.size), limits.FRAMES_AHEAD)) as items:
        while (item := waiting.popleft() if waiting else next(items, None)) is not None:
            if isinstance(item, VideoFrame):
                renderer = renderer or FrameRenderer(coding_of(item), item.interlaced_frame)
                if number == (shot := timeline.shot_around(number)).start:
                    frames, wanted = [item], min(len(shot), _PRIMING_FRAMES)
                    frames += [each for each in waiting if isinstance(each, VideoFrame)]
                    while len(frames) < wanted and (following := next(items, None)) is not None:
                        waiting.append(following)
                        frames += [following] if isinstance(following, VideoFrame) else []
                    renderer.start_shot([planes_of(each) for each in frames[:wanted]], timeline.correction(number))
                    del frames
                _correct(item, number, timeline, renderer)
                number += 1
            yield item


def _brightest_frames(
    clip: Clip, encoding: codecs.Encoding, timeline: Timeline, advance: Advance
) -> Iterator[VideoFrame]:
    """Corrected, the frames that were metered and those with the highest luma so far in their shot."""
    metered, peak = set(timeline.metered.tolist()), 0
    frames = (item for item in clip.read(encoding.pixel_format, encoding.size) if isinstance(item, VideoFrame))
    for number, frame in enumerate(frames):
        advance(0)
        peak = -1 if number == timeline.shot_around(number).start else peak
        if peak < (peak := max(peak, int(planes_of(frame)[0].max()))) or number in metered:
            yield _correct(frame, number, timeline, FrameRenderer(coding_of(frame), frame.interlaced_frame))


@dataclass(frozen=True)
class MeasuredClip:
    """A clip whose corrections are decided, and which is yet to be rendered. Its `source` must stay open until then."""

    source: BinaryIO
    format: Format
    target: Format
    model: "Model"
    encoding: codecs.Encoding
    timeline: Timeline
    changed: bool
    """Whether any frame is to be corrected or resized."""
    controls: dict[str, float] | None
    """The median of each over the clip."""
    sidecars: Sequence[bytes]
    advance: Advance
    count_frame: Callable[[], None]

    def _copy(self, destination: BinaryIO, xmp: bytes | None, notes: tuple[str, ...]) -> Saved:
        """Copy the source's bytes, and give them `xmp` if that is new."""
        self.source.seek(0)
        shutil.copyfileobj(self.source, destination)
        if xmp and self.format in (MP4, MOV):
            mp4.replace_xmp(destination, xmp)
            return Saved(notes)
        return Saved(notes + (f"{self.format.name} holds no XMP: its sidecar was left out",) * bool(xmp), copied=True)

    def _light_levels(self) -> hdr10.LightLevels:
        """They go into the stream's header, so the frames that may set them are corrected once beforehand."""
        with open_clip(self.source, self.format) as clip:
            return hdr10.measure_light_levels(_brightest_frames(clip, self.encoding, self.timeline, self.advance))

    def save(self, destination: BinaryIO, options: FileOptions) -> Saved:
        """Correct and encode the clip, or copy its bytes where neither the frames nor the options call for more."""
        with open_clip(self.source, self.format) as clip:
            own, hdr = clip.boxes.xmp, hdr10.has_light_levels(clip.first)
        del clip  # and with it the decoder's frames
        xmp, notes = (None, ()) if options.strip else sidecars.merged(own, self.sidecars)
        converted = self.target is not self.format or options.strip or options.quality or options.codec
        if not (self.changed or converted):
            return self._copy(destination, None if xmp == own else xmp, notes)
        metadata = Metadata(options.strip, xmp, self._light_levels() if hdr else None)
        with (
            open_clip(self.source, self.format) as clip,
            write_clip(destination, self.target, clip, self.encoding, metadata) as writer,
        ):
            corrected = _corrected(clip, self.encoding, self.timeline)
            with closing(_with_progress(clip, corrected, 1 - _MEASURING_SHARE, self.advance)) as items:
                for item in items:
                    writer.write(item)
                    if isinstance(item, VideoFrame):
                        self.count_frame()
        notes += tuple(dict.fromkeys([*self.encoding.notes, *writer.notes]))
        notes += ("its picture changes shape, so some frames have black bars",) * bool(clip.reshaped)
        notes += ("some of its frames are damaged, and were kept as a player shows them",) * clip.damaged
        if self.changed and self.model.unsteady:
            notes += (f"{self.model.unsteady}, which may flicker: swift does not",)
        return Saved(notes)


def measure_clip(
    source: BinaryIO,
    format: Format,
    target: Format,
    model: Callable[[], "Model"],
    adjustments: Adjustments,
    options: FileOptions,
    reserve: Admit,
    advance: Advance,
    count_frame: Callable[[], None],
    sidecars: Sequence[bytes] = (),
) -> MeasuredClip:
    """Decode a whole clip and decide each frame's correction. `sidecars` are its `.xmp` files, the weakest first."""
    with open_clip(source, format) as clip:
        first = clip.first
        options.admit(pixels := first.width * first.height)
        size = limited((first.width, first.height), options.resize, first.interlaced_frame)
        model().card.admit(size[0] * size[1])
        reserve(pixels * limits.VIDEO_FRAMES_HELD)
        encoding = codecs.choose(first, clip.video.codec_context, size, target, options.codec, options.quality)
        timeline = _analyse(clip, encoding.pixel_format, model(), adjustments, advance)
    decided = encoding, timeline, size != (first.width, first.height) or timeline.changes_anything, timeline.controls
    return MeasuredClip(source, format, target, model(), *decided, sidecars, advance, count_frame)
