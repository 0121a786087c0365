import json
import time

import pytest

from tests.support.trace_samples import PROMPT, START, STEPS, chat, lines, only, read, roles

CHAT = chat(STEPS, timed=False)
WHOLE = "user assistant tool assistant tool"


def completion(message):
    return {"object": "chat.completion", "created": START, "choices": [{"message": message}]}


@pytest.mark.parametrize(
    "content",
    [
        CHAT,
        {"messages": CHAT},
        {"custom_id": "a", "body": {"messages": CHAT}},
        lines({"time": START, "message": each} for each in CHAT),
        "".join(json.dumps(each, indent=1) for each in CHAT),
        "".join(map(json.dumps, CHAT)),
        [CHAT[0], completion(CHAT[1]), *CHAT[2:]],
        lines({"messages": CHAT[:end]} for end in (1, 3, 5)),
        [{"request": json.dumps({"messages": CHAT[:end]})} for end in (1, 3, 5)],
        lines([{"messages": CHAT[:1]}, completion(CHAT[1]), {"messages": CHAT}]),
    ],
)
def test_each_message_stands_once_however_it_was_logged(tmp_path, content):
    trace = read(tmp_path, content)
    assert (roles(only(trace)), trace.notes) == (WHOLE, [])


def test_lines_that_do_not_go_on_from_another_are_conversations_of_their_own(tmp_path):
    other = chat([STEPS[0]._replace(result="Another."), STEPS[1]], timed=False)
    trace = read(tmp_path, lines([CHAT[:3], other[:3], other, CHAT, CHAT]))
    assert [each.name for each in trace.conversations] == ["line 1", "line 2", "line 5"]
    assert [each.places[-1] for each in trace.conversations] == [f"line {n}, message 5" for n in (4, 3, 5)]


def test_a_reply_says_what_was_sent_if_the_history_was_trimmed(tmp_path):
    sent = chat([step._replace(id=step.id * 8) for step in STEPS], timed=False)
    trimmed = [*sent[:2], sent[2] | {"content": "[omitted]"}, *sent[3:]]
    replies = [sent[1], sent[3], {"role": "assistant", "content": "Done."}]
    pairs = zip([sent[:1], sent[:3], trimmed], replies, strict=True)
    log = lines({"request": {"messages": request}, "response": completion(reply)} for request, reply in pairs)
    messages = only(read(tmp_path, log))
    assert roles(messages) == "user assistant tool assistant tool tool assistant"
    assert [each.model_input for each in messages if each.is_reply] == [None, None, [(0, 2), (3, 6)]]


@pytest.mark.parametrize(("change", "inserted"), [((": ", ":"), []), (("token", "other"), [True])])
def test_a_reply_that_comes_back_is_the_same_unless_its_arguments_were_changed(tmp_path, change, inserted):
    back = json.loads(json.dumps(CHAT[1]).replace(*change))
    pairs = [{"messages": CHAT[:1], "response": completion(CHAT[1])}, {"messages": [CHAT[0], back, CHAT[2]]}]
    assert [each.inserted for each in only(read(tmp_path, pairs))[2:-1]] == inserted


def test_responses_that_the_server_chains_are_one_conversation(tmp_path):
    call = {"type": "function_call", "call_id": "one", "name": "fetch", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "one", "output": "Here."}
    hosted = {"type": "mcp_call", "id": "two", "name": "fetch", "arguments": "{}", "error": "No."}
    body = {"model": "any", "instructions": "Be exact."}
    pairs = [
        {"request": body | {"input": PROMPT}, "response": {"id": "r", "output": [call]}},
        {
            "request": body | {"previous_response_id": "r", "input": [result]},
            "response": {"output": [hosted]},
        },
    ]
    messages = only(read(tmp_path, lines(pairs)))
    assert [each.content for each in messages] == ["Be exact.", PROMPT, "", "Here.", "", "Error: No."]
    assert not any(each.model_input for each in messages)


def test_an_unknown_role_is_noted_without_being_quoted(tmp_path):
    trace = read(tmp_path, [*CHAT, *[{"role": "narrator", "content": "x"}] * 5])
    assert roles(only(trace)) == WHOLE
    assert trace.notes == ["Left out (in no known form): message 6; message 7; message 8 and 2 more."]


@pytest.mark.parametrize(
    ("stated", "at", "epoch"),
    [
        *[({"timestamp": START * 1000**power}, START, 0) for power in range(4)],
        ({"created_at": str(START)}, START, 0),
        ({"timestamp": "2027-01-15T10:00:00+02:00"}, START, 0),
        ({"extra": {"timestamp": START + 0.5}}, START + 0.5, 0),
        ({"timestamp": "2027-01-15 08:00:00"}, START, None),
        ({"at": 12.5}, 12.5, None),
        *[
            ({"created": odd}, None, 0)
            for odd in (1, True, "soon", "nan", -5, 10**30, "0001-01-01T00:00:00Z")
        ],
    ],
)
def test_times_do_not_depend_on_the_machines_zone(tmp_path, monkeypatch, stated, at, epoch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        trace = read(tmp_path, [CHAT[0] | stated])
    time.tzset()
    assert (only(trace)[0].at, trace.conversations[0].epoch) == (at, epoch)


@pytest.mark.heavy
def test_langchains_messages_are_read_in_each_form_that_it_saves(tmp_path):
    from langchain_core import load, messages

    said = messages.convert_to_messages([*CHAT[:1], CHAT[1] | {"content": ""}])
    said.append(messages.ToolMessage("No.", tool_call_id="one", status="error"))
    for form in (messages.messages_to_dict(said), load.dumpd(said), [each.model_dump() for each in said]):
        (call,) = read(tmp_path, form).conversations[0].transcript.calls()
        assert (call.arguments, call.result) == (STEPS[0].arguments, "Error: No.")
