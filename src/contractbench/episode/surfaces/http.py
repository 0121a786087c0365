"""The `http` surface: three tools that reach the task and nothing else, with no shell, socket or disk."""

import json
from collections.abc import Collection
from http.client import responses
from posixpath import join, normpath

from contractbench.contracts.clock import Site
from contractbench.contracts.response import Json
from contractbench.contracts.wire import WireResponse
from contractbench.episode.surfaces.http_request import HTTP_REQUEST, BadCall, build_request
from contractbench.episode.surfaces.in_process import WAIT, InProcessSurface, calendar
from contractbench.episode.surfaces.interface import Preview, SurfaceConfig, objection_to, plain_tool
from contractbench.packs import TaskInfo
from contractbench.sandbox.interface import CommandResult, Limits

WRITE_FILE = plain_tool(
    "write_file",
    "Write text to a file in the output folder, as UTF-8, replacing what it held.",
    path={"type": "string", "description": "The file's name or full path."},
    content={"type": "string", "description": "The whole text. Nothing is added to it."},
)
TOOLS = (HTTP_REQUEST, WAIT, WRITE_FILE)

# What an instruction shows in the sandbox, so that a seed gives the same values on both surfaces.
_BASE_URL = "http://localhost:8080"


class HttpSurface(InProcessSurface):
    tools = TOOLS

    def __init__(self, config: SurfaceConfig) -> None:
        super().__init__(config, _BASE_URL)
        self._files: dict[str, bytes] = {}

    @property
    def briefing(self) -> str:
        return _briefing(self.limits, self.site)

    def objection(self, name: str, arguments: Json) -> str | None:
        tool = next(tool for tool in TOOLS if tool.name == name)
        if objection := objection_to(tool, arguments):
            return objection
        try:
            if tool is HTTP_REQUEST:
                build_request(arguments, self.site.base_url, self.limits)
                self._save_as(arguments)
            elif tool is WRITE_FILE:
                self._name(arguments["path"])
        except BadCall as reason:
            return str(reason)
        return None

    async def call(self, name: str, arguments: Json) -> CommandResult:
        try:  # A tool fault may have spoilt arguments that were good.
            if name == WAIT.name:
                return self.show(await self.wait(arguments["seconds"]))
            if name == WRITE_FILE.name:
                return self.show(self._write(self._name(arguments["path"]), arguments["content"].encode()))
            return self.show(await self._request(arguments))
        except BadCall as reason:
            return self.show(f"Error: {reason}")

    async def read_outputs(self, names: Collection[str]) -> dict[str, bytes]:
        return {name: self._files[name] for name in names if name in self._files}

    async def reset(self) -> None:
        self._files = {}

    async def close(self) -> None:
        self._files = {}

    async def _request(self, arguments: Json) -> str:
        request, file = build_request(arguments, self.site.base_url, self.limits), self._save_as(arguments)
        if (response := await self.send(request)) is None:
            return "The episode's time limit passed before the answer came."
        bodiless = request.method == "HEAD" or response.status in (204, 304)
        body = b"" if bodiless else response.body
        text = body.decode(errors="replace")
        notes = [self._write(file, body)] if file else []
        if text.encode() != body:
            notes.append("The body is not UTF-8 text, so it is shown with losses. `save_as` keeps its bytes.")
        # Notes come before the body, so that nothing can be taken for a part of it.
        return "\n".join([*_head(response), *(f"[{note}]" for note in notes), "", text])

    def _save_as(self, arguments: Json) -> str | None:
        if (path := arguments.get("save_as")) is not None and not isinstance(path, str):
            raise BadCall('"save_as" must be a string.')
        return self._name(path) if path else None

    def _name(self, path: str) -> str:
        """A file's name in the output folder."""
        folder = f"{self.site.output_dir}/"
        if not (full := normpath(join(folder, path))).startswith(folder):
            raise BadCall(f"Files go in {folder}, and {json.dumps(path[:200])} is not a file there.")
        return full.removeprefix(folder)

    def _write(self, name: str, content: bytes) -> str:
        files = self._files | {name: content}
        if sum(len(each) + len(held) for each, held in files.items()) > self.limits.file_bytes:
            return f"Nothing was saved: all files together may hold {self.limits.file_bytes:,} bytes."
        self._files = files
        return f"Saved {len(content):,} bytes as {self.site.output_dir}/{name}."


def _head(response: WireResponse) -> list[str]:
    status = f"HTTP/1.1 {response.status} {responses.get(response.status, '')}".rstrip()
    return [status, *(f"{name}: {' '.join(value.splitlines())}" for name, value in response.headers)]


def _briefing(limits: Limits, site: Site) -> str:
    return (
        "You have tools to send an HTTP request to the task's API, to wait, and to write a file. There "
        "is no shell and no way to run code, so you write out each value yourself. A request is sent as "
        "you write it: no cookie is kept, and no redirect is followed. If you must save a response's "
        "body, give its request `save_as`. You are shown the first "
        f"{limits.output_chars:,} characters of a result. {calendar(site)}"
    )


def preview(config: SurfaceConfig, task: TaskInfo) -> Preview:
    site = Site(base_url=_BASE_URL, epoch=config.epoch)
    return Preview(site, _briefing(config.limits, site), TOOLS)


async def open_surface(config: SurfaceConfig) -> HttpSurface:
    return HttpSurface(config)
