"""The agent under test, as the model sees it: hand it a tool call, and get the result back."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from contractbench.agents.external.launch import NOT_STARTED, running
from contractbench.diagnosis.wording import seconds
from contractbench.probe.channels import Channel, ShellChannel
from contractbench.probe.model.replies import Call, Reply
from contractbench.probe.model.requests import ApiRequest, OfferedTool
from contractbench.probe.model.schemas import WORDS, example
from contractbench.probe.model.server import ModelServer, ModelTurn
from contractbench.results.privacy import redact

_MOST_ASIDES = 12
_SECONDS_TO_FINISH = 3
# About 100,000 tokens. Past that, frameworks begin to compact, which is not what most checks are about.
_ROOMY_BYTES = 400_000
_ENDING_TOOLS = re.compile(
    r"(submit|finish|final_(answer|result)|attempt_completion|task_(done|complete)|done)"
)
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_CLOSING_COMMAND = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


class Stopped(Exception):
    """The probe can't go on. The message says why, and what to do."""


@dataclass(frozen=True, slots=True)
class AgentLaunch:
    command: str
    prompt_file: Path
    environment: Mapping[str, str]
    timeout: float
    """How long the agent may stay silent."""


class ProbedAgent:
    """Starts the command again whenever it ends early, so that a cap on its turns costs no check."""

    channel: Channel
    """Known once `start` has returned."""

    def __init__(
        self,
        launch: AgentLaunch,
        model: ModelServer,
        choose: Callable[[Sequence[OfferedTool]], Channel | None],
    ) -> None:
        self._launch, self._model, self._choose = launch, model, choose
        self._process, self._output = AsyncExitStack(), bytearray()
        self._exited: asyncio.Task[int] | None = None
        self._turn: ModelTurn | None = None
        self._answered = 0
        self.early_ending = ""
        """How it last ended before it was told to."""
        self.asides: list[ApiRequest] = []
        """The requests since the last call that had no usable tool, as for titles and summaries."""

    @property
    def request(self) -> ApiRequest:
        """The request that waits for the next call."""
        assert self._turn
        return self._turn.request

    async def start(self) -> None:
        """Start the command afresh, and wait until it offers the model a usable tool."""
        await self.aclose()
        self._output.clear()
        self._answered = 0
        launch = self._launch
        self._exited = await self._process.enter_async_context(
            running(launch.command, launch.prompt_file, launch.environment, self._output)
        )
        try:
            self._turn = await self._next_turn(launch.timeout)
        except TimeoutError:
            silence = f"was still silent after {seconds(launch.timeout)} (--timeout gives it longer)"
            raise Stopped(self._never_ready(silence)) from None
        if not self._turn:
            raise Stopped(self._never_ready(self._ending()))

    async def call(self, call: Call, mark: str = "") -> str | None:
        """The result as the model gets it, which may hold `mark`. None if even a new start gives none."""
        if not self._turn or self.request.size > _ROOMY_BYTES:
            await self.start()
        was_fresh = not self._answered
        result = await self.call_once(call, mark)
        if result is None and not was_fresh:
            await self.start()
            result = await self.call_once(call, mark)
        return result

    async def call_once(self, call: Call, mark: str = "", *, extra_seconds: float = 0) -> str | None:
        """The same, in the conversation that is under way. Afterwards `alive` says whether that goes on."""
        assert self._turn
        self._turn.reply.set_result(call)
        self._turn = None
        try:
            self._turn = await self._next_turn(self._launch.timeout + extra_seconds)
        except TimeoutError:
            raise Stopped(
                f"The agent hung: it did not answer a call of `{call.tool.name}` within "
                f"{seconds(self._launch.timeout + extra_seconds)}. If it waits for an approval, run it in a "
                f"mode that doesn't. If it is only slow, raise --timeout.{self.last_words}"
            ) from None
        if not self._turn:
            self.early_ending = self._ending()
            return None
        self._answered += 1
        return self._result(call, mark)

    @property
    def alive(self) -> bool:
        return self._turn is not None

    @property
    def why_no_result(self) -> str:
        how = "left the result out of its next request" if self.alive else self.early_ending
        return f"The agent {how}, so the model got no result."

    @property
    def last_words(self) -> str:
        """The end of what the command printed, to follow a message."""
        printed = _COLOURS.sub("", redact(self._output.decode(errors="replace")))
        lines = [line for line in printed.splitlines() if line.strip()][-6:]
        return (
            "".join(["\nIts output ends with:", *(f"\n  {line[-300:]}" for line in lines)]) if lines else ""
        )

    async def finish(self) -> None:
        """Tell it that the work is done, and give it a moment to end by itself."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_FINISH):
                while self._turn:
                    self._turn.reply.set_result(self._closing_reply(self.request))
                    self._turn = await self._next_turn(_SECONDS_TO_FINISH)

    async def aclose(self) -> None:
        self._turn = None
        await self._process.aclose()
        await self._model.hang_up()

    async def _next_turn(self, patience: float) -> ModelTurn | None:
        """The next request that offers a usable tool, answering others on the way. None if none will come."""
        assert self._exited
        self.asides = []
        while len(self.asides) < _MOST_ASIDES:
            arrival = asyncio.create_task(self._model.turns.get())
            try:
                async with asyncio.timeout(patience):
                    await asyncio.wait([arrival, self._exited], return_when=asyncio.FIRST_COMPLETED)
            finally:
                arrival.cancel()
            if not arrival.done():
                return None
            turn = arrival.result()
            request = turn.request
            tools = [request.forced_tool] if request.forced_tool else request.tools
            if request.body.get("tool_choice") not in ("none", {"type": "none"}) and (
                found := self._choose(tools)
            ):
                self.channel = found
                return turn
            self.asides.append(request)
            turn.reply.set_result(self._closing_reply(request, with_shell=False))
        return None

    def _result(self, call: Call, mark: str) -> str | None:
        messages = self.request.messages
        last_said = max((at for at, each in enumerate(messages) if each.from_model), default=None)
        start = next((at for at, each in enumerate(messages) if each.answers == call.id), None)
        # Some agents give the calls ids of their own, or put results in messages from the user.
        if start is None and mark:
            start = next((at for at, m in enumerate(messages) if not m.from_model and mark in m.text), None)
        if start is None and last_said is not None and not self.asides:
            start = last_said + 1
        if start is None:
            return None
        return "\n".join(each.text for each in messages[start:] if each.text and not each.from_model)

    def _closing_reply(self, request: ApiRequest, *, with_shell: bool = True) -> Reply:
        ending = (tool for tool in request.tools if _ENDING_TOOLS.fullmatch(tool.name))
        if tool := request.forced_tool or next(ending, None):
            return Call(tool, example(tool.schema | {"type": "object"}))
        if with_shell and _CLOSING_COMMAND in request.shown and isinstance(self.channel, ShellChannel):
            return self.channel.run(_CLOSING_COMMAND.split())
        return json.dumps(example(schema)) if (schema := request.reply_schema) else f"{WORDS}: done."

    def _ending(self) -> str:
        assert self._exited
        if not self._exited.done():
            return "kept calling the model with no usable tool"
        return f"ended with exit status {self._exited.result()}"

    def _never_ready(self, ending: str) -> str:
        assert self._exited
        if self.asides:
            names = ", ".join(sorted({tool.name for request in self.asides for tool in request.tools})[:20])
            return (
                f"The agent has no usable tool: it offered the model {names or 'no tools'}. Probe needs "
                "a tool that runs shell commands (--tool NAME says which), or its own tools, from the MCP "
                "server that CONTRACTBENCH_MCP_CONFIG describes (this needs the 'mcp' extra)."
            )
        if self._exited.done() and self._exited.result() in NOT_STARTED:
            return f"The command could not be started. Give it after `--`, a word at a time.{self.last_words}"
        refusal = f" It sent a request, but {self._model.last_refusal}." if self._model.last_refusal else ""
        return (
            f"The agent never called the model, and {ending}.{refusal} It has to take the prompt from "
            "standard input or CONTRACTBENCH_PROMPT_FILE, and its provider's address from OPENAI_BASE_URL "
            f"or ANTHROPIC_BASE_URL.{self.last_words}"
        )
