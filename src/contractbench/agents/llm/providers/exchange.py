"""One attempt at a request, as seen below the SDKs, where every provider's can be changed in the same way."""

import json
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

import httpx2
from pydantic import JsonValue

from contractbench.agents.keys import Secrets
from contractbench.agents.llm import sampling
from contractbench.agents.llm.additions import merged

_CREDENTIAL_WORDS = ("auth", "key", "token", "secret", "cookie")


class NotSent(Exception):
    """Ends a request that was made only to see what it would hold."""


@dataclass(slots=True)
class ProviderExchange:
    secrets: Secrets
    headers: Mapping[str, str] = field(repr=False)
    query: str = field(repr=False)
    body: Mapping[str, JsonValue]
    without: tuple[str, ...] = ()
    """Fields of the body to leave out."""
    dry: bool = False
    sent: dict[str, JsonValue] | None = None
    """The request's settings. They are read from its body, since the library adds and drops some."""
    whole: httpx2.Response | None = None
    """The answer, if it was one JSON document."""
    replay: httpx2.Response | None = None
    """An answer to give the SDK once, in place of sending its request."""
    text: str = ""
    """The answer, if the client keeps it."""

    def amend(self, url: str, content: bytes) -> tuple[str, bytes]:
        body = json.loads(content)
        if self.body or self.without:
            body = {
                name: value for name, value in merged(body, self.body).items() if name not in self.without
            }
            content = json.dumps(body).encode()
        self.sent = sampling.settings_in(body)
        if self.dry:
            raise NotSent
        for name, value in parse_qsl(self.query):
            self.secrets.add_tokens(name, value)
        return f"{url}{'&' if '?' in url else '?'}{self.query}" if self.query else url, content

    def learn_credentials(self, headers: Mapping[str, str | bytes]) -> None:
        """An error may quote the request's headers. An AWS signature is no secret, and never repeats."""
        for name, value in headers.items():
            text = value.decode() if isinstance(value, bytes) else value
            if any(word in name.lower() for word in _CREDENTIAL_WORDS) and not text.startswith("AWS4-"):
                self.secrets.add_tokens(name.lower(), text)


current: ContextVar[ProviderExchange] = ContextVar("exchange")


class HttpClient(httpx2.AsyncClient):
    """The client of every SDK but Amazon's."""

    keeps_answers = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        exchange = current.get()
        if replay := exchange.replay:
            exchange.replay = None
            return replay
        url, content = exchange.amend(str(request.url), request.content)
        headers = request.headers.copy()
        headers.update({**exchange.headers, "content-length": str(len(content))})
        exchange.learn_credentials(headers)
        request = httpx2.Request("POST", url, headers=headers, content=content, extensions=request.extensions)
        response = await super().send(request, **options)
        if self.keeps_answers or "event-stream" not in response.headers.get("content-type", ""):
            try:
                await response.aread()
            finally:
                await response.aclose()
            exchange.text = response.text
            if response.is_success and exchange.text.lstrip().startswith("{"):
                exchange.whole = response
        return response


def attach_to_botocore(client: Any) -> None:
    def before_signing(params: dict[str, Any], **_: object) -> None:
        exchange = current.get()
        params["url"], params["body"] = exchange.amend(params["url"], params["body"])
        kept = {
            name: value for name, value in params["headers"].items() if name.lower() not in exchange.headers
        }
        params["headers"] = kept | dict(exchange.headers)

    client.meta.events.register("before-call", before_signing)
    client.meta.events.register(
        "before-send", lambda request, **_: current.get().learn_credentials(request.headers)
    )
