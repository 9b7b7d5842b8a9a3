"""The photos and clips that the page has open, and the few of them that are held decoded."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path

from midtone import limits
from midtone.media.catalogue import Format
from midtone.media.files import check_megapixels, format_of
from midtone.models.catalogue import load_model
from midtone.photo.options import Adjustments
from midtone.photo.preview import Preview, View, read_still
from midtone.photo.results import Result


@dataclass(eq=False)
class Item:
    """One photo, clip or fusion on the page, with its folder in the workspace and its latest result."""

    folder: Path
    source: Path
    """For a fusion, its middle exposure."""
    fused: Result | None = None
    result: tuple[Adjustments, Result] | None = None
    progress: float = 0.0
    thumbnail: bytes = b""
    removed: bool = False
    decoding: threading.Lock = field(default_factory=threading.Lock)
    rendering: threading.Lock = field(default_factory=threading.Lock)

    @property
    def format(self) -> Format:
        """The source's file format."""
        return format_of(self.source, clips=True)


class ViewCache:
    """A least-recently-used cache of decoded items, limited in number and in pixels."""

    def __init__(self) -> None:
        self._held: OrderedDict[Item, tuple[View, View]] = OrderedDict()
        self._lock = threading.Lock()

    def _make_room(self, pixels: int) -> None:
        check_megapixels(pixels)
        with self._lock:
            while (
                self._held
                and pixels
                + sum(view.raster.height * view.raster.width for views in self._held.values() for view in set(views))
                > limits.PREVIEW_PIXELS
            ) or len(self._held) >= limits.PREVIEWS:
                self._held.popitem(last=False)

    def views(self, item: Item) -> tuple[View, View]:
        """The item's before and after views, decoded if need be."""
        with item.decoding:
            if (views := self._held.get(item)) is None:
                raster = read_still(item.source, item.format, self._make_room)
                if item.fused and (path := item.fused.destination):
                    views = View(raster), View(read_still(path, format_of(path), self._make_room))
                else:
                    views = (preview := Preview(raster, load_model(device="cpu"))), preview
            with self._lock:
                self._held[item] = views
                self._held.move_to_end(item)
            return views

    def forget(self, item: Item) -> None:
        """Drop the item's pixels."""
        with self._lock:
            self._held.pop(item, None)
