"""Plans and fuses all the brackets that some files, patterns or folders mean."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from midtone.batch import guard
from midtone.batch.naming import FUSED, Output, stem
from midtone.batch.planning import EARLIER_RESULT, Job, Plan
from midtone.batch.sources import expand
from midtone.errors import ModelError, SourceError, UsageError, about, cause
from midtone.fusion import files
from midtone.fusion.grouping import Photo, group, in_order
from midtone.image.threads import cores
from midtone.media import storage
from midtone.photo.file_options import FileOptions
from midtone.photo.results import FuseResult, Result, Status


@dataclass(frozen=True)
class Bracket:
    """The job of its middle exposure, and its frames, darkest first."""

    job: Job
    frames: tuple[Path, ...]


@dataclass
class Shoot:
    """What was found among some photos."""

    brackets: list[Bracket] = field(default_factory=list)
    singles: list[Path] = field(default_factory=list)
    failed: list[Result] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    extensions: Counter[str] = field(default_factory=Counter)


def _plan(paths: list[str], output: Output, recursive: bool) -> Plan:
    if remote := [each for each in (*paths, output.file or output.folder or "") if storage.is_remote(each)]:
        raise UsageError(f"fuse works on this machine's files, and not at {remote[0]}")
    return Plan(paths, output, recursive, overwrite=True, tag=FUSED)


def named_frames(paths: list[str], output: Output) -> list[Path]:
    """The frames of one bracket. `*.jpg` also matches the result of an earlier run."""

    def is_result(job: Job) -> bool:
        """A frame may well be a fixed photo, but not a fused one."""
        return stem(Path(job.source).name).endswith(FUSED) and guard.is_earlier_result(job, Path(job.source))

    with closing(_plan(paths, output, False)) as plan:
        earlier = {job.source for job in plan.candidates() if is_result(job)}
    sources = sorted((number, each) for number, each in expand(paths, False, None, Counter()) if not each.sidecar)
    if bad := [source for _, source in sources if source.error]:
        raise SourceError(f"{bad[0].location}: {bad[0].error}")
    return [Path(source.location) for _, source in sources if source.location not in earlier]


def plan_bracket(frames: Sequence[Path], output: Output, how: files.FuseOptions, options: FileOptions) -> Bracket:
    """Order the frames that the user named, from reduced copies."""

    def read(path: Path) -> Photo:
        with about(path):
            return Photo.read(path, options.admit)

    files.check_frames(frames)
    ordered, middle = in_order(list(map(read, frames)))
    source = middle.path if (reference := how.reference_among(frames)) is None else frames[reference]
    return Bracket(files.middle_job(source, output), tuple(each.path for each in ordered))


def plan_shoot(
    paths: list[str], output: Output, recursive: bool, options: FileOptions, advance: Callable[[float], None]
) -> Shoot:
    """Find the brackets among the photos that `paths` mean."""

    def read(job: Job) -> Photo | str | None:
        try:
            if job.error or guard.is_earlier_result(job, Path(job.source)):
                return job.error
            return Photo.read(Path(job.source), options.admit)
        except Exception as error:
            return cause(error)

    with closing(_plan(paths, output, recursive)) as plan, ThreadPoolExecutor(cores(), "midtone-files") as pool:
        jobs = list({os.path.realpath(job.source): job for job in plan.candidates()}.values())
        shoot, photos = Shoot(passed_over=plan.passed_over, extensions=plan.extensions), dict[Photo, Job]()
        for job, photo in zip(jobs, pool.map(read, jobs), strict=True):
            if photo is None:
                shoot.passed_over[EARLIER_RESULT] += 1
            elif isinstance(photo, Photo):
                photos[photo] = job
            else:
                shoot.failed.append(Result(Path(job.source), None, Status.FAILED, error=photo))
            advance(1 / len(jobs))
        brackets, singles = group(photos)
        for ordered, middle in map(in_order, brackets):
            shoot.brackets.append(Bracket(plan.claim(photos[middle]), tuple(each.path for each in ordered)))
    shoot.singles = [photo.path for photo in singles]
    return shoot


def fuse_planned(
    bracket: Bracket, output: Output, how: files.FuseOptions, options: FileOptions, dry_run: bool = False
) -> FuseResult:
    """One bad bracket never stops the rest."""
    job, frames = bracket.job, bracket.frames
    planned = FuseResult(Path(job.source), Path(job.destination or ""), Status.PLANNED, frames=frames)
    if dry_run and not job.rival:
        return planned
    try:
        decision = files.decide(job, frames, output, how, options)
        return decision.skipped(frames) or files.run(frames, output, how, options, decision=decision)
    except ModelError:
        raise
    except Exception as error:
        return replace(planned, status=Status.FAILED, error=cause(error))
