"""What Inspect knows about the running sample, in our terms. Only this module uses its private names."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import TypeVar

from inspect_ai._util.error import PrerequisiteError
from inspect_ai.event import ErrorEvent, ModelEvent, SampleLimitEvent
from inspect_ai.log import EvalError, read_eval_log_async, transcript
from inspect_ai.log._samples import ActiveSample, sample_active
from inspect_ai.model import ChatMessage, get_model
from inspect_ai.model._generate_config import active_generate_config
from inspect_ai.tool import ToolCall as InspectCall
from inspect_ai.util import sample_limits
from pydantic import JsonValue
from rich.markup import escape

from contractbench.diagnosis.transcript import Message, Tokens, ToolCall
from contractbench.episode.configuration import AgentConfig, ToolFormat
from contractbench.episode.reporting import Reporter
from contractbench.episode.result import StopReason
from contractbench.errors import HarnessError, UsageError
from contractbench.results.run_state import Slot
from contractbench.results.trace import Trace

_Kind = TypeVar("_Kind")

_SAMPLING = {
    *("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "logit_bias"),
    *("max_tokens", "stop_seqs", "system_message", "parallel_tool_calls", "verbosity", "effort"),
    *("reasoning_effort", "reasoning_tokens", "reasoning_history", "extra_body"),
}
# These end a sample by real time or by hand, so a score after them would measure the provider's speed.
_UNSCORED_LIMITS = {"time", "working", "operator"}


class _WrongParameter(PrerequisiteError, UsageError):
    pass


@contextmanager
def without_traceback() -> Iterator[None]:
    """Inspect's command prints only its own kind of error as a plain message."""
    try:
        yield
    except UsageError as error:
        raise _WrongParameter(escape(str(error))) from None


def agent_config(standard_solver: str) -> AgentConfig:
    """The solver, limits and sampling settings, all of which can change a score."""
    solver, limits = _sample().agent_name, sample_limits()
    config = get_model().config.merge(active_generate_config())
    settings: dict[str, JsonValue] = config.model_dump(mode="json", include=_SAMPLING, exclude_none=True)
    for name, limit in (("token", limits.token), ("message", limits.message), ("cost", limits.cost)):
        if limit.limit is not None:
            settings[f"{name}_limit"] = limit.limit
    own = solver != standard_solver
    return AgentConfig(
        adapter=f"inspect/{solver}" if own else "inspect",
        external=own,
        max_turns=None if limits.turn.limit is None else int(limits.turn.limit),
        tool_format=ToolFormat.NATIVE,
        sampling=settings,
    )


def eval_name() -> str:
    """The log's name without its timestamp, which is the same for an eval and its retries."""
    return PurePosixPath(_sample().log_location).stem.split("_", 1)[-1]


async def planned() -> list[Slot]:
    """The task and run of every sample of the eval, which only its log tells."""
    spec = (await read_eval_log_async(_sample().log_location, header_only=True)).eval
    return [
        (str(task), run) for task in spec.dataset.sample_ids or () for run in range(spec.config.epochs or 1)
    ]


def error() -> EvalError | None:
    """The exception that ended the solver, if one did."""
    return next((event.error for event in _events(ErrorEvent)), None)


def ending() -> StopReason | HarnessError:
    """Why the solver stopped, or why what it did can't be scored."""
    limits, replies = _events(SampleLimitEvent), _events(ModelEvent)
    if limits and limits[-1].type in _UNSCORED_LIMITS:
        return HarnessError(f"Inspect stopped the sample: {limits[-1].message}")
    if replies and replies[-1].output.choices and replies[-1].output.stop_reason == "model_length":
        return StopReason.CONTEXT_OVERFLOW
    if replies and replies[-1].error:
        return HarnessError(f"The provider failed: {replies[-1].error[-1000:]}")
    if error():
        return StopReason.AGENT_CRASH
    return StopReason.MAX_TURNS if limits else StopReason.FINISHED


def transcribe(trace: Trace, messages: Sequence[ChatMessage], report: Reporter | None) -> None:
    """Fill a trace in. Where the solver kept no conversation, it is left to be written from the log.

    Give `report` for a solver that is not ours, whose conversation may not be what its model was sent.
    """
    generations = [event for event in _events(ModelEvent) if not event.error and not event.pending]
    replies = [event.output for event in generations]
    if report and replies:
        for event in (each for each in generations if each.output.choices):
            report(model_input=[*map(_message, event.input)], messages=_message(event.output.message))
        report(model_input=[*map(_message, messages)])  # The last results, which no model was sent.
    elif any(message.role == "assistant" for message in messages):
        trace.messages = [_message(message) for message in messages]
    trace.turns = len(replies)
    trace.model = replies[-1].model if replies else None
    trace.notes += [event.message for event in _events(SampleLimitEvent)]
    trace.notes += [event.error.traceback for event in _events(ErrorEvent)]
    used = [reply.usage for reply in replies if reply.usage]
    if used and len(used) == len(replies):  # A partial total would look like a full one.
        read = _total(usage.input_tokens_cache_read for usage in used)
        written = _total(usage.input_tokens_cache_write for usage in used)
        trace.tokens = Tokens(
            # Inspect counts cached tokens apart from the input.
            input=sum(usage.input_tokens for usage in used) + (read or 0) + (written or 0),
            output=sum(usage.output_tokens for usage in used),
            cache_read=read,
            cache_write=written,
        )
        costs = [usage.total_cost for usage in used if usage.total_cost is not None]
        trace.cost = sum(costs) if len(costs) == len(used) else None


def raw_arguments(call: InspectCall) -> str:
    """What the model wrote. Inspect keeps arguments that it couldn't parse only in its error message."""
    if call.parse_error is None:
        return json.dumps(call.arguments, ensure_ascii=False)
    return call.parse_error.partition("\n\n")[2].rpartition("\n\nError details:")[0] or call.parse_error


def _message(message: ChatMessage) -> Message:
    if message.role == "tool":
        text = message.error.message if message.error else message.text
        return Message(role="tool", content=text, tool_call_id=message.tool_call_id)
    calls = [
        ToolCall.of(call.id, call.function, raw_arguments(call))
        for call in (message.role == "assistant" and message.tool_calls) or ()
    ]
    return Message(role=message.role, content=message.text, tool_calls=calls or None)


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _events(kind: type[_Kind]) -> list[_Kind]:
    return [event for event in transcript().events if isinstance(event, kind)]


def _sample() -> ActiveSample:
    if sample := sample_active():
        return sample
    raise HarnessError("Inspect has no running sample.")
