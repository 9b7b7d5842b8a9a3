"""Encodes anew the sound of an old container, where the result's players would not know its codec."""

from contextlib import suppress

import av
from av import Packet
from av.container import OutputContainer

_PLAYABLE = ("aac", "ac3", "eac3", "mp3")
_BITS_PER_CHANNEL = 128_000  # a second, which is transparent


def is_playable(stream: av.AudioStream, target: str) -> bool:
    """Whether the sound can be copied into a container of this name."""
    return target != "WebM" and stream.codec_context.codec.canonical_name in _PLAYABLE


class SoundTranscoder:
    """Adds a track of AAC, or in WebM of Opus, and fills it from the packets of `source`."""

    def __init__(self, output: OutputContainer, source: av.AudioStream, target: str) -> None:
        self._output, self._decoder = output, source.codec_context
        self.codec, channels = "Opus" if target == "WebM" else "AAC", self._decoder.layout.nb_channels
        encoder = av.Codec("libopus" if target == "WebM" else "aac", "w")
        rate = self._decoder.sample_rate if self._decoder.sample_rate in (encoder.audio_rates or ()) else 48_000
        self.stream: av.AudioStream = output.add_stream(  # type: ignore[assignment]
            encoder.name, rate, layout=f"{channels}c", bit_rate=min(_BITS_PER_CHANNEL, 3 * rate) * channels
        )
        self._samples: int | None = None
        self._form: object = None

    def write(self, packet: Packet | None) -> None:
        """Take the next packet, or None at the end. One that cannot be decoded leaves a gap, as in a player."""
        frames = []
        with suppress(av.InvalidDataError):
            frames = self._decoder.decode(packet)
        context = self.stream.codec_context
        for frame in frames:
            if self._form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                self._form, self._resampler = (
                    form,
                    av.AudioResampler(context.format, context.layout, context.sample_rate),
                )
            due = round((frame.time or 0) * context.sample_rate)
            if self._samples is None or due - self._samples > context.sample_rate / 10:
                self._samples = due
            for part in self._resampler.resample(frame):
                part.pts, part.time_base = self._samples, av.AVRational(1, context.sample_rate)
                self._samples += part.samples
                self._output.mux(self.stream.encode(part))
        if packet is None:
            self._output.mux(self.stream.encode(None))
