import json

import pytest

from tests.support import trace_samples as samples
from tests.support.trace_samples import START, STEPS, lines, only, otel_spans, otlp, read, roles, span

WHOLE = "user assistant tool assistant tool"


def with_fields(spans, fields):
    return [each | {"attributes": each["attributes"] + samples.attributes(fields)} for each in spans]


def test_a_conversation_is_a_trace_unless_an_id_joins_several(tmp_path):
    first, second = otel_spans(STEPS)[:2], [each | {"traceId": "u"} for each in otel_spans(STEPS)[2:]]
    names = [each.name for each in read(tmp_path, otlp(second + first)).conversations]
    assert names == ["trace from span 3", "trace from span 1"]
    chats = with_fields([first[0], second[0]], {"gen_ai.conversation.id": "c"})
    assert roles(only(read(tmp_path, otlp([*chats, first[1], second[1]])))) == WHOLE


def test_spans_that_repeat_or_wrap_others_add_nothing(tmp_path):
    spans = otel_spans(STEPS)
    wrappers = [each | {"spanId": f"outer {each['spanId']}"} for each in spans]
    spans = [each | {"parentSpanId": f"outer {each['spanId']}"} for each in spans]
    said = samples.chat(STEPS, timed=False)
    agent = span("invoke_agent", START, START + 9, samples.as_strings(said[:1], said[3])[0])
    assert roles(only(read(tmp_path, otlp([agent, *wrappers, *spans, *spans])))) == WHOLE


def test_the_older_events_are_read_from_log_records(tmp_path):
    spans, records = otel_spans(STEPS, samples.as_events), []
    for each in spans:
        ids = {"traceId": "t", "spanId": each["spanId"]}
        for event in each.pop("events", ()):
            body = {"kvlistValue": {"values": event["attributes"]}}
            records.append(ids | {"eventName": event["name"], "body": body})
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    assert roles(only(read(tmp_path, lines([logs, otlp(spans)])))) == WHOLE
    assert roles(only(read(tmp_path, logs))) == "user assistant tool assistant"


@pytest.mark.parametrize("keep", [lambda sent: sent[-1:], lambda sent: []], ids=["what is new", "nothing"])
def test_inputs_that_were_recorded_in_part_are_not_taken_for_trimming(tmp_path, keep):
    spans = otel_spans(STEPS, lambda sent, reply: samples.as_strings(keep(sent), reply))
    messages = only(read(tmp_path, otlp(spans)))
    assert roles(messages).endswith("assistant tool assistant tool")
    assert not any(each.model_input for each in messages)


def test_what_a_tool_was_given_is_kept_where_it_differs_from_the_call(tmp_path):
    spans = otel_spans(STEPS)
    spans[3] = samples.tool_span(STEPS[1]._replace(url="/cut"))
    (conversation,) = read(tmp_path, otlp(spans)).conversations
    assert [run.input for run in conversation.transcript.tool_runs] == ["/cut"]


def test_a_tools_span_with_no_id_is_matched_by_name(tmp_path):
    spans = otel_spans(STEPS)
    spans[1::2] = [samples.tool_span(step._replace(id="")) for step in STEPS]
    assert [each.at - START for each in only(read(tmp_path, otlp(spans)))[1:]] == [1, 2.5, 4, 5]


def test_a_run_whose_call_was_not_recorded_is_noted(tmp_path):
    spans = otel_spans(STEPS)
    trace = read(tmp_path, otlp([*spans[:2], spans[3]]))
    assert trace.notes == ["Left out (a tool's run whose call is in no model's span): span 3."]


def test_messages_that_an_attribute_limit_cut_cost_nothing_else(tmp_path):
    def cut(sent, reply):
        fields, events = samples.as_strings(sent, reply)
        return fields | {"gen_ai.input.messages": fields["gen_ai.input.messages"][:150]}, events

    trace = read(tmp_path, otlp(otel_spans(STEPS, cut)))
    assert roles(only(trace)) == WHOLE and "a limit on attributes cuts them): span 3" in trace.notes[0]


@pytest.mark.parametrize(
    ("spans", "words"),
    [
        ([span("chat", START, START + 1, {})], "Turn on content capture"),
        (
            [
                span(
                    "chat",
                    START,
                    START,
                    {"gen_ai.input.messages": json.dumps([{"role": "user", "parts": []}])},
                )
            ],
            "Turn on content capture",
        ),
        ([{"name": "GET /"}], "no spans that follow the GenAI conventions"),
    ],
)
def test_a_trace_with_no_content_says_so(tmp_path, spans, words):
    trace = read(tmp_path, otlp(spans))
    assert not trace.conversations and words in trace.notes[0]
