"""What the API and the page share: the temporary files, the queues, and the calls to fix and fuse."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Request
from starlette.background import BackgroundTask
from starlette.responses import FileResponse

from midtone import limits
from midtone.batch import fix_file
from midtone.batch.budget import PixelBudget
from midtone.batch.naming import SUFFIX, Output
from midtone.batch.worker import Context, Settings
from midtone.fusion import files as fuse_files
from midtone.image.threads import cores
from midtone.media.storage import media_type
from midtone.models.catalogue import load_model
from midtone.photo.correction import Advance
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import FuseResult, Result
from midtone.web.work_queue import WorkQueue
from midtone.web.workspace import Workspace

if TYPE_CHECKING:
    from midtone.swift.matching import Shot


class Service:
    """Runs jobs on `device`, of which `depth` may be running or waiting."""

    def __init__(self, depth: int, device: str) -> None:
        self.device = device
        self.workspace, self._budget = Workspace(), PixelBudget()
        self.jobs = WorkQueue(min(cores(), limits.SERVER_WORKERS), depth)
        self.views = WorkQueue(limits.SERVER_WORKERS, 4 * depth)
        """Previews have their own queue, so that they never wait for a long job."""

    def fix(
        self,
        source: Path,
        folder: Path,
        adjustments: Adjustments,
        options: FileOptions,
        model: str,
        advance: Advance = lambda share: None,
        like: "Shot | None" = None,
    ) -> Result:
        """Fix a file into `folder`, as the command would."""
        output = replace(Output.parse(f"{folder}/", options.format, one_source=True), temporary=True)
        settings = replace(Settings.of(output, adjustments, options, model, like), tag=SUFFIX)

        def step(share: float) -> None:
            self.jobs.check()
            advance(share)

        with self._budget.share() as reserve:
            return fix_file.run(source, settings, Context(lambda: load_model(model, self.device), reserve, step))

    def fuse(
        self, frames: Sequence[Path], folder: Path, how: fuse_files.FuseOptions, options: FileOptions
    ) -> FuseResult:
        """Fuse a bracket into `folder`, as the command would."""
        output = replace(Output.parse(f"{folder}/", options.format, one_source=True), temporary=True)
        with self._budget.share() as reserve:
            return fuse_files.run(frames, output, replace(how, device=self.device), options, reserve)

    def download(self, result: Result, then: Callable[[], None] | None = None) -> FileResponse:
        """The response that sends a result's file, and calls `then` afterwards."""
        assert result.destination
        notes = quote(json.dumps([self.workspace.hide(note) for note in result.notes]), safe=' "[],:')
        return FileResponse(
            result.destination,
            filename=result.destination.name,
            media_type=media_type(result.destination.name),
            headers={"X-Midtone-Status": result.status, "X-Midtone-Notes": notes},
            background=BackgroundTask(then) if then else None,
        )

    def close(self) -> None:
        """Stop the jobs, and delete every temporary file."""
        self.jobs.close()
        self.views.close()
        self.workspace.close()


async def _service(request: Request) -> Any:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]
