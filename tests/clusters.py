"""A real Ray cluster and a real S3 server, both on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil

RAY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(16).hex()}
"""Keeps the cluster on loopback, and to these tests."""


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def until(condition, seconds=60):
    for _ in range(20 * seconds):
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError


@contextmanager
def running(command, **options):
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.Error):
                each.kill()
        process.wait()


@contextmanager
def s3_server(folder):
    """Yields the environment in which s3:// is this server."""
    names = ["master.port", "volume.port", "filer.port", "s3.port"]
    ports = dict(zip([*names, *(f"{name}.grpc" for name in names)], free_ports(8), strict=True))
    keys = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": "tests-secret"}
    options = [f"-{name}={port}" for name, port in ports.items()]
    options += [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.raftHashicorp",
        "-s3.port.iceberg=0",
    ]
    options += [f"-dir={folder}", "-volume.max=50", "-master.volumeSizeLimitMB=64"]
    with running([shutil.which("weed"), "server", "-s3", *options], env=os.environ | keys, cwd=folder):
        until(lambda: not socket.create_connection(("127.0.0.1", ports["s3.port"])).close())
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        yield keys | {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_DEFAULT_REGION": "us-east-1",
        }


@contextmanager
def ray_cluster(folder, environment):
    """Yields its address and its first process."""
    [port] = free_ports(1)
    options = ["--node-ip-address=127.0.0.1", f"--port={port}", "--num-cpus=2", "--num-gpus=0", f"--temp-dir={folder}"]
    options += ["--include-dashboard=false", "--disable-usage-stats", "--object-store-memory=100000000"]
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block", *options]
    # Without this file in its home, Ray asks the clouds' metadata addresses where it is.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    with running(command, env=os.environ | environment | RAY | {"HOME": str(folder)}) as process:
        until(lambda: (folder / "ray_current_cluster").exists())
        yield f"127.0.0.1:{port}", process
