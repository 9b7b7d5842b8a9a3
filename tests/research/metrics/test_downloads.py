import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from midtone import MidtoneError
from midtone.research.metrics.downloads import RemoteFile

CONTENT = b"parameters"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A file on a server of the test's own, and an empty cache."""
    monkeypatch.setenv("MIDTONE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/served"
        yield RemoteFile("the parameters", "kept", url, hashlib.sha256(CONTENT).hexdigest(), 100, "--path")
        server.shutdown()


def test_a_file_is_announced_and_fetched_once(published):
    said = []
    assert published.fetch(said.append).read_bytes() == published.fetch(said.append).read_bytes() == CONTENT
    assert said == [f"Fetching the parameters from {published.url}"]


def test_a_damaged_copy_is_fetched_again(published):
    published.fetch(print).write_bytes(b"param")
    assert published.fetch(print).read_bytes() == CONTENT


def test_a_changed_file_is_refused_and_not_kept(published, tmp_path):
    (tmp_path / "served").write_bytes(b"something else")
    with pytest.raises(MidtoneError, match="checksum is wrong"):
        published.fetch(print)
    assert not (tmp_path / "cache/kept").exists()


def test_a_failure_names_the_option_that_takes_a_path(published):
    with pytest.raises(MidtoneError, match=r"not found.*--path takes"):
        replace(published, url=f"{published.url}-gone").fetch(print)
