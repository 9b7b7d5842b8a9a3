"""`midtone serve`."""

import signal
import socket
import threading
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from midtone import limits
from midtone.cli.terminal import say
from midtone.errors import MidtoneError, UsageError


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=int, default=8765, metavar="N", help="default %(default)s; 0 takes a free one")
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="default %(default)s; any other needs the printed token")
    add("--device", default="auto", metavar="NAME", help="cpu, cuda or cuda:N; auto, the default, means the CPU")
    add("--no-browser", action="store_true", help="do not open the page")
    add(
        "--max-upload", type=float, default=limits.UPLOAD_MEGABYTES, metavar="MB", help="a request; default %(default)s"
    )
    add("--queue", type=int, default=limits.QUEUE, metavar="N", help="jobs under way or waiting; default %(default)s")


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise MidtoneError(f"cannot listen on {host}, port {port}: {cause}; --port names another") from error


def run(given: Namespace) -> int:
    if not (0 <= given.port < 1 << 16 and 0 < given.max_upload < 1e9 and given.queue > 0):
        raise UsageError("--port is from 0 to 65535, and --max-upload and --queue are above 0")
    import uvicorn

    from midtone.models.devices import choose_device
    from midtone.web.app import create_app
    from midtone.web.guard import LOOPBACK, Access

    access = Access.for_host(given.host)
    app = create_app(access, round(given.max_upload * 1e6), given.queue, choose_device(given.device))
    with _listen(access.host, given.port) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer waits 40 ms
        host = {"": LOOPBACK, "0.0.0.0": LOOPBACK, "::": "[::1]"}.get(access.host, access.host)
        host = f"[{host}]" if ":" in host and "[" not in host else host
        link = f"http://{host}:{listener.getsockname()[1]}/" + (f"?token={access.token}" if access.token else "")
        say(f"midtone is at {link} (Ctrl-C stops it)")
        if access.token:
            say(f"Token: {access.token} (whoever has it can use this server, and nothing is encrypted)")
        if not given.no_browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none", proxy_headers=False))

        def stop(number: int, frame: object) -> None:
            server.should_exit = True
            with suppress(AttributeError):  # it has not started yet
                app.state.service.jobs.stop()

        server.handle_exit = stop  # type: ignore[method-assign, assignment]
        server.config.timeout_graceful_shutdown = 3
        if hasattr(signal, "SIGHUP"):  # its terminal was closed
            signal.signal(signal.SIGHUP, stop)
        server.run([listener])
    return 0
