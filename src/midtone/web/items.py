"""A photo, clip or fusion that the page has open, and a cache of the few that are held decoded."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from midtone import limits
from midtone.media import storage
from midtone.media.files import check_megapixels, format_of, read_picture
from midtone.media.metadata.capture import read_capture
from midtone.media.picture import Admit
from midtone.models.catalogue import load_model
from midtone.photo.preview import Preview, View
from midtone.photo.results import Result
from midtone.web.edits import Download, Edit


@dataclass(eq=False)
class Item:
    """One photo, clip or fusion, with its folder in the workspace and its latest result."""

    folder: Path
    source: Path
    """For a fusion, its reference frame."""
    frames: Sequence[Path] = ()
    """A fusion's own copies of its frames."""
    fused: Result | None = None
    corrected: bool = False
    """It is a result of `fix`, and so gets no second automatic correction."""
    start: float | None = None
    """For a clip, the time in seconds of the frame that is shown first."""
    wanted: Download | None = None
    """What was last asked for. A job that is making anything else stops."""
    result: tuple[Download, Result] | None = None
    progress: float = 0.0
    decoding: threading.Lock = field(default_factory=threading.Lock)
    rendering: threading.Lock = field(default_factory=threading.Lock)

    @property
    def key(self) -> str:
        """Its name in addresses, which cannot be guessed."""
        return self.folder.name


def _read(path: Path, admit: Admit, time: float | None) -> View:
    format = format_of(path, clips=True)
    with storage.open_source(path) as file:
        if not format.is_clip:
            page = read_picture(file, format, admit).pages[0]
            return View(page.raster, read_capture(page.metadata.exif))
        from midtone.media.video.poster import read_frame

        return View(read_frame(file, format, admit, time or 0))


class Decoded:
    """An item's pixels, or those of a clip's frame at `time`, with the preview that was last asked for."""

    def __init__(self, item: Item, time: float | None, admit: Admit) -> None:
        self.time, self._automatic = time, not item.corrected
        self.original = self.base = _read(item.source, admit, time)
        """The original is what "before" shows, and the base what an edit starts from."""
        if item.fused and item.fused.destination:
            self.base = _read(item.fused.destination, admit, time)
        self.pixels = sum(view.raster.height * view.raster.width for view in {self.original, self.base})
        self._latest: tuple[object, Preview] | None = None

    def preview(self, edit: Edit) -> Preview:
        """The preview for the edit's model."""
        if (latest := self._latest) is None or latest[0] != edit.model:
            model = load_model(str(edit.model), "cpu")
            self._latest = latest = edit.model, Preview(self.base, model, self._automatic)
        return latest[1]


class DecodedCache:
    """A least-recently-used cache of decoded items, limited in number and in pixels."""

    def __init__(self) -> None:
        self._held: OrderedDict[Item, Decoded] = OrderedDict()
        self._lock = threading.Lock()
        self.on_screen: Item | None = None
        """It is dropped last, so that uploads and thumbnails do not slow its sliders."""

    def _make_room(self, pixels: int) -> None:
        check_megapixels(pixels)
        with self._lock:
            if (shown := self.on_screen) and shown in self._held:
                self._held.move_to_end(shown)
            while len(self._held) >= limits.PREVIEWS or (
                self._held and pixels + sum(each.pixels for each in self._held.values()) > limits.PREVIEW_PIXELS
            ):
                self._held.popitem(last=False)

    def get(self, item: Item, time: float | None = None) -> Decoded:
        """The item's pixels, decoded if need be."""
        time = item.start if time is None else time
        with item.decoding:
            if (decoded := self._held.get(item)) is None or decoded.time != time:
                self.forget(item)
                decoded = Decoded(item, time, self._make_room)
            with self._lock:
                self._held[item] = decoded
                self._held.move_to_end(item)
            return decoded

    def forget(self, item: Item) -> None:
        """Drop the item's pixels."""
        with self._lock:
            self._held.pop(item, None)
