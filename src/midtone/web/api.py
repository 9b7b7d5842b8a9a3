"""The public HTTP API."""

import json
import shutil
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import fields, replace
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import FileResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field

from midtone import limits
from midtone.fusion.files import FuseOptions
from midtone.fusion.methods import list_methods
from midtone.models.catalogue import DEFAULT, list_models, load_model
from midtone.photo.file_options import FileOptions
from midtone.photo.options import SLIDERS, Adjustments, WhiteBalance
from midtone.photo.reference import read_reference
from midtone.photo.results import Result
from midtone.web.service import Served, Service
from midtone.web.workspace import plain_name

# Only names: a path here would let a request read the server's disk.
ModelName = StrEnum("ModelName", {card.name: card.name for card in list_models()})  # type: ignore[misc]
MethodName = StrEnum("MethodName", {name: name for name in list_methods()})  # type: ignore[misc]

VERSION = version("midtone")
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The file that the command would write. `X-Midtone-Status` is `fixed`, `unchanged` or `fused`,"
        " `X-Midtone-Notes` a percent-encoded JSON list of what could not be kept, and `X-Midtone-Controls` a JSON"
        " object of the controls that were applied, if there were any.",
        "content": {"application/octet-stream": {}},
    },
    400: {"description": "An option is wrong"},
    413: {"description": "The upload or the picture is too large"},
    422: {"description": "The file cannot be used; `detail` names the cause"},
    503: {"description": "The queue is full"},
}


class _Queued(APIRoute):
    """Takes a place in the queue before the upload is read, so that one which is turned away costs nothing."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def queued(request: Request) -> Response:
            with request.app.state.service.jobs.slot():
                return await handle(request)

        return queued


class _Files(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: str | None = Field(None, description="The result's extension; by default, the source's")
    quality: int | None = Field(None, description="1 to 100, for lossy formats")
    strip: bool = Field(False, description="Remove metadata, GPS included")
    max_megapixels: float = Field(limits.MAX_MEGAPIXELS, le=limits.MAX_MEGAPIXELS)

    def options(self, codec: str | None = None) -> FileOptions:
        return FileOptions(self.format or None, self.quality, self.strip, False, self.max_megapixels, codec or None)


def _slider(name: str) -> float:
    return Field(0, description=f"From -1 to 1: {SLIDERS[name]}")


class FixForm(_Files):
    file: UploadFile = Field(description="A photo or a clip")
    strength: float = Field(1, description="0 to 1.5")
    exposure: float = Field(0, description="Stops on top of the automatic result, -5 to 5")
    shadows: float = _slider("shadows")
    highlights: float = _slider("highlights")
    contrast: float = _slider("contrast")
    saturation: float = _slider("saturation")
    warmth: float = _slider("warmth")
    tint: float = _slider("tint")
    white_balance: WhiteBalance = Field("keep", description="`auto` makes the light neutral")
    denoise: float = Field(1, description="Up to 1, removes the noise that was exposed; up to 2, also the photo's own")
    like: UploadFile | None = Field(None, description="Another photo of the shoot, whose result this one is to match")
    resize: int | None = Field(None, description="The most pixels that the longer side may have")
    again: bool = Field(False, description="Correct a file although midtone has corrected it before")
    model: ModelName = ModelName(DEFAULT)
    codec: str | None = Field(None, description=f"For clips: {', '.join(limits.CODECS)}")


class FuseForm(_Files):
    files: list[UploadFile] = Field([], description="2 to 16 frames, in any order")
    file: list[UploadFile] = Field([], description="Another name for `files`")
    method: MethodName = MethodName(DEFAULT)
    align: bool = True
    deghost: bool = True


_Form = TypeVar("_Form", FixForm, FuseForm)


def _with_query(form: _Form, request: Request) -> _Form:
    """An option in the address counts too, rather than being ignored in silence."""
    return form.model_validate({**dict(form), **request.query_params}) if request.query_params else form


async def _answer(
    service: Service, uploads: Sequence[UploadFile], work: Callable[[list[Path], Path], Result]
) -> Response:
    folder = service.workspace.new()

    def run() -> Result:
        paths = [folder / str(k) / plain_name(upload.filename) for k, upload in enumerate(uploads)]
        for path, upload in zip(paths, uploads, strict=True):
            path.parent.mkdir()
            with path.open("xb") as file:
                shutil.copyfileobj(upload.file, file)
        return work(paths, folder / "result")

    try:
        with service.workspace.using(folder):
            result = await service.jobs.run(run)
            response = service.download(result, lambda: service.workspace.remove(folder))
            if result.controls:
                response.headers["X-Midtone-Controls"] = json.dumps(result.controls)
            return response
    except BaseException:
        service.workspace.remove(folder)
        raise


router, _jobs = APIRouter(prefix="/api"), APIRouter(route_class=_Queued, responses=_ANSWERS)


@_jobs.post("/fix", response_class=FileResponse)
async def fix(
    form: Annotated[FixForm, Form(media_type="multipart/form-data")], request: Request, service: Served
) -> Response:
    """Fix the exposure of a photo or a clip."""
    form = _with_query(form, request)
    adjustments = Adjustments(**{field.name: getattr(form, field.name) for field in fields(Adjustments)})
    options, model = replace(form.options(form.codec), again=form.again, resize=form.resize), str(form.model)

    def work(paths: list[Path], folder: Path) -> Result:
        like = read_reference(paths[1], load_model(model, service.device), adjustments, options) if form.like else None
        return service.fix(paths[0], folder, adjustments, options, model, like=like)

    return await _answer(service, [form.file, form.like] if form.like else [form.file], work)


@_jobs.post("/fuse", response_class=FileResponse)
async def fuse(
    form: Annotated[FuseForm, Form(media_type="multipart/form-data")], request: Request, service: Served
) -> Response:
    """Fuse an exposure bracket."""
    form = _with_query(form, request)
    chosen = FuseOptions(str(form.method), form.align, form.deghost), form.options()
    return await _answer(service, form.files + form.file, lambda paths, folder: service.fuse(paths, folder, *chosen))


router.include_router(_jobs)


@router.get("/models")
def models() -> list[dict[str, Any]]:
    """The cards of the models that `fix` takes."""
    return msgspec.to_builtins(list_models())


@router.get("/health")
async def health(service: Served) -> dict[str, Any]:
    """Answers at once, however full the queue is."""
    return {"status": "ok", "version": VERSION, "queued": service.jobs.taken, "queue": service.jobs.depth}
