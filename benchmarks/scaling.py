"""Shows how a batch's time and memory grow with its number of files, on photos so tiny that planning shows."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
from measure import MIDTONE, photo, print_table

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_WATCHER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
sys.exit(status != 0)
"""


def rows(counts: list[int], scratch: Path) -> Iterator[list[str]]:
    content = cv2.imencode(".jpg", photo(None, 32, 24))[1].tobytes()
    for count in counts:
        (folder := scratch / str(count)).mkdir()
        for k in range(count):
            (folder / f"{k}.jpg").write_bytes(content)
        command = [sys.executable, "-c", _WATCHER, *MIDTONE, "fix", folder, "-o", f"{folder}-out", "--json"]
        command += ["--strength", "0", "--strip"]  # each is decoded, encoded and marked, but no model hides the rest
        for run in ("first", "second"):
            seconds, megabytes = map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split())
            yield [f"{count:,}", run, f"{seconds:.1f}", f"{1000 * seconds / count:.2f}", f"{megabytes:.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[2000, 20000])
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Files", "Run", "CPU seconds", "CPU ms a file", "Largest process, MB"]
        print_table(header, rows(parser.parse_args().counts, Path(scratch)))
