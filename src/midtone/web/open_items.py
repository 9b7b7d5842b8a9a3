"""The work behind the page's endpoints: opening, previewing, fusing and saving its items."""

import os
import shutil
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import simplejpeg
from fastapi import HTTPException

from midtone import limits
from midtone.batch.provenance import is_corrected
from midtone.fusion.files import FuseOptions
from midtone.media import storage
from midtone.media.files import check_megapixels, format_of
from midtone.models.catalogue import load_model
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.preview import before_sliders
from midtone.photo.reference import read_reference
from midtone.photo.results import Result
from midtone.web.edits import Download, Edit, Viewport
from midtone.web.items import DecodedCache, Item
from midtone.web.service import Service

if TYPE_CHECKING:
    from midtone.swift.matching import Shot

_AS_FUSED = Download(Edit(Adjustments(strength=0)))


class OpenItems:
    """The items that the page has open, by their keys."""

    def __init__(self, service: Service) -> None:
        self.service, self.items, self.cache = service, dict[str, Item](), DecodedCache()
        self.archives: dict[str, Path] = {}

    def renew(self, key: str) -> Item | None:
        """The item with this key, if there is one, whose time to expiry starts again."""
        if (item := self.items.get(key)) is None or not self.service.workspace.holds(item.folder):
            return None
        self.service.workspace.touch(item.folder)
        return item

    def find(self, key: str) -> Item:
        """As `renew`, but raises a 404."""
        if item := self.renew(key):
            return item
        raise HTTPException(404, "the server no longer has it")

    @contextmanager
    def using(self, *keys: str) -> Iterator[list[Item]]:
        """The items, whose files stay during the block even if the user removes them."""
        items = list(map(self.find, keys))
        with ExitStack() as stack:
            for item in items:
                stack.enter_context(self.service.workspace.using(item.folder))
            yield items

    def remove(self, item: Item) -> None:
        """Close the item and delete its files. A job that is saving it stops."""
        item.wanted = None
        self.items.pop(item.key, None)
        self.cache.forget(item)
        self.service.workspace.remove(item.folder)

    def sweep(self) -> None:
        """Close the items whose folders have expired."""
        for item in list(self.items.values()):
            if not self.service.workspace.holds(item.folder):
                self.remove(item)

    @contextmanager
    def new_folder(self) -> Iterator[Path]:
        """A new folder in the workspace, which is removed if the block raises."""
        workspace = self.service.workspace
        try:
            with workspace.using(folder := workspace.new()):
                yield folder
        except BaseException:
            workspace.remove(folder)
            raise

    def _register(self, item: Item, name: str, kind: str, **more: object) -> dict[str, Any]:
        decoded = self.cache.get(item)
        preview, raster = decoded.preview(Edit()), decoded.base.raster
        facts = {"width": raster.width, "height": raster.height, "change": round(preview.change, 1)}
        automatic = {} if item.fused else preview.controls(Adjustments())
        self.items[item.key] = item
        return {"key": item.key, "name": name, "kind": kind, "automatic": automatic, **facts, **more}

    def open(self, source: Path) -> dict[str, Any]:
        """Open an upload that lies in its own folder, and describe it for the page."""
        item, format = Item(source.parent, source, corrected=is_corrected(source)), format_of(source, clips=True)
        if not format.is_clip:
            return self._register(item, source.name, "photo", corrected=item.corrected)
        from midtone.media.video.poster import inspect_clip

        with storage.open_source(source) as file:
            length, item.start = inspect_clip(file, format, check_megapixels)
        return self._register(item, source.name, "clip", corrected=item.corrected, length=length, start=item.start)

    def fuse(self, items: Sequence[Item], reference: int | None, folder: Path) -> dict[str, Any]:
        """Fuse the items into a new one in `folder`, and describe it for the page."""
        frames = [folder / str(k) / item.source.name for k, item in enumerate(items)]
        for frame, item in zip(frames, items, strict=True):
            frame.parent.mkdir()
            shutil.copy(item.source, frame)
        how = FuseOptions(reference=dict(enumerate(frames)).get(-1 if reference is None else reference))
        fused = self.service.fuse(frames, folder / "fused", how, FileOptions())
        assert fused.destination
        item = Item(folder, fused.source, frames, fused)
        return self._register(item, fused.destination.name, "fusion", reference=frames.index(fused.source))

    def _reference(self, item: Item, edit: Edit) -> "Shot | None":
        if edit.like is None or item.start is not None:  # a clip cannot be matched
            return None
        if (other := self.items.get(edit.like)) is None:
            raise HTTPException(404, "the photo that it is matched to is not open")
        return read_reference(other.source, load_model(str(edit.model), "cpu"), before_sliders(edit.adjustments))

    def view(self, item: Item, viewport: Viewport) -> tuple[bytes, dict[str, float]]:
        """A JPEG of the viewport, and the controls that were set automatically."""
        decoded, step, (left, top, right, bottom) = self.cache.get(item, viewport.time), viewport.step, viewport.box
        height, width = (-(-side // step) for side in decoded.base.raster.pixels.shape[:2])
        region = slice(top, min(bottom, height)), slice(left, min(right, width))
        tall, wide = (max(span.stop - span.start, 0) for span in region)
        if not 0 < tall * wide <= limits.VIEW_PIXELS or step > max(decoded.base.raster.pixels.shape[:2]):
            raise HTTPException(400, "that part is empty, or larger than a screen")
        if edit := viewport.edit:
            preview, like = decoded.preview(edit), self._reference(item, edit)
            pixels = preview.after(region, step, edit.adjustments, like, viewport.draft)
            controls = preview.controls(edit.adjustments, like)
        else:
            pixels, controls = decoded.original.before(region, step), {}
        return simplejpeg.encode_jpeg(pixels, 96, colorsubsampling="444", fastdct=False), controls

    def _make(self, item: Item, download: Download, folder: Path) -> Result:
        def advance(share: float) -> None:
            if item.wanted != download:
                raise HTTPException(409, "it was cancelled")
            item.progress += share

        advance(0)
        edit = download.edit
        if not item.fused:
            chosen = edit.adjustments, download.options, str(edit.model)
            return self.service.fix(item.source, folder, *chosen, advance, self._reference(item, edit))
        if download == _AS_FUSED:
            return item.fused
        # Fused again, because editing the fused file would compress it twice.
        how = FuseOptions(reference=item.source, adjustments=edit.adjustments)
        return self.service.fuse(item.frames, folder, how, download.options)

    def result(self, item: Item, download: Download) -> Result:
        """The full-size file, which is made again only when the settings change."""
        with item.rendering:
            if item.result is None or item.result[0] != download:
                item.progress, item.result = 0, None
                shutil.rmtree(folder := item.folder / "result", ignore_errors=True)
                item.result = download, self._make(item, download, folder)
            return item.result[1]

    def pack(self, paths: Sequence[Path], archive: Path) -> None:
        """Write a ZIP file. Equal names are numbered, because two folders may each hold an IMG_0001."""
        with zipfile.ZipFile(archive, "x", strict_timestamps=False) as file:
            uses = Counter[str]()
            for path in paths:
                stem, extension = os.path.splitext(path.name)
                uses[path.name.casefold()] += 1
                count = uses[path.name.casefold()]
                file.write(path, path.name if count == 1 else f"{stem} ({count}){extension}")
                self.service.jobs.check()
