"""One conversation, as each provider and framework writes it."""

import json

import pytest

from contractbench.diagnosis.message_forms import read_messages

ARGUMENTS = {"url": "/a?b=%2F&c=é"}
RAW = json.dumps(ARGUMENTS)
PAGE = '<a href="/x?y=1&amp;z=2">\r\n'
EXPECTED = [
    ("system", "Be exact.", None, []),
    ("user", "Fetch it.", None, []),
    ("assistant", "I will.", None, [("one", "fetch", ARGUMENTS), ("two", "fetch", {})]),
    ("tool", PAGE, "one", []),
    ("tool", '{"status": 404}', "two", []),
    ("assistant", "Done.", None, []),
]

CHAT = [
    {"role": "developer", "content": "Be exact."},
    {"role": "user", "content": [{"type": "text", "text": "Fetch it."}]},
    {
        "role": "assistant",
        "content": "I will.",
        "tool_calls": [
            {"id": "one", "type": "function", "function": {"name": "fetch", "arguments": RAW}},
            {"id": "two", "type": "function", "function": {"name": "fetch", "arguments": {}}},
        ],
    },
    {"role": "tool", "tool_call_id": "one", "content": PAGE},
    {"role": "tool", "tool_call_id": "two", "content": {"status": 404}},
    {"role": "assistant", "content": "Done.", "tool_calls": None},
]
RESPONSES = [
    {"role": "system", "content": "Be exact."},
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Fetch it."}]},
    {"type": "reasoning", "id": "rs", "summary": []},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "I will."}]},
    {"type": "function_call", "id": "fc_1", "call_id": "one", "name": "fetch", "arguments": RAW},
    {"type": "function_call", "id": "fc_2", "call_id": "two", "name": "fetch", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "one", "output": [{"type": "input_text", "text": PAGE}]},
    {"type": "function_call_output", "call_id": "two", "output": '{"status": 404}'},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
]
ANTHROPIC = [
    {"role": "system", "content": "Be exact."},
    {"role": "user", "content": "Fetch it."},
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "s"},
            {"type": "text", "text": "I will."},
            {"type": "tool_use", "id": "one", "name": "fetch", "input": ARGUMENTS},
            {"type": "tool_use", "id": "two", "name": "fetch", "input": {}},
        ],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "one", "content": [{"type": "text", "text": PAGE}]},
            {"type": "tool_result", "tool_use_id": "two", "content": '{"status": 404}', "is_error": True},
        ],
    },
    {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
]


def plain(messages):
    return [
        (
            each.role,
            each.content,
            each.tool_call_id,
            [(call.call_id, call.tool, call.arguments) for call in each.tool_calls or ()],
        )
        for each in read_messages(messages)
    ]


@pytest.mark.parametrize("messages", [CHAT, RESPONSES, ANTHROPIC], ids=["chat", "responses", "anthropic"])
def test_a_providers_messages_are_read(messages):
    assert plain(messages) == plain(iter(messages)) == EXPECTED
    assert plain(messages[-1]) == EXPECTED[-1:]


def test_pydantic_ais_messages_are_read_as_objects_and_as_json():
    from pydantic_ai import messages as m

    calls = [m.ToolCallPart("fetch", RAW, "one"), m.ToolCallPart("fetch", None, "two")]
    results = [m.ToolReturnPart("fetch", PAGE, "one"), m.ToolReturnPart("fetch", {"status": 404}, "two")]
    messages = [
        m.ModelRequest([m.UserPromptPart("Fetch it.")], instructions="Be exact."),
        m.ModelResponse([m.ThinkingPart("Hm."), m.TextPart("I will."), *calls]),
        m.ModelRequest(results, instructions="Be exact."),
        m.ModelResponse([m.TextPart("Done.")]),
    ]
    assert plain(messages) == plain(json.loads(m.ModelMessagesTypeAdapter.dump_json(messages))) == EXPECTED


@pytest.mark.heavy
def test_langchains_messages_are_read_as_objects_and_as_json():
    from langchain_core import messages as m

    calls = [{"id": "one", "name": "fetch", "args": ARGUMENTS}, {"id": "two", "name": "fetch", "args": {}}]
    blocks = [
        {"type": "text", "text": "I will."},
        {"type": "tool_use", "id": "one", "name": "fetch", "input": ARGUMENTS},
    ]
    messages = [
        m.SystemMessage("Be exact."),
        m.HumanMessage("Fetch it."),
        m.AIMessage(blocks, tool_calls=calls),
        m.ToolMessage(PAGE, tool_call_id="one", name="fetch"),
        m.ToolMessage('{"status": 404}', tool_call_id="two"),
        m.AIMessageChunk("Done."),
    ]
    for form in (messages, m.messages_to_dict(messages), [each.model_dump() for each in messages]):
        assert plain(form) == EXPECTED


def test_a_picture_is_named_and_not_stored():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert plain({"role": "user", "content": [picture]})[0][1] == "[image_url]"


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ("hello", "it is of type str"),
        (7, "it is of type int"),
        ({"content": "x"}, "it is of type dict"),
        ([*CHAT, {"content": "x"}], "message 7 lacks 'role'"),
        ([None], "message 1 lacks 'role'"),
        ([{"role": "narrator", "content": "x"}], "its role is 'narrator'"),
        ([{"role": "assistant", "tool_calls": 5}], "message 1 is in no known form"),
        ([{"role": "tool", "tool_call_id": 5, "content": ""}], "message 1 is in no known form"),
        ([{"type": "function_call_output", "call_id": "a"}], "lacks 'output'"),
        ([{"type": "mystery"}], "its type is 'mystery'"),
    ],
)
def test_what_is_no_message_is_named(messages, words):
    with pytest.raises(ValueError, match=words):
        read_messages(messages)
