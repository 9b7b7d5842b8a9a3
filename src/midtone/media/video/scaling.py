"""Brings frames to one size without changing their shape."""

from av import VideoFrame
from av.filter import Graph

Size = tuple[int, int]
"""A width and a height."""


def _even(length: float) -> int:
    return max(2 * int(length / 2 + 1e-6), 2)


def limited(size: Size, long_side: int | None, interlaced: bool = False) -> Size:
    """The size reduced until its longer side has `long_side` pixels at most. Codecs want even sides, in each field.

    >>> limited((1920, 1080), 500), limited((161, 121), 500)
    ((500, 282), (161, 121))
    """
    if long_side is None or max(size) <= long_side:
        return size
    width, height = (min(_even(side * _even(long_side) / max(size) + 1), _even(long_side)) for side in size)
    return width, max(height - height % 4, 4) if interlaced else height


def fitted(shape: float, size: Size) -> Size:
    """The largest size within `size` whose width is `shape` times its height. Within 2 % the frame is filled.

    >>> fitted(1.0, (160, 120))
    (120, 120)
    """
    width, height = size
    if abs(shape * height / width - 1) < 0.02:
        return size
    return (_even(shape * height + 1), height) if shape * height < width else (width, _even(width / shape + 1))


class Scaler:
    """Scales frames to `inner`, field by field if they are interlaced, and centres them on black of size `outer`."""

    def __init__(self) -> None:
        self._form: object = None

    def __call__(self, frame: VideoFrame, inner: Size, outer: Size) -> VideoFrame:
        source = (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base={frame.time_base}"
            f":colorspace={frame.colorspace}:range={frame.color_range}"
        )
        if self._form != (form := (source, inner, outer)):
            self._form, self._graph = form, Graph()
            steps = [("buffer", source), ("scale", f"{inner[0]}:{inner[1]}:interl=-1:flags=lanczos+accurate_rnd")]
            if inner != outer:  # FFmpeg pads only to whole chroma samples, so an odd size is cropped back
                steps += [("pad", f"{_even(outer[0] + 1)}:{_even(outer[1] + 1)}:-1:-1")]
                steps += [("crop", f"{outer[0]}:{outer[1]}:0:0:exact=1")]
            steps += [("format", f"pix_fmts={frame.format.name}"), ("buffersink", "")]
            self._filters = [self._graph.add(name, arguments or None) for name, arguments in steps]
            self._graph.link_nodes(*self._filters).configure()
        self._filters[0].push(frame)
        scaled = self._filters[-1].pull()
        assert isinstance(scaled, VideoFrame)
        return scaled
