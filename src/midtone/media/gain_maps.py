"""Gain maps, which give a photo's HDR rendition from its ordinary one, and the three ways to describe one.

    alternate = (base + base_offset) * 2 ** gain - alternate_offset    in linear light (ISO 21496-1)

A correction leaves each pixel's gain as it is. It therefore changes both renditions by the same number of stops at each
pixel, and the HDR one stays within the peak that the map was made for.
"""

import math
import struct
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from midtone.media.metadata import exif, xmp
from midtone.media.metadata.item_directory import APPLE_GAIN_MAP, APPLE_PIXELS, HDRGM
from midtone.media.profiles import ColourTags

APPLE_TYPE = "urn:com:apple:photo:2020:aux:hdrgainmap"

_THREE_CHANNELS, _BASE_COLOURS = 0x80, 0x40  # flags of ISO 21496-1, annex C.2.2
_DENOMINATOR = 1_000_000
_ADOBE_DEFAULTS = {"GainMapMin": 0.0, "GainMapMax": math.nan, "Gamma": 1.0, "OffsetSDR": 1 / 64, "OffsetHDR": 1 / 64}
_APPLE_GREY = int.from_bytes(b"L008")


class Channel(NamedTuple):
    """A stored value `v` from 0 to 1 means `low + (high - low) * v ** (1 / gamma)` stops."""

    low: float
    high: float
    gamma: float = 1.0
    base_offset: float = 0.0
    alternate_offset: float = 0.0


@dataclass(frozen=True)
class Parameters:
    """What a gain map's values mean."""

    channels: tuple[Channel, ...]
    """One or three."""
    base_headroom: float
    alternate_headroom: float
    """How many stops above SDR white each rendition is meant to reach."""
    colour: ColourTags | None = None
    """The primaries in which the gains apply, where those are not the base picture's."""
    apple: bool = False
    """The values are on Apple's curve, which `channels` only approximates."""

    def __post_init__(self) -> None:
        numbers = np.array([self.base_headroom, self.alternate_headroom, *np.ravel(self.channels)])
        if not (np.abs(numbers) < 2000).all() or numbers[:2].min() < 0 or min(c.gamma for c in self.channels) <= 0:
            raise ValueError("its parameters are out of range")

    @classmethod
    def from_iso(cls, data: bytes, alternate: ColourTags) -> "Parameters":
        """From the binary form of ISO 21496-1, and the colour tags of the alternate rendition."""
        version, _, flags = struct.unpack_from(">HHB", data)
        if version:
            raise ValueError(f"it needs version {version} of the standard")
        count = 3 if flags & _THREE_CHANNELS else 1
        terms = struct.unpack_from(">" + "iI" * (2 + 5 * count), data, 5)
        numbers = [numerator / denominator for numerator, denominator in zip(terms[::2], terms[1::2], strict=True)]
        channels = tuple(Channel(*numbers[at : at + 5]) for at in range(2, len(numbers), 5))
        own_colours = not flags & _BASE_COLOURS and alternate != ColourTags()
        return cls(channels, numbers[0], numbers[1], alternate if own_colours else None)

    @classmethod
    def from_xmp(cls, packet: bytes | None, photo_exif: bytes | None) -> "Parameters":
        """From the map's packet, in Adobe's or Apple's terms. Older iPhones put the headroom in the photo's EXIF."""
        parsed = xmp.Packet(packet)

        def numbers(name: str, default: float, namespace: str = HDRGM) -> list[float]:
            return [float(value) for value in parsed.values(namespace, name)] or [default]

        if parsed.find(HDRGM, "GainMapMax") is None or parsed.find(APPLE_GAIN_MAP, "HDRGainMapHeadroom") is not None:
            headroom = numbers("HDRGainMapHeadroom", 0, APPLE_GAIN_MAP)[0]
            return cls._from_apple(math.log2(headroom) if headroom else _apple_stops(photo_exif))
        columns = np.broadcast_arrays(*(numbers(name, default) for name, default in _ADOBE_DEFAULTS.items()))
        channels = tuple(Channel(*row) for row in np.transpose(columns).tolist())
        least, most = numbers("HDRCapacityMin", 0)[0], numbers("HDRCapacityMax", max(c.high for c in channels))[0]
        if parsed.values(HDRGM, "BaseRenditionIsHDR") == ["True"]:
            raise ValueError("it leads from HDR to SDR")
        return cls(channels if len(channels) == 3 else channels[:1], least, most)

    @classmethod
    def _from_apple(cls, stops: float) -> "Parameters":
        """The standard's curve that is nearest to Apple's, `1 + (headroom - 1) * v` with `v` decoded as in BT.709."""
        stored = np.linspace(0, 1, 64)
        linear = np.where(stored < 0.081, stored / 4.5, ((stored + 0.099) / 1.099) ** (1 / 0.45))
        wanted = np.log2(1 + (2**stops - 1) * linear)
        gammas = np.linspace(0.4, 1.6, 121)
        curves = stored ** (1 / gammas[:, None])
        highs = (curves * wanted).sum(1) / (curves * curves).sum(1)
        best = np.abs(highs[:, None] * curves - wanted).max(1).argmin()
        return cls((Channel(0, float(highs[best]), float(gammas[best])),), 0, stops, apple=True)

    def on_apple_curve(self) -> "Parameters":
        """For a map that an iPhone describes both ways. Apple's terms have one channel and no way down to SDR."""
        return replace(self, apple=len(self.channels) == 1 and self.alternate_headroom > self.base_headroom == 0)

    def to_iso(self) -> bytes:
        """The binary form of ISO 21496-1."""
        flags = _THREE_CHANNELS * (len(self.channels) == 3) | _BASE_COLOURS * (self.colour is None)
        numbers = [self.base_headroom, self.alternate_headroom, *(number for each in self.channels for number in each)]
        fractions = (struct.pack(">iI", round(number * _DENOMINATOR), _DENOMINATOR) for number in numbers)
        return struct.pack(">HHB", 0, 0, flags) + b"".join(fractions)

    def to_xmp(self) -> bytes:
        """A new packet for the map: in Adobe's terms, which Ultra HDR uses, and in Apple's if it is on their curve."""
        attributes = (
            f'hdrgm:Version="1.0" hdrgm:BaseRenditionIsHDR="False" hdrgm:HDRCapacityMin="{self.base_headroom:f}"'
        )
        attributes += f' hdrgm:HDRCapacityMax="{self.alternate_headroom:f}"'
        elements = ""
        for name, values in zip(_ADOBE_DEFAULTS, zip(*self.channels, strict=True), strict=True):
            if len(set(values)) == 1:
                attributes += f' hdrgm:{name}="{values[0]:f}"'
            else:
                listed = "".join(f"<rdf:li>{value:f}</rdf:li>" for value in values)
                elements += f"<hdrgm:{name}><rdf:Seq>{listed}</rdf:Seq></hdrgm:{name}>"
        if self.apple:
            properties = {
                "apdi:AuxiliaryImageType": APPLE_TYPE,
                "apdi:NativeFormat": _APPLE_GREY,
                "apdi:StoredFormat": _APPLE_GREY,
                "HDRGainMap:HDRGainMapVersion": 0x20000,
                "HDRGainMap:HDRGainMapHeadroom": f"{2**self.alternate_headroom:f}",
            }
            elements += "".join(f"<{name}>{value}</{name}>" for name, value in properties.items())
        packet = xmp.Packet()
        namespaces = f'xmlns:hdrgm="{HDRGM}" xmlns:apdi="{APPLE_PIXELS}" xmlns:HDRGainMap="{APPLE_GAIN_MAP}"'
        packet.add(f"<rdf:Description {namespaces} {attributes}>{elements}</rdf:Description>")
        return bytes(packet)


def _apple_stops(photo_exif: bytes | None) -> float:
    """By Apple's article "Applying Apple HDR effect to your photos", from tags 33 and 48 of the maker note."""
    tags = exif.apple_maker_note(photo_exif)
    if 33 not in tags.entries:
        raise ValueError("its headroom is not stated")
    first, second = (
        numerator / denominator for numerator, denominator in (tags.numbers(k) or (0, 1) for k in (33, 48))
    )
    if first < 1:
        return max(1.8 - 20 * second if second <= 0.01 else 1.601 - 0.101 * second, 0)
    return max(3 - 70 * second if second <= 0.01 else 2.303 - 0.303 * second, 0)


@dataclass(frozen=True, eq=False)
class GainMap:
    """A decoded gain map."""

    pixels: np.ndarray
    """(H, W, 1 or 3) of uint8, upright, at any resolution."""
    parameters: Parameters

    @classmethod
    def of(cls, pixels: np.ndarray, parameters: Parameters) -> "GainMap":
        """From decoded pixels (H, W, C) of uint8 or uint16. Some phones code one channel as a grey colour picture."""
        pixels = pixels if pixels.itemsize == 1 else ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)
        if pixels.shape[2] < 3 or (len(parameters.channels) == 1 and np.ptp(pixels[::4, ::4, :3], axis=2).max() <= 1):
            return cls(np.ascontiguousarray(pixels[..., :1]), parameters)
        return cls(np.ascontiguousarray(pixels[..., :3]), replace(parameters, apple=False))
