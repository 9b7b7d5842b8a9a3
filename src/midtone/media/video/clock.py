"""Makes one timeline, starting at zero, of the clocks in a broadcast or camcorder stream."""

from av import Packet, time_base

_BACK, _FORWARD = 0.2, 10.0  # seconds by which a track's time must jump for its clock to count as restarted


class ContinuousClock:
    """Such a stream starts at any time, and its clock restarts wherever two recordings were joined."""

    def __init__(self, start_time: int | None) -> None:
        """`start_time` is in FFmpeg's microseconds."""
        self._offsets: dict[int, float] = {}
        self._latest = -(start_time or 0) / time_base
        self._expected: dict[int, float] = {}

    def adjust(self, packet: Packet) -> None:
        """Move a packet's times onto the timeline."""
        track = packet.stream_index
        offset = self._offsets.setdefault(track, self._latest)
        if packet.dts is not None and packet.stream and packet.stream.type in ("video", "audio"):
            time = float(packet.dts * packet.time_base)
            expected = self._expected.get(track, time + offset)
            if not -_BACK < time + offset - expected < _FORWARD:
                # The first track to cross a joint sets the offset and the others take it, so they stay in step.
                if not -_BACK < time + self._latest - expected < _FORWARD:
                    self._latest = expected - time
                offset = self._offsets[track] = self._latest
            self._expected[track] = time + offset + float((packet.duration or 0) * packet.time_base)
        ticks = round(offset / float(packet.time_base))
        packet.pts, packet.dts = (None if each is None else each + ticks for each in (packet.pts, packet.dts))
