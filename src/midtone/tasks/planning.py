"""Turns the sources of a batch into jobs, and settles at once those that must not run."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from midtone.errors import SourceError
from midtone.media.catalogue import BY_EXTENSION
from midtone.media.files import format_of
from midtone.tasks.fix_file import OWN_SOURCE, Job, Result, Status
from midtone.tasks.naming import SUFFIX, Output, stem
from midtone.tasks.options import FileOptions
from midtone.tasks.sources import Source, expand, is_pattern


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    settled: list[Result] = field(default_factory=list)
    earlier_results: int = 0
    other_files: int = 0

    def fail(self, source: Path, cause: str, destination: Path | None = None) -> None:
        self.settled.append(Result(source, destination, Status.FAILED, error=cause))


def _key(path: Path) -> str:
    """Equal for two spellings of one name. The disks of macOS and Windows ignore letter case."""
    name = os.path.join(os.path.realpath(path.parent), path.name)
    return name.casefold() if sys.platform in ("darwin", "win32") else name


def _without_earlier_results(sources: list[Source]) -> list[Source]:
    """`a-fixed.jpg` is a result if `a.*` is there too. Alone it may well be a photo of a fixed bike."""
    originals = {_key(source.path.with_name(stem(source.path) + SUFFIX)) for source in sources if source.path.name}
    return [s for s in sources if not s.path.name or _key(s.path.with_name(stem(s.path))) not in originals]


def _candidates(sources: list[Source], output: Output, plan: Plan) -> list[Job]:
    jobs = []
    for source in sources:
        try:
            if source.error:
                raise SourceError(source.error)
            format = format_of(source.path)
            jobs.append(Job(source.path, format, *output.destination(source.path, format, source.subfolder)))
        except SourceError as error:
            if source.named or source.error or source.path.suffix.lower() in BY_EXTENSION:
                plan.fail(source.path, str(error))
            else:
                plan.other_files += 1
    return jobs


def plan_batch(paths: list[str], destination: str | None, recursive: bool, options: FileOptions) -> Plan:
    one_source = len(paths) == 1 and not is_pattern(paths[0]) and not os.path.isdir(paths[0])
    output = Output.parse(destination, options.format, one_source)
    found = list({_key(source.path): source for source in expand(paths, recursive, output.folder)}.values())
    sources = _without_earlier_results(found)
    plan = Plan(earlier_results=len(found) - len(sources))
    jobs = _candidates(sources, output, plan)
    inputs = {_key(job.source) for job in jobs}
    outputs = {_key(job.destination) for job in jobs if _key(job.destination) != _key(job.source)}
    owners: dict[str, Job] = {}
    for job in jobs:
        place = _key(job.destination)
        if _key(job.source) in outputs and not options.overwrite:
            plan.earlier_results += 1  # the shell's `**/*.jpg` reaches into the output folder
        elif place == _key(job.source):
            plan.fail(job.source, OWN_SOURCE, job.destination)
        elif (owner := owners.setdefault(place, job)) is not job:
            plan.fail(job.source, f"{job.destination} is already the result of {owner.source}", job.destination)
        elif os.path.lexists(job.destination) and not options.overwrite:
            plan.settled.append(Result(job.source, job.destination, Status.SKIPPED))
        elif place in inputs:
            plan.fail(job.source, f"the result would replace {job.destination}, another source", job.destination)
        else:
            plan.jobs.append(job)
    return plan
