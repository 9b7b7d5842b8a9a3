"""Times the page's previews and the HTTP API, beside the command and the library on the same 12 MP JPEG."""

import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
from measure import MIDTONE, photo, photo_arguments, print_table, time_calls
from PIL import Image

import midtone

FITTED = {"box": [0, 0, 1000, 750], "step": 4}
FULL_SIZE = {"box": [1500, 1000, 2600, 1750], "step": 1}


def crowd(client: httpx.Client, data: bytes, pid: int) -> list[str]:
    with ThreadPoolExecutor(20) as pool:
        answers, slowest = [pool.submit(client.post, "/api/fix", files={"file": data}) for _ in range(20)], 0.0
        while not all(answer.done() for answer in answers):
            slowest = max(slowest, client.get("/api/health").elapsed.total_seconds())
            time.sleep(0.1)
    statuses = Counter(answer.result().status_code for answer in answers)
    peak = (
        re.search(r"VmHWM:\s*(\d+)", status.read_text()) if (status := Path(f"/proc/{pid}/status")).exists() else None
    )
    memory = f", peak {int(peak[1]) / 1000:.0f} MB" if peak else ""
    return [f"The slowest health check under 20 clients ({dict(statuses)}{memory})", f"{1000 * slowest:.0f}", ""]


def rows(client: httpx.Client, pid: int, source: Path, small: Path, runs: int) -> Iterator[list[str]]:
    data, result, ticks, keys = source.read_bytes(), source.with_name("result.jpg"), count(), []

    def view(part: dict[str, object], **adjustments: float) -> None:
        viewport = part | {"edit": {"adjustments": adjustments}}
        client.post(f"/page/items/{keys[-1]}/view", json=viewport).raise_for_status()

    def first_preview() -> None:
        keys.append(client.post("/page/items?name=a.jpg", content=data).json()["key"])
        view(FITTED)

    def moved() -> float:
        return 0.3 - next(ticks) / 1000

    command = [*MIDTONE, "fix", source, "-o", result, "--overwrite"]
    groups = [
        {
            "midtone fix": lambda: subprocess.run(command, check=True, capture_output=True),
            "Upload and first preview": first_preview,
            "A slider, fitted to the window": lambda: view(FITTED, shadows=moved()),
            "A slider at 100 %": lambda: view(FULL_SIZE | {"draft": True}, shadows=moved()),
            "Then its denoised version": lambda: view(FULL_SIZE),
        }
    ]
    for size, path in (("12 MP", source), ("0.3 MP", small)):
        files = {"file": path.read_bytes()}
        library = {f"fix_file, {size}": lambda path=path: midtone.fix_file(path, result, overwrite=True)}
        groups.append(
            library | {"POST /api/fix": lambda files=files: client.post("/api/fix", files=files).raise_for_status()}
        )
    for calls in groups:
        times = time_calls(calls, runs)
        yield from (
            [name, f"{1000 * each:.0f}", f"{each / next(iter(times.values())):.2f}"] for name, each in times.items()
        )
    yield crowd(client, data, pid)


if __name__ == "__main__":
    given = photo_arguments(__doc__, runs=5)
    serve = [*MIDTONE, "serve", "--no-browser", "--port", "0"]
    with tempfile.TemporaryDirectory() as scratch, subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            paths = Path(scratch, "large.jpg"), Path(scratch, "small.jpg")
            for path, size in zip(paths, ((4000, 3000), (640, 480)), strict=True):
                Image.fromarray(photo(given.photo, *size)).save(path, quality=92)
            link = re.search(r"http://\S+", server.stderr.readline())[0]
            with httpx.Client(base_url=link, timeout=300, trust_env=False) as http:
                print_table(["Call", "ms", "Ratio"], rows(http, server.pid, *paths, given.runs))
        finally:
            server.terminate()
