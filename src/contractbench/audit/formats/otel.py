"""OpenTelemetry's GenAI spans: requests to a model, in the forms that the conventions have had, and tools."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from contractbench.audit.conversation import Conversation
from contractbench.audit.formats.draft import Draft, Notes
from contractbench.audit.formats.history import History, Run, add_result
from contractbench.audit.formats.otlp import Span, read_spans
from contractbench.audit.formats.records import Records

NAME = "OpenTelemetry"

_NO_CONTENT = (
    "Its spans record no messages or arguments, so nothing in them was checked. Turn on content capture in "
    "the instrumentation, as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT."
)
_INDEXED = re.compile(
    r"gen_ai\.(prompt|completion)\.(\d{1,6})\.(?:tool_calls\.(\d{1,6})\.)?(?:function\.)?(\w+)"
)
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_CONTENT_FIELDS = ("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.prompt", "gen_ai.completion")
_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")


def recognises(value: object) -> bool:
    return type(value) is dict and ("resourceSpans" in value or "resourceLogs" in value)


def read(records: Records, notes: Notes) -> list[Conversation]:
    spans = [span for span in read_spans(records, notes) if _is_gen_ai(span)]
    if not spans:
        notes.say("It holds no spans that follow the GenAI conventions, so nothing was checked.")
    groups = _grouped(spans)
    conversations = []
    for group in groups:
        name = f"trace from {group[0].place}" if len(groups) > 1 else ""
        conversations += _read_group(group, Draft(notes, name))
    return conversations


def _is_gen_ai(span: Span) -> bool:
    return any(name.startswith("gen_ai.") for name in (*span.attributes, *(name for name, _ in span.events)))


def _grouped(spans: list[Span]) -> list[list[Span]]:
    """By conversation id, which a span without one takes from its parent or its trace, or else by trace."""
    stated: dict[tuple[str, str], str] = {}
    for span in spans:
        for _, fields in span.events:  # The newer conventions may put all of a span's content in one event.
            span.attributes |= {name: value for name, value in fields.items() if name.startswith("gen_ai.")}
        inherited = stated.get((span.trace, span.parent))
        if conversation := span.attributes.get("gen_ai.conversation.id") or inherited:
            stated[span.trace, span.id] = str(conversation)
            stated.setdefault((span.trace, "any"), str(conversation))
    groups = defaultdict(list)
    for span in spans:
        key = stated.get((span.trace, span.id)) or stated.get((span.trace, "any")) or span.trace
        groups[key].append(span)
    return list(groups.values())


def _read_group(spans: list[Span], draft: Draft) -> list[Conversation]:
    requests = [span for span in spans if _has_messages(span)]
    # An agent's span sums up its requests, and a framework's span may wrap that of the model's client.
    requests = [span for span in requests if _operation(span) != "invoke_agent"] or requests
    wrapping = {span.parent for span in requests if span.parent}
    chosen = {span.place for span in requests if span.id not in wrapping}
    history, runs = History(draft), []
    for span in spans:
        with draft.notes.reading(span.place):
            if _operation(span) == "execute_tool":
                runs.append(run := _run(span))
                history.ran(run)
            elif span.place in chosen:
                _add_request(history, span)
    found = history.finish()
    calls = [call for each in draft.messages for call in each.tool_calls or ()]
    if any(call.raw_arguments != "{}" for call in calls):
        written = {"", *(call.call_id for call in calls)}
        for run in runs:
            if run.call_id not in written:
                draft.notes.left_out(run.place, "a tool's run whose call is in no model's span")
        return found
    if any(run.arguments is not None for run in runs):
        return _from_runs(runs, draft)
    if any(message.content for message in draft.messages):
        return found
    if runs or any(_operation(span) in (None, *_MODEL_OPERATIONS) for span in spans):
        draft.notes.say(_NO_CONTENT)
    return []


def _from_runs(runs: list[Run], requests: Draft) -> list[Conversation]:
    """With no model's replies, the calls are those that reached the tools."""
    draft = Draft(requests.notes, requests.name)
    for message, place in zip(requests.messages, requests.places, strict=True):
        if message.role in ("assistant", "tool"):
            break
        draft.append(message, place)
    steps = []
    for number, run in enumerate(runs):
        start = run.start.seconds if run.start else 0
        steps += [(start, number, False), (max(start, run.end.seconds if run.end else 0), number, True)]
    for _, number, has_ended in sorted(steps):
        run = runs[number]._replace(call_id=str(number))
        if has_ended:
            add_result(draft, run)
        else:
            call = {"id": run.call_id, "name": run.tool or "tool", "arguments": run.arguments}
            draft.add({"role": "assistant", "tool_calls": [call]}, run.place, run.start)
    return draft.finish(by_model=False)


def _operation(span: Span) -> object:
    implied = "execute_tool" if "gen_ai.tool.name" in span.attributes else None
    return span.attributes.get("gen_ai.operation.name", implied)


def _has_messages(span: Span) -> bool:
    return any(name.startswith(_CONTENT_FIELDS) for name in span.attributes) or any(
        name == "gen_ai.choice" or _MESSAGE_EVENT.fullmatch(name) for name, _ in span.events
    )


def _run(span: Span) -> Run:
    get = span.attributes.get
    call_id, tool = str(get("gen_ai.tool.call.id") or ""), str(get("gen_ai.tool.name") or "")
    arguments = get("gen_ai.tool.call.arguments", get("tool_arguments"))
    result = get("gen_ai.tool.call.result", get("tool_response", span.error))
    return Run(span.place, call_id, tool, arguments, result, span.error is not None, span.start, span.end)


def _add_request(history: History, span: Span) -> None:
    get, notes = span.attributes.get, history.draft.notes
    sides = []
    for new, old in (("gen_ai.input.messages", "prompt"), ("gen_ai.output.messages", "completion")):
        try:
            stated = _structured(get(new) or get(f"gen_ai.{old}") or [])
        except ValueError:
            notes.left_out(span.place, "messages that are not JSON, as when a limit on attributes cuts them")
            stated = []
        sides.append(list(stated) or _indexed(span, old) or list(_from_events(span, old)))
    system = get("gen_ai.system_instructions")
    history.request(sides[0], span.place, system=_structured(system) if str(system)[:2] == "[{" else system)
    # Several output messages are choices, unless an agent's span lists all that it did.
    history.reply(sides[1] if _operation(span) == "invoke_agent" else sides[1][:1], span.place, span.end)


def _structured(value: Any) -> Any:
    return json.loads(value) if type(value) is str else value


def _indexed(span: Span, side: str) -> list[dict[str, Any]]:
    """From attributes such as `gen_ai.prompt.2.tool_calls.0.arguments`."""
    messages: dict[int, dict[str, Any]] = defaultdict(
        lambda: {"role": "user" if side == "prompt" else "assistant"}
    )
    calls: dict[tuple[int, int], dict[str, Any]] = defaultdict(dict)
    for name, value in span.attributes.items():
        if (found := _INDEXED.fullmatch(name)) and found[1] == side:
            message = messages[int(found[2])]
            (message if found[3] is None else calls[int(found[2]), int(found[3])])[found[4]] = value
    for number, position in sorted(calls):
        messages[number].setdefault("tool_calls", []).append(calls[number, position])
    return [messages[number] for number in sorted(messages)]


def _from_events(span: Span, side: str) -> Iterator[dict[str, Any]]:
    for name, fields in span.events:
        fields = fields | _structured(fields.get("gen_ai.event.content") or {})
        if side == "completion" and name == "gen_ai.choice":
            role = "assistant"
            message = {"tool_calls": fields.get("tool_calls")} | _structured(fields["message"])
        elif side == "prompt" and (found := _MESSAGE_EVENT.fullmatch(name)):
            role, message = found[1], fields
        else:
            continue
        calls = _structured(message.get("tool_calls"))
        yield {
            "role": role,
            "content": message.get("content"),
            "tool_calls": calls,
            "tool_call_id": message.get("id"),
        }
