"""`midtone fuse`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from midtone.cli.results import Report, describe_files, file_options, nothing_found
from midtone.cli.terminal import printable, progress_bar, say
from midtone.errors import UsageError
from midtone.photo.results import FuseResult, Result, Status

if TYPE_CHECKING:
    from midtone.fusion.files import FuseOptions
    from midtone.fusion.shoot import Shoot


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="2 to 16 frames in any order, or folders in which to find brackets")
    add("-o", "--output", metavar="FILE_OR_DIR", help="by default, NAME-fused.EXT beside the middle exposure")
    add("--method", default="swift", metavar="NAME", help="swift (the default), hdfformer, mertens or a model folder")
    add("--no-align", dest="align", action="store_false", help="take the frames as they lie")
    add("--no-deghost", dest="deghost", action="store_false", help="let what moved appear several times")
    add("--reference", type=Path, metavar="FILE", help="the frame whose framing and moving subjects are kept")
    add("--dry-run", action="store_true", help="show the brackets, and write nothing")
    describe_files(parser)


def _one_bracket(given: Namespace, how: "FuseOptions", add: Callable[[Result], None]) -> "Shoot":
    from midtone.batch.naming import Output
    from midtone.fusion import files, shoot

    options = file_options(given)
    output = Output.parse(given.output, options.format, one_source=True)
    frames = shoot.named_frames(given.paths, output)
    if given.dry_run:
        add(shoot.fuse_planned(shoot.plan_bracket(frames, output, how, options), output, how, options, dry_run=True))
    else:
        add(files.run(frames, output, how, options))
    return shoot.Shoot()


def _shoot(given: Namespace, how: "FuseOptions", add: Callable[[Result], None]) -> "Shoot":
    from midtone.batch.naming import Output
    from midtone.fusion.shoot import fuse_planned, plan_shoot

    if how.reference:
        raise UsageError("--reference is a frame of one bracket: name that bracket's frames, and not a folder")
    options = file_options(given)
    with progress_bar("Looking", 100) as advance:
        output = Output.parse(given.output, options.format, one_source=False)
        shoot = plan_shoot(given.paths, output, given.recursive, options, lambda share: advance(100 * share))
    if not (shoot.brackets or shoot.singles or shoot.failed):
        raise nothing_found(given, shoot.passed_over, shoot.extensions)
    for result in shoot.failed:
        add(result)
    with progress_bar("Fusing", len(shoot.brackets)) as advance:
        for bracket in shoot.brackets:
            add(fuse_planned(bracket, output, how, options, given.dry_run))
            advance(1)
    return shoot


def run(given: Namespace) -> int:
    """Run the command, and return its exit status."""
    report = Report([Status.PLANNED if given.dry_run else Status.FUSED], given.json)
    from midtone.fusion.files import FuseOptions
    from midtone.models.devices import choose_device

    device = choose_device(given.device)
    how = FuseOptions(given.method, given.align, given.deghost, device, given.reference)
    tell = (lambda line: print(printable(line))) if given.dry_run and not given.json else say

    def add(result: Result) -> None:
        report.add(result)
        if isinstance(result, FuseResult) and result.status is Status.PLANNED:
            tell(f"{result.destination}: {', '.join(frame.name for frame in result.frames)}")

    with closing(report):
        shoot = (_shoot if any(map(os.path.isdir, given.paths)) else _one_bracket)(given, how, add)
        for path in shoot.singles:
            tell(f"in no bracket: {path}")
        shoot.passed_over["single photo"] = len(shoot.singles)
        return report.finish(shoot.passed_over, shoot.extensions, singles=shoot.singles)
