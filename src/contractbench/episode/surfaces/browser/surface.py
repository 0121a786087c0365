"""The `browser` surface: one tab of real Chromium, which reaches the task's app and nothing else."""

import re
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from datetime import UTC, datetime

from playwright.async_api import BrowserContext, Error, Locator, Page

from contractbench.contracts.clock import Site
from contractbench.contracts.response import Json
from contractbench.contracts.service import Service
from contractbench.episode.surfaces.browser.chromium import require_chromium, shared_browser
from contractbench.episode.surfaces.browser.snapshot import TEXT_FIELDS, Snapshot
from contractbench.episode.surfaces.browser.traffic import BrowserTraffic
from contractbench.episode.surfaces.in_process import WAIT, InProcessSurface
from contractbench.episode.surfaces.interface import Preview, SurfaceConfig, objection_to, plain_tool
from contractbench.errors import HarnessError, task_failed
from contractbench.packs import TaskInfo
from contractbench.sandbox.interface import CommandResult, Limits

_APP = "http://app.test"
_MOST_REDIRECTS = 10
_TICKED_MS = 120_000
"""Page timers run normally in this last part of a wait. Earlier, each fires once, as in a sleeping tab."""


_REF = {"type": "integer", "description": "The element's ref in the snapshot."}
_TOOLS = {
    tool.name: tool
    for tool in (
        plain_tool("open", "Go to a URL.", url={"type": "string", "description": "A URL or a path."}),
        plain_tool("snapshot", "Read the page as it is now, without loading it again."),
        plain_tool("click", "Click a link or a button.", ref=_REF),
        plain_tool(
            "type",
            "Replace what a text field holds.",
            ref=_REF,
            text={"type": "string", "description": "The text to enter."},
        ),
        WAIT,
    )
}


class Tab(InProcessSurface):
    tools = tuple(_TOOLS.values())

    def __init__(self, config: SurfaceConfig, page: Page, resources: AsyncExitStack) -> None:
        super().__init__(config, _APP)
        self.page = page
        self.traffic = BrowserTraffic(self)
        self._resources = resources
        self._page_ms = 0
        self._seen = Snapshot(page.url, [])

    @property
    def briefing(self) -> str:
        return _briefing(self.limits)

    async def serve(self, service: Service, time_limit: float) -> None:
        await super().serve(service, time_limit)
        with _as_harness_error("opening a tab"):
            await self.page.context.route(lambda _: True, self.traffic.handle)
            # Playwright refuses to pause in the past, and the episode's date may be before today's.
            start = datetime.fromtimestamp(self.site.epoch, UTC)
            await self.page.clock.set_fixed_time(start)
            await self.page.clock.pause_at(start)
            await self.page.clock.set_system_time(start)

    def objection(self, name: str, arguments: Json) -> str | None:
        if objection := objection_to(_TOOLS[name], arguments):
            return objection
        if name not in ("click", "type"):
            return None
        if (ref := arguments["ref"]) not in range(1, len(self._seen.controls) + 1):
            return f"The latest snapshot has no ref {ref}."
        role = self._seen.controls[int(ref) - 1].role
        if name == "type" and role not in TEXT_FIELDS:
            return f"Ref {ref} is a {role}, not a text field."
        return None

    async def call(self, name: str, arguments: Json) -> CommandResult:
        with _as_harness_error(name):
            await self._catch_up()
            await self._act(name, arguments)
            await self._settle()
            await self._catch_up()
            self._seen = Snapshot(self.page.url, await self.page.aria_snapshot_json(mode="ai"))
        if fault := self.traffic.fault:
            raise task_failed(fault) from fault
        notes = [f"[{note}]\n" for note in dict.fromkeys(self.traffic.notes)]
        self.traffic.notes.clear()
        return self.show("".join([*notes, self._seen.text]))

    async def close(self) -> None:
        await self._resources.aclose()

    async def _act(self, name: str, arguments: Json) -> None:
        if name == "open":
            url = arguments["url"].strip()
            await self._go(_APP + url if url.startswith("/") else url)
        elif name == "wait":
            self.traffic.notes.append(await self.wait(arguments["seconds"]))
        elif name != "snapshot" and (control := await self._usable(int(arguments["ref"]), name == "type")):
            await (control.click() if name == "click" else control.fill(arguments["text"]))

    async def _usable(self, ref: int, to_edit: bool) -> Locator | None:
        """The control, if it is usable now. Playwright's own wait would hang on the paused page clock."""
        control = self.page.locator(self._seen.controls[ref - 1].selector)
        if not await control.count() or not await control.is_visible():
            self.traffic.notes.append(f"Nothing was done: ref {ref} is no longer on the page.")
        elif not await (control.is_editable() if to_edit else control.is_enabled()):
            self.traffic.notes.append(f"Nothing was done: ref {ref} is disabled or read-only.")
        else:
            return control
        return None

    async def _go(self, url: str) -> None:
        if not self.traffic.allows(url):
            return
        try:
            await self.page.goto(url)
        except Error as error:
            # A redirect, a refusal or a download ends the navigation, and leaves the page as it was.
            if not re.search("net::ERR_|Download is starting|invalid URL", error.message):
                raise
            if not (self.traffic.redirect or self.traffic.notes):
                self.traffic.notes.append("That URL could not be opened.")

    async def _settle(self) -> None:
        for _ in range(_MOST_REDIRECTS):
            async with self.traffic.busy:
                redirect, self.traffic.redirect = self.traffic.redirect, None
            if redirect is None:
                break
            await self._go(redirect)
        else:
            self.traffic.redirect = None
            self.traffic.notes.append("Too many redirects.")
        await self.page.wait_for_load_state()

    async def _catch_up(self) -> None:
        """Advance the page's clock, which is otherwise paused, to the episode's time."""
        behind = int(round(self.now * 1000, 3)) - self._page_ms
        self._page_ms += behind
        if behind > _TICKED_MS:
            await self.page.clock.fast_forward(behind - _TICKED_MS)
        if behind:
            await self.page.clock.run_for(min(behind, _TICKED_MS))


def require_machine() -> None:
    require_chromium()


def _briefing(limits: Limits) -> str:
    return (
        "Your tools drive one browser tab, which reaches only the task's site. There is no shell. "
        "Every tool returns a new snapshot of the page, of which you are shown the first "
        f"{limits.output_chars:,} characters. Each snapshot numbers its links, buttons and fields "
        "afresh, from the top, as [ref=1], [ref=2] and so on; a ref means the element that has that "
        "number in the latest snapshot."
    )


def preview(config: SurfaceConfig, task: TaskInfo) -> Preview:
    return Preview(Site(base_url=_APP, epoch=config.epoch), _briefing(config.limits), Tab.tools)


async def open_surface(config: SurfaceConfig) -> Tab:
    async with AsyncExitStack() as resources:
        browser = await resources.enter_async_context(shared_browser())
        with _as_harness_error("opening a tab"):
            context = await browser.new_context(
                locale="en-US", timezone_id="UTC", service_workers="block", accept_downloads=False
            )
            resources.push_async_callback(_discard, context)
            context.set_default_timeout(config.limits.command_seconds * 1000)
            return Tab(config, await context.new_page(), resources.pop_all())


async def _discard(context: BrowserContext) -> None:
    with suppress(Error):  # A browser that has crashed has closed it already.
        await context.close()


@contextmanager
def _as_harness_error(doing: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise HarnessError(f"The browser failed on {doing}: {error.message.splitlines()[0]}") from error
