"""The page in Debian's Firefox. Playwright cannot drive that build, so this speaks its Marionette protocol."""

import json
import shutil
import socket
import subprocess
import time

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("firefox-esr"), reason="Firefox is not installed")

SETTLED = "document.querySelector('#stage:not(.blank)')?.ariaBusy === 'false'"
LEVEL = "canvas.getContext('2d').getImageData(canvas.width / 2 + 40, canvas.height / 2, 1, 1).data[0]"


def wait_for(condition):
    for _ in range(1200):
        if value := condition():
            return value
        time.sleep(0.05)
    raise TimeoutError


class Firefox:
    """Each message is its length, a colon and JSON."""

    def __init__(self, stream):
        self.stream = stream
        self.receive()
        self.call("NewSession")

    def receive(self):
        return json.loads(self.stream.read(int(b"".join(iter(lambda: self.stream.read(1), b":")))))

    def call(self, command, **arguments):
        message = json.dumps([0, 0, f"WebDriver:{command}", arguments]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert error is None
        return result.get("value")

    def type(self, selector, text):
        [element] = self.call("FindElement", using="css selector", value=selector).values()
        self.call("ElementSendKeys", id=element, text=text)

    def until(self, expression):
        return wait_for(lambda: self.call("ExecuteScript", script=f"return {expression}", args=[], sandbox=None))


@pytest.fixture
def firefox(tmp_path):
    (tmp_path / "user.js").write_text('user_pref("marionette.port", 0);')
    port = tmp_path / "MarionetteActivePort"
    with subprocess.Popen(["firefox-esr", "--headless", "--marionette", "--profile", tmp_path]) as process:
        try:
            address = "127.0.0.1", int(wait_for(lambda: port.exists() and port.read_text()))
            with socket.create_connection(address, 120) as connection, connection.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


def test_a_photo_and_its_settings_outlive_a_reload_and_then_a_restart(firefox, serve, camera_photos):
    with serve() as first:
        firefox.call("Navigate", url=first.link)
        firefox.type("#files", str(camera_photos[0]))
        automatic = firefox.until(f"{SETTLED} && {LEVEL}")
        firefox.type("#white-balance", "\N{SPACE}")  # compares, and does not press the button
        firefox.until("strength.value = 0, strength.dispatchEvent(new Event('input'))")
        original = firefox.until(f"{SETTLED} && {LEVEL}")
        assert original < 0.8 * automatic
        firefox.call("Refresh")
        assert firefox.until(f"{SETTLED} && {LEVEL}") == original
        assert firefox.until("document.getElementById('white-balance').ariaPressed") == "false"
        firefox.until("performance.getEntriesByType('resource').some(({name}) => name.endsWith('/source'))")
    firefox.until("!outage.hidden")
    firefox.until("reset.click(), true")
    with serve("--port", str(first.client.base_url.port)):
        assert firefox.until(f"outage.hidden && {SETTLED} && {LEVEL}") == automatic
