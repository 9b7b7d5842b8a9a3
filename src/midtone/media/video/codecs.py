"""Chooses a clip's encoder and its settings: the source's own codec and form, wherever they can be kept."""

import os
import struct
from dataclasses import dataclass, field

import av
import numpy as np

from midtone.errors import DestinationError, SourceError
from midtone.media.catalogue import Format
from midtone.media.video.frames import depth, is_full_range
from midtone.media.video.reader import Clip

os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder otherwise prints its settings

DEFAULT_QUALITY = 75


@dataclass(frozen=True)
class _Encoder:
    name: str
    containers: str
    factors: tuple[float, float, float] | None
    """Its rate factor, or its quantiser, at the qualities 1, `DEFAULT_QUALITY` and 100."""
    options: dict[str, str] = field(default_factory=dict)


_VPX = {"deadline": "good", "cpu-used": "4", "b": "0"}
_ENCODERS = {
    "h264": _Encoder("libx264", "MP4 MOV MKV AVI", (45, 18, 8), {"preset": "medium"}),
    "hevc": _Encoder("libx265", "MP4 MOV MKV", (45, 18, 8), {"preset": "veryfast", "dolbyvision": "0"}),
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
    encoder: str
    pixel_format: str
    options: dict[str, str]
    notes: tuple[str, ...]


def _codec(own: str, target: Format, asked: str | None) -> str:
    fitting = [name for name, encoder in _ENCODERS.items() if target.name in encoder.containers.split()]
    if asked and asked not in fitting:
        raise DestinationError(f"{target.name} does not hold {asked}: its codecs are {', '.join(fitting)}")
    return asked or (own if own in fitting else fitting[0])


def _pixel_format(frame: av.VideoFrame, encoder: str, notes: list[str]) -> str:
    """The planar Y'CbCr form that loses least."""
    own, odd = frame.format, encoder in ("libx264", "libx265", "libsvtav1") and (frame.width % 2 or frame.height % 2)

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


def _mastering(frame: av.VideoFrame) -> list[str]:
    """HDR10's mastering display (SMPTE ST 2086), in the words of x265."""
    if (data := frame.side_data.get("MASTERING_DISPLAY_METADATA")) is None:
        return []
    numerators, denominators = np.reshape(struct.unpack_from("20i", bytes(data)), (10, 2)).T
    *places, darkest, brightest = np.rint(numerators / denominators.clip(1) * ([50_000] * 8 + [10_000] * 2)).astype(int)
    red, green, blue, white = (f"({x},{y})" for x, y in zip(places[::2], places[1::2], strict=True))
    return [f"master-display=G{green}B{blue}R{red}WP{white}L({brightest},{darkest})"]


def choose(clip: Clip, target: Format, asked: str | None, quality: int | None) -> Encoding:
    source, frame, notes = clip.video.codec_context, clip.first, list[str]()
    dolby = frame.side_data.get("DOVI_METADATA") is not None
    if dolby and frame.color_trc not in (16, 18) and is_full_range(frame):
        raise SourceError("it is Dolby Vision profile 5, whose colours midtone cannot read")
    notes += ["dropped, as made for the old exposure: Dolby Vision's metadata"] * dolby
    codec = _codec(own := source.codec.canonical_name, target, asked)
    if codec != own and not asked:
        notes.append(f"its {own} video was saved as {codec}")
    encoder = _ENCODERS[codec]
    options = dict(encoder.options)
    if encoder.factors:
        factor = round(np.interp(quality or DEFAULT_QUALITY, (1, DEFAULT_QUALITY, 100), encoder.factors))
        options |= dict.fromkeys(("qmin", "qmax") if codec in ("mpeg4", "mjpeg") else ("crf",), str(factor))
    if codec == "hevc":
        options["x265-params"] = ":".join(["log-level=none", *_mastering(frame)])
    if codec == own == "prores" and source.codec_tag in _PRORES_PROFILES:
        options["profile"] = str(_PRORES_PROFILES.index(source.codec_tag))
    if target.name == "AVI":
        options["bf"] = "0"  # it has no way to say that frames are out of order
    if frame.interlaced_frame and codec in ("h264", "prores", "mpeg4"):
        options["flags"] = "+ildct+ilme"
    return Encoding(encoder.name, _pixel_format(frame, encoder.name, notes), options, tuple(notes))
