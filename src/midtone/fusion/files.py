"""Fuses the files of one bracket."""

import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from midtone import limits
from midtone.batch import guard, provenance
from midtone.batch.guard import Action
from midtone.batch.naming import FUSED, Output, extension_of
from midtone.batch.planning import Job, named_sidecars
from midtone.batch.recipe import model_name, recipe_of
from midtone.errors import DestinationExistsError, UsageError, about
from midtone.fusion.bracket import Frame, arrange, check_count
from midtone.fusion.methods import Method, list_methods, load_fuser
from midtone.fusion.pipeline import admit_bracket, fuse_bracket
from midtone.image.resizing import fitted, resized
from midtone.image.threads import cores
from midtone.media import mark, sidecars, storage
from midtone.media.catalogue import writable
from midtone.media.files import format_of, read_picture, write_picture
from midtone.media.fitting import check_size, fit
from midtone.media.picture import Admit, Picture
from midtone.models.card import FUSION
from midtone.models.catalogue import DEFAULT, load_model
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.rendering import correct
from midtone.photo.results import FuseResult, Status

_AS_FUSED = Adjustments(strength=0)


@dataclass(frozen=True)
class FuseOptions:
    """The command's options of the same names."""

    method: Method = DEFAULT
    align: bool = True
    deghost: bool = True
    device: str = "cpu"
    reference: Path | None = None
    """The frame whose framing and moving subjects are kept; by default, the middle exposure."""
    adjustments: Adjustments = _AS_FUSED
    """Applied to the fused picture before it is encoded."""

    def reference_among(self, frames: Sequence[Path]) -> int | None:
        """The index of the frame that `reference` names."""
        if self.reference is None:
            return None
        for index, frame in enumerate(frames):
            if storage.same_file(frame, self.reference):
                return index
        raise UsageError(f"the reference {self.reference} is not one of the frames")


def check_frames(sources: Sequence[Path]) -> None:
    """Raise unless these can be the frames of one bracket."""
    check_count(list(map(str, sources)))
    for k, source in enumerate(sources):
        if any(storage.same_file(source, other) for other in sources[:k]):
            raise UsageError(f"{source} is named twice")


def _read(source: Path, admit: Admit) -> tuple[Picture, Frame]:
    with about(source), storage.open_source(source) as file:
        picture = read_picture(file, format_of(source), admit)
        first, *others = picture.pages
        notes = (*picture.notes, *[f"only the first of its {len(picture.pages)} pictures was fused"] * bool(others))
        picture = replace(picture, pages=(replace(first, duration=None),), notes=notes)
        return picture, Frame.of(str(source), first.raster)


@dataclass(frozen=True)
class Decision:
    """What is to be done about a bracket's destination."""

    destination: Path
    action: Action
    request: provenance.Request
    sidecars: tuple[bytes, ...]

    def skipped(self, frames: tuple[Path, ...]) -> FuseResult | None:
        """The result, if there is nothing to do."""
        if self.action in (Action.CREATE, Action.REPLACE):
            return None
        notes = (provenance.UNMARKED_NOTE,) * (self.action is Action.PRESUME)
        return FuseResult(self.request.sources[0], self.destination, Status.SKIPPED, notes, frames=frames)


def _method_name(method: Method) -> str | None:
    if not isinstance(method, str | os.PathLike):
        return type(method).__name__
    if isinstance(method, str) and (name := method.removesuffix(FUSION)) in list_methods():
        return None if name == DEFAULT else name
    return model_name(method)


def decide(job: Job, frames: Sequence[Path], output: Output, how: FuseOptions, options: FileOptions) -> Decision:
    """Judge the destination of a bracket, whose reference frame is the job's source. Raise if it is taken."""
    assert job.destination
    guard.check_not_a_source(list(map(str, frames)), job.destination)
    beside = () if options.strip else guard.read_sidecars(job)
    named = {"method": _method_name(how.method), "reference": how.reference and Path(job.source).name}
    recipe = recipe_of(replace(how, method=DEFAULT, reference=None), options, fused=True, **named)
    request = provenance.Request(
        sorted(frames, key=lambda frame: frame != Path(job.source)),
        guard.with_sidecars(recipe, beside),
        provenance.route(job.source, output, job.destination),
        options.strip,
    )
    return Decision(
        Path(job.destination), guard.decide(job, request, options.overwrite, bool(output.file)), request, beside
    )


def middle_job(source: Path, output: Output) -> Job:
    """The job of a bracket that is fused by itself."""
    destination, _ = output.destination(str(source), format_of(source), tag=FUSED)
    if storage.is_remote(destination):
        raise UsageError(f"fuse writes to folders on this machine, and not to {destination}")
    return Job(str(source), destination, sidecars=named_sidecars(str(source)))


def run(
    sources: Sequence[Path],
    output: Output,
    how: FuseOptions,
    options: FileOptions,
    reserve: Admit = lambda pixels: None,
    decision: Decision | None = None,
) -> FuseResult:
    """Fuse a bracket, unless its result is there. `reserve` is told the pixels of all the frames, once."""
    check_frames(sources)
    reference = how.reference_among(sources)
    first, reserved = threading.Lock(), threading.Event()

    def admit(pixels: int) -> None:
        options.admit(pixels)
        admit_bracket(pixels, len(sources), loading.result())
        with first:
            if not reserved.is_set():
                reserve(pixels * len(sources))
                reserved.set()

    with ThreadPoolExecutor(cores() + 1, "midtone-files") as pool:
        loading = pool.submit(load_fuser, how.method, how.device)
        pictures, shots = map(list, zip(*pool.map(lambda source: _read(source, admit), sources), strict=True))
    shots, middle = arrange(shots, reference)
    frames = tuple(Path(shot.name) for shot in shots)
    source, picture = frames[middle], pictures[sources.index(frames[middle])]
    deep = [each.bits or 16 for each in pictures if each.pages[0].raster.pixels.itemsize == 2]
    del pictures
    decision = decision or decide(middle_job(source, output), frames, output, how, options)
    if skipped := decision.skipped(frames):
        return skipped
    destination, format = decision.destination, format_of(source)
    target, _ = writable(extension_of(str(destination)))
    check_size(picture, target, options.resize)
    fused = fuse_bracket(shots, middle, loading.result(), how.align, how.deghost, borrowed=False)
    raster = resized(fused.raster, *fitted(fused.raster.pixels.shape, options.resize))
    correct([raster], lambda: load_model(device=how.device), how.adjustments)
    bits = max(deep) if deep and max(deep) < 16 and fused.raster.pixels.dtype.kind == "u" else None
    picture = replace(
        picture, pages=(replace(page := picture.pages[0], raster=raster, source_shape=page.full_shape),), bits=bits
    )
    picture = fit(sidecars.apply(picture, decision.sidecars), format, target, options.strip)
    with storage.commit(
        destination, decision.action is Action.REPLACE, like=decision.request.sources[0].stat()
    ) as file:
        write_picture(picture, file, target, options.quality)
        mark.write(file, target, decision.request.mark(corrected=False))
    aligned, deghosted = (tuple(map(Path, names)) for names in (fused.aligned, fused.deghosted))
    return FuseResult(source, destination, Status.FUSED, picture.notes, None, None, frames, aligned, deghosted)


def fuse_files(
    sources: Iterable[str | os.PathLike[str]],
    destination: str | os.PathLike[str] | None = None,
    *,
    method: Method = DEFAULT,
    align: bool = True,
    deghost: bool = True,
    reference: str | os.PathLike[str] | None = None,
    device: str = "auto",
    format: str | None = None,
    quality: int | None = None,
    strip: bool = False,
    overwrite: bool = False,
    max_megapixels: float = limits.MAX_MEGAPIXELS,
) -> FuseResult:
    """Fuse a bracket into `destination`, a file or a folder, or else as `NAME-fused.EXT` beside its reference frame.

    The options are those of `fuse` and of the command. Any failure raises a `MidtoneError` and leaves no file behind.
    """
    paths = [Path(sources)] if isinstance(sources, str | os.PathLike) else list(map(Path, sources))
    output = Output.parse(destination, format, True)
    options = FileOptions(format, quality, strip, overwrite, max_megapixels)
    how = FuseOptions(method, align, deghost, device, None if reference is None else Path(reference))
    if (result := run(paths, output, how, options)).status is Status.SKIPPED:
        raise DestinationExistsError(f"{result.destination} exists already; --overwrite replaces it")
    return result
