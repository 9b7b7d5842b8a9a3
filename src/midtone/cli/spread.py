"""`midtone fix` with `--ray` or a remote location. Results are counted and printed as they come, and none is held."""

import json
import sys
import time
from argparse import Namespace
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import asdict

from midtone import extras
from midtone.batch.spread.errands import errands
from midtone.batch.spread.local import run_here
from midtone.cli.results import show, tally, totals
from midtone.cli.terminal import FrameRate, progress_bar, say
from midtone.errors import SourceError, UsageError
from midtone.models.catalogue import load_model, locate
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import Status


def run_spread(given: Namespace, adjustments: Adjustments, options: FileOptions) -> int:
    if given.sequence:
        raise UsageError("--sequence needs all of a shot's photos here: it takes no --ray or remote location")
    began, counts, ignored, rate = time.perf_counter(), Counter[Status](), Counter[str](), FrameRate("files")
    listed = errands(given.paths, given.output, given.recursive, lambda: ignored.update(["other file"]))
    if given.ray:
        extras.require("ray", "--ray")
        from midtone.batch.spread.cluster import run_on_cluster

        results = run_on_cluster(given.ray, listed, locate(given.model), given.device, adjustments, options)
    else:
        results = run_here(listed, load_model(given.model, given.device), adjustments, options)
    out = sys.stdout  # Ray prints its own news there
    with redirect_stdout(sys.stderr), progress_bar("Fixing", None, rate) as advance:
        for result in results:
            if result is None:
                ignored["earlier result"] += 1
                continue
            if given.json:
                print("," if counts else '{"results": [', json.dumps(asdict(result), default=str), file=out)
            counts[result.status] += 1
            show(result)
            rate.count()
            advance(1)
    if not counts:
        raise SourceError(
            f"no photos in {', '.join(given.paths)}{'' if given.recursive else '; --recursive looks in sub-folders'}"
        )
    if given.json:
        print(f'], "summary": {json.dumps(totals(counts, [Status.FIXED, Status.UNCHANGED]))}}}')
    say(tally(counts, ignored, time.perf_counter() - began))
    return int(counts[Status.FAILED] > 0)
