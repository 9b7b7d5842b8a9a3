"""The private endpoints that the page calls. Unlike the API, they may change with it."""

import os
import shutil
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import simplejpeg
from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from midtone import limits
from midtone.fusion.files import FuseOptions
from midtone.image.resampling import reduction
from midtone.models.catalogue import DEFAULT
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.preview import Preview
from midtone.photo.results import Result
from midtone.web.items import Item, ViewCache
from midtone.web.service import Served, Service
from midtone.web.workspace import plain_name

_THUMBNAIL = 240


class OpenItems:
    """The items that the page has open, by their keys."""

    def __init__(self, service: Service) -> None:
        self.service, self.items, self.cache = service, dict[str, Item](), ViewCache()
        self.archives: dict[str, Path] = {}

    def find(self, key: str) -> Item:
        """The item with this key, whose expiry is renewed; or a 404."""
        if (item := self.items.get(key)) is None or not self.service.workspace.holds(item.folder):
            raise HTTPException(404, "it has expired: add it again")
        self.service.workspace.touch(item.folder)
        return item

    def remove(self, item: Item) -> None:
        """Close the item and delete its files. A job that is rendering it stops."""
        item.removed = True
        self.items.pop(item.folder.name, None)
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

    def render(self, item: Item, box: tuple[int, int, int, int], step: int, adjustments: Adjustments | None) -> bytes:
        """A JPEG of a box (left, top, right, bottom) of the picture reduced by `step`. No `adjustments`: as it was."""
        view = self.cache.views(item)[adjustments is not None]
        height, width = (-(-side // step) for side in view.raster.pixels.shape[:2])
        region = slice(box[1], min(box[3], height)), slice(box[0], min(box[2], width))
        tall, wide = (max(span.stop - span.start, 0) for span in region)
        if not 0 < tall * wide <= limits.VIEW_PIXELS:
            raise HTTPException(400, "that part is empty, or larger than a screen")
        fixed = adjustments and isinstance(view, Preview) and view.after(region, step, adjustments)
        pixels = fixed if isinstance(fixed, np.ndarray) else view.before(region, step)
        return simplejpeg.encode_jpeg(pixels, 96, colorsubsampling="444", fastdct=False)

    def add(self, item: Item) -> dict[str, Any]:
        """Open the item, and describe it for the page."""
        _, view = self.cache.views(item)
        step = reduction(view.raster.pixels.shape, _THUMBNAIL)
        item.thumbnail = self.render(item, (0, 0, _THUMBNAIL, _THUMBNAIL), step, Adjustments())
        self.items[item.folder.name] = item
        return {
            "id": item.folder.name,
            "name": (item.fused.destination if item.fused and item.fused.destination else item.source).name,
            "kind": "fused" if item.fused else "clip" if item.format.is_clip else "photo",
            "width": view.raster.width,
            "height": view.raster.height,
            "change": round(view.change, 1) if isinstance(view, Preview) else None,
        }

    def result(self, item: Item, adjustments: Adjustments) -> Result:
        """The full-size result, which is made again only when the adjustments change."""

        def advance(share: float) -> None:
            if item.removed:
                raise HTTPException(404, "it was removed")
            item.progress += share

        if item.fused:
            return item.fused
        with item.rendering:
            if item.result is None or item.result[0] != adjustments:
                item.progress, item.result = 0, None
                shutil.rmtree(folder := item.folder / "result", ignore_errors=True)
                item.result = (
                    adjustments,
                    self.service.fix(item.source, folder, adjustments, FileOptions(), DEFAULT, advance),
                )
            return item.result[1]


async def _open_items(request: Request) -> Any:
    return request.app.state.opened


async def _adjustments(strength: float = 1, exposure: float = 0, denoise: float = 1) -> Adjustments:
    return Adjustments(strength, exposure, denoise)


Opened = Annotated[OpenItems, Depends(_open_items)]
QueryAdjustments = Annotated[Adjustments, Depends(_adjustments)]
Coordinate = Annotated[int, Query(ge=0)]
Keys = Annotated[list[str], Body()]

router = APIRouter(prefix="/page", include_in_schema=False)


def _finished(item: Item) -> Result:
    if (result := item.fused or (item.result and item.result[1])) is None:
        raise HTTPException(404, "its result has not been made")
    return result


@router.get("/limits")
async def limits_of_server(request: Request) -> dict[str, int]:
    return {"bytes": request.app.state.max_bytes, "frames": limits.MAX_FRAMES}


@router.post("/items")
async def add(name: str, request: Request, opened: Opened, service: Served) -> dict[str, Any]:
    with service.views.slot(), opened.new_folder() as folder:
        with (source := folder / plain_name(name)).open("xb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        return await service.views.run(lambda: opened.add(Item(folder, source)))


@router.post("/fusions")
async def fuse(keys: Keys, opened: Opened, service: Served) -> dict[str, Any]:
    frames = [opened.find(key).source for key in keys]

    def work() -> dict[str, Any]:
        result = service.fuse(frames, folder / "result", FuseOptions(), FileOptions())
        return opened.add(Item(folder, Path(shutil.copy(result.source, folder)), result))

    with service.jobs.slot(), opened.new_folder() as folder:
        return await service.jobs.run(work)


@router.post("/kept")
async def keep(keys: Keys, opened: Opened) -> list[str]:
    """Renews the items of a page that is still open, and tells which are left."""
    opened.sweep()
    return [opened.find(key).folder.name for key in keys if key in opened.items]


@router.delete("/items/{key}", status_code=204)
async def remove(key: str, opened: Opened) -> None:
    opened.remove(opened.find(key))


@router.get("/items/{key}/thumbnail")
async def thumbnail(key: str, opened: Opened) -> Response:
    return Response(opened.find(key).thumbnail, media_type="image/jpeg")


@router.get("/items/{key}/view")
async def view(
    key: str,
    left: Coordinate,
    top: Coordinate,
    right: Coordinate,
    bottom: Coordinate,
    step: Annotated[int, Query(ge=1, le=1024)],
    adjustments: QueryAdjustments,
    opened: Opened,
    service: Served,
    before: bool = False,
) -> Response:
    item, box = opened.find(key), (left, top, right, bottom)
    with service.views.slot():
        picture = await service.views.run(lambda: opened.render(item, box, step, None if before else adjustments))
    return Response(picture, media_type="image/jpeg")


@router.post("/items/{key}/result")
async def make_result(key: str, adjustments: QueryAdjustments, opened: Opened, service: Served) -> dict[str, Any]:
    item = opened.find(key)
    with service.jobs.slot(), service.workspace.using(item.folder):
        result = await service.jobs.run(lambda: opened.result(item, adjustments))
    return {"status": result.status, "notes": list(map(service.workspace.hide, result.notes))}


@router.get("/items/{key}/progress")
async def progress(key: str, opened: Opened) -> float:
    return opened.find(key).progress


@router.get("/items/{key}/result")
async def download(key: str, opened: Opened, service: Served) -> Response:
    return service.download(_finished(opened.find(key)))


@router.post("/archives")
async def make_archive(keys: Keys, opened: Opened, service: Served) -> dict[str, str]:
    paths = [path for key in keys if (path := _finished(opened.find(key)).destination)]

    def pack() -> None:
        with zipfile.ZipFile(folder / "midtone.zip", "x", strict_timestamps=False) as archive:
            uses = Counter[str]()
            for path in paths:
                stem, extension = os.path.splitext(path.name)
                uses[path.name.casefold()] += 1  # two folders may each hold an IMG_0001
                count = uses[path.name.casefold()]
                archive.write(path, path.name if count == 1 else f"{stem} ({count}){extension}")
                service.jobs.check()

    with service.jobs.slot(), opened.new_folder() as folder:
        await service.jobs.run(pack)
    opened.archives[folder.name] = folder
    return {"id": folder.name}


@router.get("/archives/{key}")
async def download_archive(key: str, opened: Opened, service: Served) -> Response:
    if (folder := opened.archives.pop(key, None)) is None or not service.workspace.holds(folder):
        raise HTTPException(404, "it has expired")
    return FileResponse(
        folder / "midtone.zip", filename="midtone.zip", background=BackgroundTask(service.workspace.remove, folder)
    )
