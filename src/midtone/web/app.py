"""Builds the ASGI application: its routes, error responses and housekeeping."""

import asyncio
import errno
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from midtone.errors import (
    MidtoneError,
    MissingExtraError,
    ModelError,
    TooLargeError,
    UsageError,
    cause,
    is_out_of_memory,
)
from midtone.models.catalogue import load_model
from midtone.web import api, page
from midtone.web.guard import Access, Guard
from midtone.web.open_items import OpenItems
from midtone.web.service import Service

_SWEEP_SECONDS = 60
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}
"""Python takes these from the system, and a Windows registry may call a script plain text, which no browser runs."""


def _status(error: Exception) -> int:
    if isinstance(error, TooLargeError):
        return 413
    if any(getattr(each, "errno", None) in (errno.ENOSPC, errno.EDQUOT) for each in (error, error.__cause__)):
        return 507
    if isinstance(error, UsageError | ModelError | MissingExtraError | ClientDisconnect):
        return 400
    return 503 if is_out_of_memory(error) else 422 if isinstance(error, MidtoneError) else 500


async def _failed(request: Request, error: Exception) -> JSONResponse:
    detail = error.strerror if isinstance(error, OSError) and error.strerror else cause(error)
    return JSONResponse({"detail": request.app.state.service.workspace.hide(detail)}, _status(error))


async def _invalid(request: Request, error: Any) -> JSONResponse:
    """One line, as every other error has, and without the input, which may be a file."""
    if request.url.path.startswith(page.router.prefix):  # the user did not write that request
        return JSONResponse({"detail": "this page does not match the running version of midtone: reload it"}, 400)
    return JSONResponse({"detail": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 400)


def create_app(access: Access, max_bytes: int, depth: int, device: str) -> FastAPI:
    """The server. `max_bytes` limits a request, and `depth` the number of jobs that may run or wait."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.service = service = Service(depth, device)
        app.state.opened = opened = OpenItems(service)

        async def housekeeping() -> None:
            await service.views.run(lambda: load_model(device="cpu"))
            while True:
                service.workspace.sweep()
                opened.sweep()
                await asyncio.sleep(_SWEEP_SECONDS)

        background = asyncio.create_task(housekeeping())
        try:
            yield
        finally:
            background.cancel()
            service.close()

    for extension, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, extension)
    app = FastAPIOffline(redoc_url=None, title="midtone", version=api.VERSION, lifespan=lifespan)
    app.state.max_bytes = max_bytes
    for kind in (MidtoneError, OSError, MemoryError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _failed)
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(ValidationError, _invalid)
    app.include_router(api.router)
    app.include_router(page.router)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    app.add_middleware(Guard, access=access, max_bytes=max_bytes)
    return app
