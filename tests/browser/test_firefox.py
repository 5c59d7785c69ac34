"""Debian's Firefox, driven through WebDriver BiDi: it lacks a command that Playwright needs."""

import json
import shutil
import socket
import time
from subprocess import DEVNULL

import pytest
from browser_driver import TIMEOUT_MS, find_free_port, run_server
from websocket import create_connection

HOME = "\ue011"  # WebDriver's code for the key
_SELECT_ALL_JS = """function all(selector, root = document) {
    const hosts = [...root.querySelectorAll("*")].filter(element => element.shadowRoot)
    return [...root.querySelectorAll(selector), ...hosts.flatMap(h => all(selector, h.shadowRoot))]
}"""


class Firefox:
    def __init__(self, port):
        self._socket = create_connection(
            f"ws://127.0.0.1:{port}/session",
            socket=socket.create_connection(("127.0.0.1", port), TIMEOUT_MS / 1000),
            suppress_origin=True,
        )
        self.send("session.new", capabilities={})
        self.tab = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._socket.recv())
        assert reply["type"] == "success", reply
        return reply["result"]

    def wait_for(self, expression):
        """Return the first truthy value of `expression`. `all(selector)` enters shadow roots."""
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        script = {"expression": f"{_SELECT_ALL_JS}; {expression}", "awaitPromise": False}
        while True:
            result = self.send("script.evaluate", target={"context": self.tab}, **script)
            if (value := result.get("result", {})).get("value"):
                return value
            assert time.monotonic() < deadline, (expression, result)
            time.sleep(0.2)


@pytest.fixture
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("no Firefox on the PATH")
    port, profile = find_free_port(), tmp_path_factory.mktemp("firefox")
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", str(port)]
    with run_server(command, port, DEVNULL):
        yield Firefox(port)


def test_firefox_follows_slider_and_keeps_upload(firefox, server, tmp_path):
    tab, answer = {"context": firefox.tab}, "all('.answer')[0]?.textContent"
    firefox.send("browsingContext.navigate", url=server.url, wait="complete", **tab)
    firefox.wait_for("all('canvas').filter(canvas => canvas.width > 300).length >= 2")
    before = firefox.wait_for(answer)["value"]
    firefox.wait_for("all('input[aria-label=\"Filters\"]').map(input => input.focus()).length")
    keys = [{"type": kind, "value": HOME} for kind in ("keyDown", "keyUp")]
    firefox.send(
        "input.performActions", actions=[{"type": "key", "id": "", "actions": keys}], **tab
    )
    firefox.wait_for(f"location.search.includes('filters=3') && {answer} != {json.dumps(before)}")

    illuminant_path = tmp_path / "ramp.csv"
    illuminant_path.write_text(
        "nm,power\n" + "".join(f"{nm},{nm / 1000}\n" for nm in range(400, 701, 10))
    )
    firefox.wait_for("all('[role=tab]').find(tab => /Light/.test(tab.textContent)).click() ?? 1")
    button = {"sharedId": firefox.wait_for("all('input[type=file]')[0]")["sharedId"]}
    firefox.send("input.setFiles", element=button, files=[str(illuminant_path)], **tab)
    firefox.wait_for("history.state?.private.lamp")
    firefox.send("browsingContext.reload", wait="complete", **tab)
    firefox.wait_for("all('[role=combobox]').some(box => box.textContent == 'ramp (yours)')")
