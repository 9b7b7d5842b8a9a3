"""Decides, for one job, whether its result is done, may be written, or would cost the user a file."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from midtone import limits
from midtone.batch import provenance
from midtone.batch.planning import Job
from midtone.batch.provenance import Earlier, Finding, Request
from midtone.errors import DestinationError, SourceError
from midtone.media import mark, storage

OWN_SOURCE = "the result would replace its own source: name another output"


class Action(Enum):
    """What is to be done about a destination."""

    CREATE = auto()
    REPLACE = auto()
    SKIP = auto()
    PRESUME = auto()
    """Skip it, although its options are unknown."""


def on_disk(*locations: str) -> bool:
    """Whether none is remote."""
    return not any(map(storage.is_remote, locations))


def is_earlier_result(job: Job, source: Path) -> bool:
    """Whether a job's source, which can be opened at `source`, is the result of another source of its batch."""
    if not job.originals:
        return False
    if provenance.is_marked(source) or ((found := existing(str(source))) and found.label):
        return True
    for original in job.originals:
        with suppress(SourceError), storage.fetched(original) as path:
            if provenance.is_version_of(source, path, certain=job.named, timed=on_disk(job.source, original)):
                return True
    return False


def read_sidecars(job: Job) -> tuple[bytes, ...]:
    """The content of a job's sidecars. One that cannot be read fails the job, whose result would lack it."""
    contents = []
    for location, _ in job.sidecars:
        try:
            with storage.fetched(location) as path:
                if path.is_file():
                    with path.open("rb") as file:
                        contents.append(file.read(limits.MAX_METADATA_BYTES))
        except OSError as error:
            raise SourceError(f"its sidecar {location} cannot be read: {error.strerror}") from error
    return tuple(contents)


def with_sidecars(recipe: bytes, sidecars: Sequence[bytes]) -> bytes:
    """A sidecar shapes a result as an option does."""
    return mark.digest(recipe, *sidecars) if sidecars else recipe


def check_not_a_source(sources: Sequence[str], destination: str) -> None:
    """Raise if the destination is one of the result's own sources, under any name."""
    for source in sources:
        if source == destination or (
            on_disk(source, destination) and storage.same_file(Path(source), Path(destination))
        ):
            raise DestinationError(OWN_SOURCE)


def existing(destination: str) -> storage.Info | None:
    """A bucket that may only be written to will not say. It still refuses to replace a file without leave."""
    with suppress(SourceError):
        return storage.info(destination, folders=False)
    return None


def _check_replaceable(
    job: Job, destination: str, earlier: Earlier, request: Request, result: Path, named: bool
) -> None:
    if occupant := job.occupant:
        # Passed over as an earlier result, it is no source after all; but the file that a link leads to always is.
        itself = storage.name_key(occupant.location) == storage.name_key(destination)
        ours = provenance.is_marked(result) or provenance.is_version_of(result, request.sources[0], True, request.timed)
        if not (itself and ours and earlier.replaceable):
            known_as = "" if itself else f" under the name {occupant.location}"
            raise DestinationError(f"the result would replace {destination}, another source{known_as}")
    if not (earlier.replaceable or (named and not os.path.isdir(result))):
        raise provenance.refusal(destination, earlier, overwrite=True)


def decide(
    job: Job, request: Request, overwrite: bool, named: bool, copy_is_right: Callable[[], Action | None] = lambda: None
) -> Action:
    """Raise where the result can be neither skipped nor written. A destination that the user `named` is theirs to lose.

    `copy_is_right` is asked about a destination that is a plain copy of the source, which can bear no mark.
    """
    destination = job.destination
    assert destination
    clash = DestinationError(f"{destination} is already the result of {job.rival}")
    if (found := existing(destination)) is None:
        if job.rival:
            raise clash
        return Action.CREATE
    with storage.fetched(destination) as result:
        earlier = provenance.examine(request, result, provenance.Label.of(found), overwrite)
        if job.rival:
            # The file is this source's after all if an earlier run had it without its rival.
            if earlier.finding is not Finding.DONE or overwrite:
                raise clash
        elif overwrite:
            _check_replaceable(job, destination, earlier, request, result, named)
            return Action.REPLACE
    if earlier.finding is Finding.DONE:
        return Action.SKIP
    if earlier.finding is Finding.UNMARKED:
        return Action.PRESUME
    if earlier.finding is Finding.COPY and (action := copy_is_right()):
        return action
    raise provenance.refusal(destination, Earlier(earlier.finding, earlier.replaceable or named))
