"""A tab in Chromium or in Firefox, with one interface, so that one test of a web page runs in both.

Playwright drives Chromium. It needs commands that Debian's Firefox lacks, and Debian has no geckodriver, so
Firefox is driven through the protocol that it has built in, W3C WebDriver BiDi.
"""

import base64
import json
import os
import shutil
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import contextmanager
from itertools import count

from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

PATIENCE = 30
"""Seconds after which something that should happen is given up on."""

_FIND = """(selector, text) => [...document.querySelectorAll(selector)]
    .filter((each) => each.checkVisibility() && each.textContent.includes(text))"""


def eventually(read, expected):
    """Assert that `read()` gives this value, now or soon."""
    deadline = time.monotonic() + PATIENCE
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert found == expected, f"{found!r} never became {expected!r}"


class Tab(ABC):
    """Clicks and keys are the browser's own input events. Only elements that are shown are found."""

    def __init__(self):
        self.trouble = []
        """Errors and messages on the console."""
        self.requested = []

    @abstractmethod
    def visit(self, url): ...

    @abstractmethod
    def reload(self): ...

    @abstractmethod
    def resize(self, width, height): ...

    @abstractmethod
    def press(self, key): ...

    @abstractmethod
    def screenshot(self): ...

    @abstractmethod
    def _evaluate(self, expression): ...

    @abstractmethod
    def _click_at(self, x, y): ...

    @abstractmethod
    def _traverse(self, steps): ...

    def back(self):
        self._move(-1)

    def forward(self):
        self._move(1)

    def _move(self, steps):
        before = self.url
        self._traverse(steps)
        eventually(lambda: self.url != before, True)

    def evaluate(self, expression):
        return json.loads(self._evaluate(f"(async () => JSON.stringify((await ({expression})) ?? null))()"))

    @property
    def url(self):
        return self.evaluate("location.href")

    def each(self, selector, function, text=""):
        """What a JavaScript function gives for each element that matches, and holds the text."""
        return self.evaluate(f"({_FIND})({json.dumps(selector)}, {json.dumps(text)}).map({function})")

    def texts(self, selector):
        return self.each(selector, r"(each) => each.textContent.replace(/\s+/g, ' ').trim()")

    def text(self, selector):
        """Of the first element that matches, once there is one."""
        eventually(lambda: bool(self.texts(selector)), True)
        return self.texts(selector)[0]

    def boxes(self, selector, text=""):
        return self.each(selector, "(each) => each.getBoundingClientRect()", text)

    def shows(self, selector, texts):
        eventually(lambda: self.texts(selector), texts)

    def comes_to(self, expression, value):
        eventually(lambda: self.evaluate(expression), value)

    @property
    def is_dark(self):
        return self.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128")

    def click(self, selector, text=""):
        """Click the first match, after scrolling to it if something else is in its place."""
        middle = """(each, position) => {
            if (position) return null;
            for (const _ of [1, 2]) {
                const [{ x, y, width, height }] = each.getClientRects();
                const point = [Math.floor(x + width / 2), Math.floor(y + height / 2)];
                if (each.contains(document.elementFromPoint(...point))) return point;
                each.scrollIntoView({ block: "center", inline: "center" });
            }
        }"""
        eventually(lambda: any(self.each(selector, middle, text)), True)
        self._click_at(*self.each(selector, middle, text)[0])


class ChromiumTab(Tab):
    def __init__(self, page):
        super().__init__()
        self.page = page
        page.on("pageerror", self.trouble.append)
        page.on("console", lambda message: self.trouble.append(message.text))
        page.on("request", lambda sent: self.requested.append(sent.url))

    def visit(self, url):
        self.page.goto(url)

    def reload(self):
        self.page.reload()

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def press(self, key):
        self.page.keyboard.press(key)

    def screenshot(self):
        return self.page.screenshot()

    def _evaluate(self, expression):
        return self.page.evaluate(expression)

    def _click_at(self, x, y):
        self.page.mouse.click(x, y)

    def _traverse(self, steps):
        (self.page.go_back if steps < 0 else self.page.go_forward)()


@contextmanager
def chromium(_folder):
    """Gives a function that opens a tab, which shares no storage with the others."""

    @contextmanager
    def new_tab():
        with browser.new_context(color_scheme="light") as context:
            yield ChromiumTab(context.new_page())

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield new_tab


_KEYS = {
    "Tab": "\ue004",
    "Enter": "\ue007",
    "Escape": "\ue00c",
    "PageDown": "\ue00f",
    "ArrowLeft": "\ue012",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}
_PREFERENCES = {
    # With no name resolved, nothing but the tests' own loopback address can be reached.
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "general.smoothScroll": False,
    "ui.systemUsesDarkTheme": 0,
}


class _Session:
    def __init__(self, socket):
        self._socket, self._ids = socket, count(1)
        self.events = []

    def send(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(2 * PATIENCE))).get("id") != number:
            self.events.append(message)
        assert message["type"] == "success", message
        return message["result"]


class FirefoxTab(Tab):
    def __init__(self, session, context):
        super().__init__()
        self._session, self._context = session, context

    def _send(self, method, **params):
        place = {"target": {"context": self._context}} if "script." in method else {"context": self._context}
        result = self._session.send(method, **place, **params)
        while self._session.events:
            event = self._session.events.pop(0)
            if event["method"] == "log.entryAdded":
                self.trouble.append(event["params"]["text"])
            elif event["params"]["context"] == self._context:
                self.requested.append(event["params"]["request"]["url"])
        return result

    def visit(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", wait="complete")

    def resize(self, width, height):
        self._send("browsingContext.setViewport", viewport={"width": width, "height": height})

    def press(self, key):
        strokes = [{"type": kind, "value": _KEYS.get(key, key)} for kind in ("keyDown", "keyUp")]
        self._send("input.performActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def screenshot(self):
        return base64.b64decode(self._send("browsingContext.captureScreenshot")["data"])

    def _evaluate(self, expression):
        answer = self._send("script.evaluate", expression=expression, awaitPromise=True)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return answer["result"]["value"]

    def _click_at(self, x, y):
        steps = [{"type": "pointerMove", "x": x, "y": y}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._send("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def _traverse(self, steps):
        self._send("browsingContext.traverseHistory", delta=steps)


@contextmanager
def firefox(folder):
    """As `chromium`. The empty `folder` becomes its profile and its home."""

    @contextmanager
    def new_tab():
        user = session.send("browser.createUserContext")
        try:
            yield FirefoxTab(session, session.send("browsingContext.create", type="tab", **user)["context"])
        finally:
            session.send("browser.removeUserContext", **user)
            session.events.clear()

    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in _PREFERENCES.items()]
    (folder / "user.js").write_text("\n".join(lines))
    command = ["firefox-esr", "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port=0"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "MOZ_CRASHREPORTER_DISABLE": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as process:
        try:
            announcement = folder / "WebDriverBiDiServer.json"
            eventually(lambda: announcement.exists() and announcement.read_text().endswith("}"), True)
            server = "ws://{ws_host}:{ws_port}/session".format_map(json.loads(announcement.read_text()))
            with connect(server, max_size=None, proxy=None, ping_interval=None) as socket:
                session = _Session(socket)
                session.send("session.new", capabilities={})
                session.send("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"])
                yield new_tab
        finally:
            process.terminate()
