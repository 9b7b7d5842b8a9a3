"""The private endpoints that the page calls. Unlike the API, they may change with it."""

import json
import os
import tempfile
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse
from pydantic import Base64Bytes
from starlette.background import BackgroundTask

from midtone.batch.sources import is_passed_over
from midtone.media.catalogue import ANY_BY_EXTENSION, CLIPS, WRITABLE, identify
from midtone.models.catalogue import list_models
from midtone.photo.results import Result
from midtone.web.edits import Bracket, Download, Viewport
from midtone.web.items import Item
from midtone.web.open_items import OpenItems
from midtone.web.service import Served
from midtone.web.workspace import plain_name

_ARCHIVE = "midtone.zip"


async def _open_items(request: Request) -> Any:
    return request.app.state.opened


Opened = Annotated[OpenItems, Depends(_open_items)]
Keys = Annotated[list[str], Body()]

router = APIRouter(prefix="/page", include_in_schema=False)


def _finished(item: Item) -> Result:
    if (result := item.result) is None:
        raise HTTPException(409, "its result has not been made")
    return result[1]


def _is_source(path: str, head: bytes | None) -> bool:
    if is_passed_over(tuple(path.split("/"))):
        return False
    if (extension := os.path.splitext(path)[1].lower()) in ANY_BY_EXTENSION or head is None:
        return True
    with tempfile.TemporaryFile() as file:
        file.write(head)
        file.seek(0)
        return identify(file, extension) is not None


@router.get("/options")
def options(request: Request) -> dict[str, Any]:
    """The limits and the choices that the page offers."""
    return {
        "bytes": request.app.state.max_bytes,
        "models": [{"name": card.name, "summary": card.summary} for card in list_models()],
        "formats": [
            {"name": each.name, "extension": each.extensions[0][1:], "clip": each.is_clip}
            for each in (*WRITABLE, *CLIPS)
        ],
    }


@router.post("/sources")
def sources(files: Annotated[list[tuple[str, Base64Bytes | None]], Body()]) -> list[bool]:
    """Whether the command would take each file, given its path inside a folder and its first bytes.

    A file that the user picked by itself has no bytes here. It is tried whatever it holds, and gets its own error.
    """
    return [_is_source(path, head) for path, head in files]


@router.post("/heartbeat")
async def heartbeat(keys: Keys, opened: Opened) -> dict[str, float]:
    """Renew a page's items. The answer has those that still exist, each with the progress of its latest job."""
    return {key: item.progress for key in keys if (item := opened.renew(key))}


@router.post("/items")
async def upload(name: str, request: Request, opened: Opened, service: Served) -> dict[str, Any]:
    """Open the photo or clip that is the request's body."""
    with service.views.slot(), opened.new_folder() as folder:
        with (source := folder / plain_name(name)).open("xb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        return await service.views.run(lambda: opened.open(source))


@router.post("/fusions")
async def fuse(bracket: Bracket, opened: Opened, service: Served) -> dict[str, Any]:
    """Open the fusion of some items."""
    with service.jobs.slot(), opened.using(*bracket.frames) as frames, opened.new_folder() as folder:
        return await service.jobs.run(lambda: opened.fuse(frames, bracket.reference, folder))


@router.delete("/items/{key}", status_code=204)
async def remove(key: str, opened: Opened) -> None:
    """Close an item."""
    opened.remove(opened.find(key))


@router.get("/items/{key}/source")
async def source(key: str, opened: Opened) -> Response:
    """The upload itself. A page that was reloaded fetches it back, to be able to outlive the server."""
    return FileResponse(opened.find(key).source, media_type="application/octet-stream")


@router.post("/items/{key}/view")
async def view(key: str, viewport: Viewport, opened: Opened, service: Served, thumbnail: bool = False) -> Response:
    """A preview as a JPEG, with the automatic controls as JSON in `X-Midtone-Controls`."""
    with service.views.slot(), opened.using(key) as [item]:
        if not thumbnail:
            opened.cache.on_screen = item
        picture, controls = await service.views.run(lambda: opened.view(item, viewport))
    return Response(picture, media_type="image/jpeg", headers={"X-Midtone-Controls": json.dumps(controls)})


@router.post("/items/{key}/result")
async def make_result(key: str, download: Download, opened: Opened, service: Served) -> dict[str, Any]:
    """Make an item's full-size file, in place of any that is being made."""
    with service.jobs.slot(), opened.using(key) as [item]:
        item.wanted = download
        result = await service.jobs.run(lambda: opened.result(item, download))
    return {"status": result.status, "notes": list(map(service.workspace.hide, result.notes))}


@router.delete("/items/{key}/result", status_code=204)
async def cancel_result(key: str, opened: Opened) -> None:
    """Stop making an item's file."""
    opened.find(key).wanted = None


@router.get("/items/{key}/result")
async def download_result(key: str, opened: Opened, service: Served) -> Response:
    """The file that was made last."""
    return service.download(_finished(opened.find(key)))


@router.post("/archives")
async def make_archive(keys: Keys, opened: Opened, service: Served) -> dict[str, str]:
    """Pack the files that were made last into one ZIP file."""
    with service.jobs.slot(), opened.using(*keys) as items, opened.new_folder() as folder:
        paths = [path for item in items if (path := _finished(item).destination)]
        await service.jobs.run(lambda: opened.pack(paths, folder / _ARCHIVE))
    opened.archives[folder.name] = folder
    return {"key": folder.name}


@router.get("/archives/{key}")
async def download_archive(key: str, opened: Opened, service: Served) -> Response:
    """The ZIP file, which is deleted once it is sent."""
    if (folder := opened.archives.pop(key, None)) is None or not service.workspace.holds(folder):
        raise HTTPException(404, "it has expired")
    cleanup = BackgroundTask(service.workspace.remove, folder)
    return FileResponse(folder / _ARCHIVE, filename=_ARCHIVE, background=cleanup)
