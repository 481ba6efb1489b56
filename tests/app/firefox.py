"""The system's Firefox, driven by WebDriver BiDi. Playwright needs a newer one than Debian's."""

import json
import re
import subprocess
from contextlib import contextmanager
from itertools import count

from tests.faults.rig import until

OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}
ARROW_DOWN = "\ue015"


class Firefox:
    """One tab. `errors` are those that its pages logged or raised."""

    def __init__(self, socket, seconds):
        self.socket, self.seconds, self.numbers, self.errors = socket, seconds, count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]
        # Tall, so that no click needs scrolling.
        self.do("browsingContext.setViewport", viewport={"width": 1280, "height": 1800})

    def send(self, method, **params):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv(self.seconds))).get("id") != number:
            if answer["params"].get("level") == "error":
                self.errors.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def do(self, method, **params):
        return self.send(method, context=self.tab, **params)

    def evaluate(self, expression):
        how = {"target": {"context": self.tab}, "awaitPromise": False}
        return self.send("script.evaluate", expression=expression, **how)["result"]

    def find(self, selector, text=""):
        """Waits for a visible element with this text."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        fits = f"e => e.offsetParent && e.textContent.includes({json.dumps(text)})"
        found = until(
            lambda: self.evaluate(f"{elements}.find({fits})").get("sharedId"), self.seconds
        )
        return {"sharedId": found}

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")["value"]

    def click(self, selector, text=""):
        origin = {"type": "element", "element": self.find(selector, text)}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.do(
            "input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}]
        )

    def press(self, key):
        steps = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        self.do("input.performActions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    def upload(self, selector, path):
        self.do("input.setFiles", element=self.find(selector), files=[str(path)])


@contextmanager
def running_firefox(folder, seconds):
    from websockets.sync.client import connect

    lines = (f"user_pref({json.dumps(name)}, {json.dumps(on)});\n" for name, on in OFFLINE.items())
    (folder / "user.js").write_text("".join(lines))
    command = ["firefox-esr", "--headless", "--no-remote", "--profile", folder]
    command += ["--remote-debugging-port", "0", "about:blank"]
    log = folder / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            address = until(lambda: re.search(r"ws://127\.0\.0\.1:\d+\s", log.read_text()), seconds)
            with connect(f"{address[0].strip()}/session", proxy=None, max_size=None) as socket:
                yield Firefox(socket, seconds)
        finally:
            process.terminate()
