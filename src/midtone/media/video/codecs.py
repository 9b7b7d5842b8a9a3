"""Chooses a clip's encoder and its settings: the source's own codec and form, wherever they can be kept."""

import os
from dataclasses import dataclass, field

import av
import numpy as np

from midtone.errors import DestinationError, SourceError
from midtone.media.catalogue import Format
from midtone.media.video.frames import depth, is_full_range
from midtone.media.video.scaling import Size

os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder otherwise prints its settings

DEFAULT_QUALITY = 75


@dataclass(frozen=True)
class _Encoder:
    name: str
    containers: str
    factors: tuple[float, float, float] | None
    """Its rate factor, or its quantiser, at the qualities 1, `DEFAULT_QUALITY` and 100."""
    options: dict[str, str] = field(default_factory=dict)


_X265 = {"preset": "veryfast", "dolbyvision": "0", "x265-params": "log-level=none"}
_VPX = {"deadline": "good", "cpu-used": "4", "b": "0"}
_ENCODERS = {
    "h264": _Encoder("libx264", "MP4 MOV MKV AVI", (45, 18, 8), {"preset": "medium"}),
    "hevc": _Encoder("libx265", "MP4 MOV MKV", (45, 18, 8), _X265),
    "vp9": _Encoder("libvpx-vp9", "MP4 MKV WebM", (60, 22, 6), _VPX | {"row-mt": "1"}),
    "vp8": _Encoder("libvpx", "MKV WebM", (60, 8, 4), _VPX | {"b": "100M", "auto-alt-ref": "0"}),
    "av1": _Encoder("libsvtav1", "MP4 MKV WebM", (60, 22, 6), {"preset": "8"}),
    "prores": _Encoder("prores_ks", "MOV MKV", None),
    "ffv1": _Encoder("ffv1", "MOV MKV AVI", None),
    "mpeg4": _Encoder("mpeg4", "AVI", (31, 2, 1)),
    "mjpeg": _Encoder("mjpeg", "MOV MKV AVI", (31, 2, 1)),
}
_PRORES_PROFILES = ("apco", "apcs", "apcn", "apch", "ap4h", "ap4x")


@dataclass(frozen=True)
class Encoding:
    """An FFmpeg encoder with its settings, and notes on what it cannot hold."""

    encoder: str
    pixel_format: str
    size: Size
    options: dict[str, str]
    notes: tuple[str, ...]


def _codec(own: str, target: Format, asked: str | None) -> str:
    fitting = [name for name, encoder in _ENCODERS.items() if target.name in encoder.containers.split()]
    if asked and asked not in fitting:
        raise DestinationError(f"{target.name} does not hold {asked}: its codecs are {', '.join(fitting)}")
    return asked or (own if own in fitting else fitting[0])


def _pixel_format(frame: av.VideoFrame, size: Size, encoder: str, notes: list[str]) -> str:
    """The planar Y'CbCr form that loses least."""
    own, odd = frame.format, encoder in ("libx264", "libx265", "libsvtav1") and (size[0] % 2 or size[1] % 2)

    def chroma(format: av.VideoFormat) -> int:
        return (
            0
            if len(format.components) < 3 and not format.has_palette
            else format.chroma_width(4) * format.chroma_height(4)
        )

    def loss(format: av.VideoFormat) -> tuple[int, ...]:
        alpha, had_alpha = (any(part.is_alpha for part in each.components) for each in (format, own))
        halved = bool(odd and encoder != "libsvtav1" and 0 < chroma(format) < 16)
        wanted = min(chroma(own), 16)
        short = (halved, depth(format) < depth(own), had_alpha > alpha, chroma(format) < wanted)
        excess = (abs(chroma(format) - wanted), abs(depth(format) - depth(own)), alpha > had_alpha)
        return *short, *excess, format.name.startswith("yuvj") != (encoder == "mjpeg" or own.name.startswith("yuvj"))

    offered = av.Codec(encoder, "w").video_formats or ()
    best = min((each for each in offered if each.name.startswith(("yuv", "gray")) and not each.is_big_endian), key=loss)
    if depth(best) < depth(own):
        if frame.color_trc in (16, 18):
            raise DestinationError(f"its HDR needs {depth(own)} bits, which this codec does not hold")
        notes.append(f"this codec holds {depth(best)} bits: the depth was reduced")
    if any(part.is_alpha for part in own.components) and not best.name.startswith("yuva"):
        notes.append("this codec holds no transparency: dropped")
    if odd and chroma(best) > chroma(own) > 0:
        notes.append("this codec holds an odd size only with full chroma, which some players cannot show")
    return best.name


def choose(
    frame: av.VideoFrame,
    source: av.CodecContext | None,
    size: Size,
    target: Format,
    asked: str | None,
    quality: int | None,
) -> Encoding:
    """The encoding of a clip that starts with `frame`. `source` is its decoder, unless it is made of photos."""
    notes = list[str]()
    dolby = frame.side_data.get("DOVI_METADATA") is not None
    if dolby and frame.color_trc not in (16, 18) and is_full_range(frame):
        raise SourceError("it is Dolby Vision profile 5, whose colours midtone cannot read")
    codec = _codec(own := source.codec.canonical_name if source else "h264", target, asked)
    if source and codec != own and not asked:
        notes.append(f"its {own} video was saved as {codec}")
    encoder = _ENCODERS[codec]
    options = dict(encoder.options)
    if encoder.factors:
        factor = round(np.interp(quality or DEFAULT_QUALITY, (1, DEFAULT_QUALITY, 100), encoder.factors))
        options |= dict.fromkeys(("qmin", "qmax") if codec in ("mpeg4", "mjpeg") else ("crf",), str(factor))
    if source and codec == own == "prores" and source.codec_tag in _PRORES_PROFILES:
        options["profile"] = str(_PRORES_PROFILES.index(source.codec_tag))
    if target.name == "AVI":
        options["bf"] = "0"  # it has no way to say that frames are out of order
    if frame.interlaced_frame and codec in ("h264", "prores", "mpeg4"):
        options["flags"] = "+ildct+ilme"
    return Encoding(encoder.name, _pixel_format(frame, size, encoder.name, notes), size, options, tuple(notes))
