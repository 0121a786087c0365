"""An agent's connection to its provider, which all of its episodes share."""

import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import httpx2
from pydantic import JsonValue
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import DeprecatedModelWarning, ModelConnectionError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters

from contractbench.agents.interface import AgentOptions
from contractbench.agents.keys import Secrets
from contractbench.agents.llm import sampling
from contractbench.agents.llm.providers.catalog import Wire
from contractbench.agents.llm.providers.defaults import ROOMY_LIMIT, Defaults, Streaming
from contractbench.agents.llm.providers.endpoint import Endpoint
from contractbench.agents.llm.providers.exchange import HttpClient, ProviderExchange, current
from contractbench.agents.llm.providers.faults import classify_error, is_unfinished_stream, refusal_message
from contractbench.agents.llm.providers.retries import Retrier
from contractbench.agents.llm.providers.sdks import build_model, find_deprecation
from contractbench.agents.llm.providers.settings import build_settings, default_limit
from contractbench.agents.llm.reply import ContextOverflow, Filtered, MalformedCall
from contractbench.errors import UsageError
from contractbench.results.trace import Trace

_MOST_REFUSALS, _MOST_UNFINISHED = 12, 4
_History = Sequence[ModelMessage]
_FINISH_MESSAGE = re.compile(r'"finishMessage"\s*:\s*("(?:[^"\\]|\\.)*")')


class Connection:
    def __init__(self, endpoint: Endpoint, key: str | None, options: AgentOptions) -> None:
        self.endpoint, self.options = endpoint, options
        self.retrier = Retrier(endpoint.name, options.provider_retries, options.provider_timeout)
        self.secrets = Secrets()
        for name, value in options.headers.items():
            self.secrets.add(name, value)
        try:
            self._http = HttpClient(
                # Longer than the Retrier's timeout, which must be the one to end a slow reply.
                timeout=httpx2.Timeout(options.provider_timeout + 60, connect=15),
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            )
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            raise UsageError(
                f"The environment's proxy or certificate settings can't be used: {error}"
            ) from None
        # The library drops Gemini's `finishMessage`, the only copy of a call that Gemini could not parse.
        self._http.keeps_answers = endpoint.wire is Wire.GEMINI
        self._model = build_model(endpoint, key, self._http)
        self._deprecation = find_deprecation(self._model)
        self._query = endpoint.query
        self._settings_checked = self._has_answered = False
        self._unfinished_streams = 0
        limited = options.max_tokens or sampling.output_limit(sampling.settings_in(options.body))
        self.defaults = Defaults(
            Streaming.OFF if "stream" in options.body else Streaming.ON,
            output_limit=None if limited else default_limit(endpoint, self._model),
        )
        """What the server has not refused so far."""
        # We report both in our own messages, when they matter.
        warnings.filterwarnings("ignore", category=DeprecatedModelWarning)
        warnings.filterwarnings("ignore", "Sampling parameters")

    async def request(self, history: _History, tools: ModelRequestParameters, trace: Trace) -> ModelResponse:
        """Make one attempt. Raises only the exceptions that `classify_error` returns.

        A refusal of something that only we asked for is no attempt: the request is sent again without it.
        """
        if not self._settings_checked:
            await self._check_settings(history, tools)
            self._settings_checked = True
        first = defaults = self.defaults
        crowded = False
        for attempts_left in reversed(range(_MOST_REFUSALS)):
            exchange = self._exchange(defaults)
            try:
                response = await self._send(history, tools, defaults, exchange)
                break
            except Exception as error:  # An SDK that is given a body of the wrong shape raises anything.
                fault = classify_error(error, self.endpoint, self.options, self._deprecation, self.secrets)
                if is_unfinished_stream(error):
                    self._note_unfinished_stream()
                overflow = isinstance(fault, ContextOverflow)
                message = None if isinstance(fault, MalformedCall | Filtered) else refusal_message(error)
                if not (
                    attempts_left and message and (less := defaults.after_refusal(message, overflow=overflow))
                ):
                    raise fault from None
                defaults, crowded = less, crowded or overflow
            finally:
                if exchange.sent is not None:
                    trace.settings_sent = {"model": self.endpoint.model} | exchange.sent
        if exchange.whole and defaults.streaming is Streaming.ON:
            defaults = replace(defaults, streaming=Streaming.OFF)
        self._remember(defaults, with_limit=defaults.output_limit != first.output_limit and not crowded)
        self._has_answered = True
        if crowded:
            response.provider_details = {**(response.provider_details or {}), "crowded": True}
        if found := _FINISH_MESSAGE.search(exchange.text):
            response.provider_details = {**(response.provider_details or {}), "message": json.loads(found[1])}
        return response

    def send_output_limit(self) -> None:
        """From here on, since the server's default has proved too low."""
        self.defaults = replace(self.defaults, output_limit=self.defaults.output_limit or ROOMY_LIMIT)

    async def close(self) -> None:
        await self._http.aclose()

    def _note_unfinished_stream(self) -> None:
        """Ollama leaves errors out of a stream, and some servers never say in one why it ended."""
        self._unfinished_streams += 1
        never_finishes = not self._has_answered and self._unfinished_streams >= _MOST_UNFINISHED
        if never_finishes or self.endpoint.provider.name == "ollama":
            self.defaults = replace(self.defaults, streaming=max(self.defaults.streaming, Streaming.OFF))

    def _remember(self, accepted: Defaults, *, with_limit: bool) -> None:
        """Other requests may have learnt more meanwhile. A limit that one long history needed isn't kept."""
        known = self.defaults
        self.defaults = Defaults(
            max(known.streaming, accepted.streaming),
            known.encrypted_reasoning and accepted.encrypted_reasoning,
            accepted.output_limit if with_limit else known.output_limit,
        )

    def _exchange(self, defaults: Defaults) -> ProviderExchange:
        body = {name: value for name, value in self.options.body.items() if name != "stream"}
        return ProviderExchange(self.secrets, self.options.headers, self._query, body, defaults.left_out)

    async def _send(
        self,
        history: _History,
        tools: ModelRequestParameters,
        defaults: Defaults,
        exchange: ProviderExchange,
        options: AgentOptions | None = None,
    ) -> ModelResponse:
        current.set(exchange)
        settings = build_settings(self.endpoint, options or self.options, defaults.output_limit)
        given: dict[str, Any] = {"model_settings": settings, "model_request_parameters": tools}
        if defaults.streaming is not Streaming.OFF:
            try:
                async with model_request_stream(self._model, history, instrument=False, **given) as stream:
                    async for _ in stream:
                        pass
                response = stream.get()
                if not (response.finish_reason or "finish_reason" in (response.provider_details or {})):
                    raise ModelConnectionError(self.endpoint.model, "the stream ended before the reply did")
                return response
            except Exception:
                if not exchange.whole:
                    raise
            exchange.replay = exchange.whole  # The server ignored `stream`, and its answer is paid for.
        return await model_request(self._model, history, instrument=False, **given)

    async def _check_settings(self, history: _History, tools: ModelRequestParameters) -> None:
        """Raise UsageError for a flag that the library would drop or change, as it does for some models."""
        name, temperature, effort = (
            self.endpoint.name,
            self.options.temperature,
            self.options.reasoning_effort,
        )

        async def sent_with(effort: str | None) -> dict[str, JsonValue]:
            exchange = replace(self._exchange(self.defaults), dry=True)
            options = replace(self.options, reasoning_effort=effort)
            try:
                await self._send(history, tools, self.defaults, exchange, options)
            except Exception as error:
                if exchange.sent is None:
                    raise classify_error(error, self.endpoint, options, None, self.secrets) from None
            return exchange.sent or {}

        if effort and sampling.effort_in(await sent_with(effort)) != effort:
            sent = {each: sampling.effort_in(await sent_with(each)) for each in sampling.EFFORTS}
            if sent["none"] is None and not self._model.profile.get("thinking_always_enabled"):
                sent["none"] = "none"
            if effort not in (taken := sampling.efforts_taken(sent)):
                advice = f"It takes {', '.join(taken)}." if set(taken) - {"none"} else "Leave it out."
                raise UsageError(f"{name} does not take --reasoning-effort {effort}. {advice}")
        if temperature is not None and "temperature" not in await sent_with(effort):
            if "temperature" in await sent_with("none"):
                raise UsageError(
                    f"{name} does not take --temperature while it reasons. "
                    "Leave it out, or give --reasoning-effort none."
                )
            raise UsageError(f"{name} does not take --temperature. Leave it out.")
