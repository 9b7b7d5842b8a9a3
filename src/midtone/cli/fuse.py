"""`midtone fuse`."""

import os
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from midtone.cli.results import describe_files, file_options, print_json, show, summary
from midtone.cli.terminal import printable, progress_bar, say
from midtone.errors import SourceError
from midtone.photo.results import FuseResult, Result, Status

if TYPE_CHECKING:
    from midtone.fusion.files import FuseOptions

Outcome = tuple[list[Result], list[Path], dict[str, int]]
"""The results, the photos in no bracket, and what was passed over."""


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="2 to 16 frames in any order, or folders in which to find brackets")
    add("-o", "--output", metavar="FILE_OR_DIR", help="by default, NAME-fused.EXT beside the middle exposure")
    add("--method", default="swift", metavar="NAME", help="swift (the default), hdfformer, mertens or a model folder")
    add("--no-align", dest="align", action="store_false", help="take the frames as they lie")
    add("--no-deghost", dest="deghost", action="store_false", help="let what moved appear several times")
    add("--dry-run", action="store_true", help="show the brackets, and write nothing")
    describe_files(parser)


def _one_bracket(given: Namespace, how: "FuseOptions") -> Outcome:
    from midtone.batch.naming import Output
    from midtone.fusion import files, shoot

    options, frames = file_options(given), shoot.named_frames(given.paths)
    output = Output.parse(given.output, options.format, one_source=True)
    if given.dry_run:
        return [shoot.plan_bracket(frames, output, options)], [], {}
    return [files.run(frames, output, how, options)], [], {}


def _shoot(given: Namespace, how: "FuseOptions") -> Outcome:
    from midtone.batch.naming import Output
    from midtone.fusion.shoot import fuse_planned, plan_shoot

    options = file_options(given)
    with progress_bar("Looking", 100) as advance:
        output = Output.parse(given.output, options.format, one_source=False)
        shoot = plan_shoot(given.paths, output, given.recursive, options, lambda share: advance(100 * share))
    if not (shoot.brackets or shoot.singles or shoot.failed):
        hint = "" if given.recursive else "; --recursive looks in sub-folders"
        raise SourceError(f"no photos in {', '.join(given.paths)}{hint}")
    results = shoot.failed
    with progress_bar("Fusing", len(shoot.brackets)) as advance:
        for plan in shoot.brackets:
            results.append(plan if given.dry_run else fuse_planned(plan, how, options))
            advance(1)
    return results, shoot.singles, {"earlier result": shoot.earlier_results, "other file": shoot.other_files}


def run(given: Namespace) -> int:
    began = time.perf_counter()
    from midtone.fusion.files import FuseOptions
    from midtone.models.devices import choose_device

    # Starting PyTorch takes longer than the default method does on a CPU.
    device = choose_device(given.device, worth_starting=given.method not in ("swift", "mertens"))
    how = FuseOptions(given.method, given.align, given.deghost, device)
    results, singles, ignored = (_shoot if any(map(os.path.isdir, given.paths)) else _one_bracket)(given, how)
    tell = (lambda line: print(printable(line))) if given.dry_run and not given.json else say
    for result in results:
        show(result)
        if isinstance(result, FuseResult) and result.status is Status.PLANNED:
            tell(f"{result.destination}: {', '.join(frame.name for frame in result.frames)}")
    for path in singles:
        tell(f"in no bracket: {path}")
    say(summary(results, ignored | {"single photo": len(singles)}, time.perf_counter() - began))
    if given.json:
        print_json(results, [Status.PLANNED if given.dry_run else Status.FUSED], singles=singles)
    return int(any(result.error for result in results))
