"""The measuring pass: notes each frame's brightness and each cut, and meters a few frames a second."""

from array import array
from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from weakref import finalize

import numpy as np

from midtone.image.ranges import Planes
from midtone.image.raster import Raster
from midtone.models.interface import Model
from midtone.photo.options import Adjustments
from midtone.video.changes import JUMP, FrameLevels, Motion
from midtone.video.metering import Bounds, Reading, meter
from midtone.video.signals import TRANSIENT_SECONDS

_LEVEL_STEP = 0.12  # the change of log level after which a frame is metered ahead of its time


class DiskList:
    """Float32 arrays of one shape, which move to a temporary file so that a long clip takes no more memory."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(1 << 20)  # noqa: SIM115 (it is closed with the list)
        finalize(self, self._file.close)

    def __setitem__(self, index: int, values: np.ndarray) -> None:
        self._shape, self._bytes = values.shape, 4 * values.size
        self._file.seek(int(index) * self._bytes)
        self._file.write(values.astype(np.float32).tobytes())

    def __getitem__(self, index: int) -> Planes:
        self._file.seek(int(index) * self._bytes)
        return np.frombuffer(self._file.read(self._bytes), np.float32).reshape(self._shape).copy()


class Analysis:
    """Takes the frames of a clip in their order, and meters one at least every `interval` seconds."""

    first: Reading

    def __init__(self, model: Model, adjustments: Adjustments, interval: float) -> None:
        self.model, self.adjustments, self._interval = model, adjustments, interval
        self.times, self.means, self.levels, self.shifts = (array("d") for _ in range(4))
        self.black, self.cuts = array("b"), list[int]()
        self.metered, self.grey = array("q"), array("b")
        """The number of each reading's frame, and whether that has no colour."""
        self.settings, self.thumbnails, self.bounds = DiskList(), DiskList(), DiskList()
        self._motion = Motion()
        self._last: FrameLevels | None = None
        self._before_cut: FrameLevels | None = None

    def _note_cut(self, last: FrameLevels, frame: FrameLevels, time: float) -> bool:
        """A change of light alone is no cut. Nor is a flash, after which the scene before it returns."""
        distance = frame.distance(last)
        same = frame.same_scene(last) if self._motion.is_exceeded_by(distance) else True
        if same or (same is None and distance < JUMP and (frame.black or not last.black)):
            self._motion.add(distance, time - self.times[-2])
            return False
        before, self._before_cut = self._before_cut, last
        recent = before and time - self.times[self.cuts[-1]] <= TRANSIENT_SECONDS
        if before and recent and (frame.distance(before) < JUMP / 3 and frame.same_scene(before) is not False):
            self.cuts.pop()
            self._before_cut = None
        else:
            self.cuts.append(len(self.times) - 1)
        return True

    def add(self, thumbnail: Planes, frame: Callable[[], Raster], time: float, cut: bool = False) -> None:
        """Take a frame's grey thumbnail. `frame` gives a reduced copy, and is called only if that is to be metered."""
        levels, last = FrameLevels(thumbnail), self._last
        self._last, number = levels, len(self.times)
        self.times.append(time)
        self.means.append(levels.mean)
        self.levels.append(levels.level)
        self.black.append(levels.black)
        self.shifts.append(levels.shift(last or levels))
        if last is None or cut:
            self.cuts.append(number)
            self._before_cut = None
        elif not self._note_cut(last, levels, time):
            previous = self.metered[-1]
            if time - self.times[previous] < self._interval and abs(levels.level - self.levels[previous]) < _LEVEL_STEP:
                return
        self._store(number, meter(frame(), self.model, self.adjustments))

    def _store(self, number: int, reading: Reading) -> None:
        if not (index := len(self.metered)):
            self.first = reading
        self.settings[index], self.thumbnails[index] = reading.settings, reading.thumbnail
        self.bounds[index] = np.array(reading.bounds)
        self.metered.append(number)
        self.grey.append(reading.correction.grey)

    def shared_bounds(self, readings: np.ndarray) -> Bounds:
        """The bounds that hold the picture of all these readings."""
        found = np.array([self.bounds[index] for index in readings])
        return Bounds(*found[:, :2].min(0).tolist(), *found[:, 2:].max(0).tolist())
