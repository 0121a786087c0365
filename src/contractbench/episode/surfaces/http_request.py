"""The `http_request` tool, and how its arguments become a request with every byte as it was written."""

import json
import re
from urllib.parse import quote

from contractbench.contracts.response import Json
from contractbench.contracts.routes import Tool
from contractbench.contracts.wire import WireRequest
from contractbench.diagnosis.log import WireFault
from contractbench.sandbox.interface import Limits

HTTP_REQUEST = Tool(
    "http_request",
    "Send one HTTP request to the task's API, and return the response's status, headers and body.",
    {
        "type": "object",
        "properties": {
            "method": {"type": "string", "description": "GET by default."},
            "url": {
                "type": "string",
                "description": "The whole URL, or its path and query. White space and non-ASCII characters "
                "are percent-encoded for you, and nothing else is changed.",
            },
            "headers": {
                "type": "object",
                "additionalProperties": {"type": "string"},
                "description": "Header names and their values. With a body, include its Content-Type.",
            },
            "body": {"type": "string", "description": "The body as text, already encoded as JSON or a form."},
            "save_as": {
                "type": "string",
                "description": "A file in the output folder. The response's body replaces what it held, byte "
                "for byte and whatever the status, and is also shown.",
            },
        },
        "required": ["url"],
    },
)

_URL = re.compile(r"(?:http://(?P<host>[^/?#]*)|(?=/(?!/)))(?P<target>[^#]*)", re.IGNORECASE)
_TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_NOT_IN_A_REQUEST_LINE = re.compile(r"[^!-~]+")
_NOT_IN_A_HEADER = re.compile(r"[\r\n\0]")
_FRAMING = frozenset({"content-length", "transfer-encoding"})


class BadCall(Exception):
    """Arguments that can't be carried out. The message is for the model."""


def build_request(arguments: Json, base_url: str, limits: Limits) -> WireRequest:
    known = HTTP_REQUEST.parameters["properties"]
    for name in (name for name, value in arguments.items() if value and name not in known):
        # A request without its `params` or `json` would be held against the model.
        raise BadCall(f"There is no argument {json.dumps(name[:40])}. The arguments are: {', '.join(known)}.")
    method, body = arguments.get("method") or "GET", arguments.get("body")
    if not (isinstance(method, str) and _TOKEN.fullmatch(method)):
        raise BadCall('"method" must be one word, such as GET or POST.')
    host, target = _split(arguments["url"], base_url)
    defaults = {"Host": host, "Accept": "*/*"}
    if isinstance(body, dict | list):  # Many models write JSON as it is, and its meaning is plain.
        body, defaults["Content-Type"] = json.dumps(body), "application/json"
    if not isinstance(body, str | None):
        raise BadCall('"body" must be a string.')
    content, own = (body or "").encode(), _headers(arguments.get("headers"))
    if content:
        defaults["Content-Length"] = str(len(content))
    given = {name.lower() for name, _ in own}
    headers = (*(pair for pair in defaults.items() if pair[0].lower() not in given), *own)
    if len(target) + len(content) + sum(len(name + value) for name, value in headers) > limits.request_bytes:
        return WireRequest(method.upper(), target[: limits.request_bytes], fault=WireFault.TOO_LARGE)
    return WireRequest(method.upper(), target, headers, content)


def _split(url: str, base_url: str) -> tuple[str, str]:
    """The host and the request target. Like any client, it drops a fragment and escapes white space."""
    home, found = base_url.removeprefix("http://"), _URL.match(url)
    port = home.rpartition(":")[2]
    if not found or (host := home if found["host"] is None else found["host"].lower()) not in (
        f"localhost:{port}",
        f"127.0.0.1:{port}",
    ):
        raise BadCall(f"A URL must start with {base_url} or a single /, unlike {json.dumps(url[:40])}.")
    target = _NOT_IN_A_REQUEST_LINE.sub(lambda run: quote(run[0]), found["target"])
    return host, target if target.startswith("/") else f"/{target}"


def _headers(given: object) -> list[tuple[str, str]]:
    if not isinstance(given := given or {}, dict):
        raise BadCall('"headers" must be an object, as in {"Accept": "application/json"}.')
    headers = []
    for name, value in given.items():
        if not _TOKEN.fullmatch(name):
            raise BadCall(f"{json.dumps(name[:40])} can't be the name of a header.")
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise BadCall(f"The value of the header {name} must be a string.")
        if _NOT_IN_A_HEADER.search(text := str(value)):
            raise BadCall(f"The value of the header {name} holds a line break or a NUL, which can't be sent.")
        if name.lower() not in _FRAMING:
            headers.append((name, text.strip(" \t").encode().decode("latin-1")))
    return headers
