import json

import pytest

from contractbench.audit.checks.walk import Walk
from contractbench.audit.conversation import Conversation
from contractbench.diagnosis.transcript import Message, ToolCall, ToolRun, Transcript
from tests.support.values import DENIED, TOKEN, bearing

TYPO = TOKEN.replace("Rb4", "Rb5")


def blames(sent, *, summary="Go on.", model_input=None, by_model=True, **fields):
    def step(name, arguments, result, **more):
        call = ToolCall.of(name, name, json.dumps(arguments))
        return Message(role="assistant", content="", tool_calls=[call], **more), Message(
            role="tool", content=result, tool_call_id=name
        )

    messages = [
        *step("log_in", {}, json.dumps({"token": TOKEN})),
        Message(role="user", content=summary),
        *step("http", bearing(sent), DENIED, model_input=model_input),
    ]
    transcript = Transcript(messages=messages, **fields)
    conversation = Conversation(transcript, [f"line {n}" for n in range(len(messages))], by_model=by_model)
    return [each.blame for each in Walk(conversation).breaches()]


@pytest.mark.parametrize(
    ("sent", "trace", "blame"),
    [
        (TYPO, {}, "model"),
        (TYPO, {"by_model": False}, "unknown"),
        (TYPO, {"model_input": [(2, 3)]}, "unknown"),
        (TYPO, {"model_input": [(2, 3)], "summary": f"The token is {TYPO}."}, "framework"),
        (TYPO, {"reported": "yes"}, "model"),
        (TOKEN[:25], {"reported": "yes"}, "unknown"),
        (TOKEN[:25], {"reported": "yes", "model_input": [(0, 3)]}, "model"),
        (TOKEN, {"tool_runs": [ToolRun(input=json.dumps(bearing(TOKEN[:25])))]}, "framework"),
    ],
)
def test_the_model_is_named_only_where_the_trace_shows_its_mistake(sent, trace, blame):
    assert blames(sent, **trace) == [blame]


def test_a_whole_value_that_is_refused_is_nobodys_damage():
    assert blames(TOKEN, tool_runs=[ToolRun(input=json.dumps(bearing(TOKEN)))]) == []
