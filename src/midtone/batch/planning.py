"""Turns the sources of a batch into jobs, and settles at once those that must not run."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from midtone.batch.fix_file import OWN_SOURCE
from midtone.batch.naming import SUFFIX, Output
from midtone.batch.sources import Source, expand, is_pattern, name_key, without_results
from midtone.errors import SourceError
from midtone.media.catalogue import ANY_BY_EXTENSION
from midtone.media.files import format_of
from midtone.photo.file_options import FileOptions
from midtone.photo.results import Job, Result, Status


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    settled: list[Result] = field(default_factory=list)
    done: list[Job] = field(default_factory=list)
    """Those that were skipped."""
    earlier_results: int = 0
    other_files: int = 0

    def fail(self, source: Path, cause: str, destination: Path | None = None) -> None:
        self.settled.append(Result(source, destination, Status.FAILED, error=cause))


def _candidates(sources: list[Source], output: Output, plan: Plan) -> list[Job]:
    jobs = []
    for source in sources:
        try:
            if source.error:
                raise SourceError(source.error)
            format = format_of(source.path, clips=True)
            jobs.append(Job(source.path, format, *output.destination(source.path, format, source.subfolder)))
        except SourceError as error:
            if source.named or source.error or source.path.suffix.lower() in ANY_BY_EXTENSION:
                plan.fail(source.path, str(error))
            else:
                plan.other_files += 1
    return jobs


def plan_batch(paths: list[str], destination: str | None, recursive: bool, options: FileOptions) -> Plan:
    one_source = len(paths) == 1 and not is_pattern(paths[0]) and not os.path.isdir(paths[0])
    output = Output.parse(destination, options.format, one_source)
    found = list({name_key(source.path): source for source in expand(paths, recursive, output.folder)}.values())
    sources = without_results(found, SUFFIX)
    plan = Plan(earlier_results=len(found) - len(sources))
    jobs = _candidates(sources, output, plan)
    inputs = {name_key(job.source) for job in jobs}
    outputs = {name_key(job.destination) for job in jobs if name_key(job.destination) != name_key(job.source)}
    owners: dict[str, Job] = {}
    for job in jobs:
        place = name_key(job.destination)
        if name_key(job.source) in outputs and not options.overwrite:
            plan.earlier_results += 1  # the shell's `**/*.jpg` reaches into the output folder
        elif place == name_key(job.source):
            plan.fail(job.source, OWN_SOURCE, job.destination)
        elif (owner := owners.setdefault(place, job)) is not job:
            plan.fail(job.source, f"{job.destination} is already the result of {owner.source}", job.destination)
        elif os.path.lexists(job.destination) and not options.overwrite:
            plan.settled.append(Result(job.source, job.destination, Status.SKIPPED))
            plan.done.append(job)
        elif place in inputs:
            plan.fail(job.source, f"the result would replace {job.destination}, another source", job.destination)
        else:
            plan.jobs.append(job)
    return plan
