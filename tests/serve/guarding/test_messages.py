import json

import pytest

from contractbench import Guard
from contractbench.serve.guarding.messages import McpConversation
from tests.support.export_server import TOKEN, URL

NUMBERS = f"[1.10,1e400,-0,0.12345678901234567890123,{'9' * 5000},18446744073709551617]"


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def answered(conversation, method, **answer):
    conversation.from_client(line(id=1, method=method, params={}))
    return json.loads(conversation.from_server(line(id=1, **answer)))


def handle_of(conversation, value):
    return answered(conversation, "tools/call", result={"structuredContent": value})["result"][
        "structuredContent"
    ]


@pytest.fixture
def conversation():
    return McpConversation(Guard())


@pytest.mark.parametrize(
    "message",
    [
        line(method="notifications/cancelled", params={"requestId": TOKEN}),
        line(method="notifications/progress", params={"progressToken": TOKEN, "progress": 0.5}),
        line(id=1, method="sampling/createMessage", params={"messages": [{"content": {"text": TOKEN}}]}),
        line(id=TOKEN, method="tools/list", params={"cursor": TOKEN}),
        line(id=[], method=["odd"], params=3),
        line(id=2, method="tools/call", params={"arguments": None}),
        line(id="1", result={"content": [{"text": TOKEN}]}),
        b'{ "jsonrpc": "2.0", "method": "new", "params": ["\xff", NaN, %s] }\r\n' % NUMBERS.encode(),
        b'{"jsonrpc": "2.0", "method": "deep", "params": %s}\n' % (b"[" * 5000 + b"]" * 5000),
    ],
    ids=range(9),
)
def test_what_is_not_ours_to_change_passes_byte_for_byte_while_a_call_is_open(conversation, message):
    conversation.from_client(line(id=1, method="tools/call"))
    assert (conversation.from_server(message), conversation.from_client(message)) == (message, (message, b""))
    assert TOKEN.encode() not in conversation.from_server(line(id=1, result={"content": [{"text": TOKEN}]}))


def test_numbers_keep_their_spelling_in_a_message_that_is_changed(conversation):
    handle = handle_of(conversation, TOKEN)
    request = '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"arguments":{"a":"%s","n":%s}}}\n'
    answer = '{"jsonrpc":"2.0","id":7,"result":{"structuredContent":{"a":"%s","n":%s}}}\n'
    assert conversation.from_client((request % (handle, NUMBERS)).encode())[0].decode() == request % (
        TOKEN,
        NUMBERS,
    )
    assert conversation.from_server((answer % (TOKEN, NUMBERS)).encode()).decode() == answer % (
        handle,
        NUMBERS,
    )


def test_the_protocols_own_values_stay_beside_a_shielded_one(conversation):
    own = {"nextCursor": TOKEN, "requestState": TOKEN, "_meta": {"trace": TOKEN}}
    listed = {**own, "resources": [{"uri": URL}], "cacheScope": "public"}
    shown = answered(conversation, "resources/list", result=listed)["result"]
    assert shown == {
        **own,
        "resources": [{"uri": f"guarded-uri:{handle_of(conversation, URL)}"}],
        "cacheScope": "private",
    }


@pytest.mark.parametrize(
    ("method", "answer"),
    [
        ("tools/call", {"error": {"code": 1, "message": f"See {URL}", "data": {"token": TOKEN}}}),
        ("resources/subscribe", {"error": {"code": 1, "message": f"No {URL}"}}),
        ("prompts/get", {"result": {"description": f"About {URL}", "messages": []}}),
        ("tasks/get", {"result": {"status": "working", "statusMessage": f"Reading {URL}"}}),
        ("tasks/result", {"result": {"content": [{"type": "text", "text": URL}]}}),
        ("tasks/get", {"result": {"status": "completed", "result": {"structuredContent": {"url": URL}}}}),
    ],
)
def test_errors_and_the_results_of_tasks_are_shielded(conversation, method, answer):
    shown = json.dumps(answered(conversation, method, **answer))
    assert handle_of(conversation, URL) in shown and URL not in shown and TOKEN not in shown


def test_a_batch_goes_on_without_its_refused_call(conversation):
    handle = handle_of(conversation, TOKEN)
    calls = [
        {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"arguments": {"token": token}}}
        for number, token in enumerate([handle, handle[:-1]])
    ]
    (sent,), (refused,) = map(json.loads, conversation.from_client(json.dumps(calls).encode()))
    assert (sent["id"], sent["params"]["arguments"]["token"]) == (0, TOKEN)
    assert (refused["id"], refused["result"]["isError"]) == (1, True)


def test_a_value_past_its_stated_deadline_is_not_sent():
    now = [0]
    conversation = McpConversation(Guard(clock=lambda: now[0]))
    grant = handle_of(conversation, {"access_token": TOKEN, "expires_in": 60})
    call = line(id=2, method="tools/call", params={"arguments": {"token": grant["access_token"]}})
    assert TOKEN.encode() in conversation.from_client(call)[0]
    now[0] = 61
    sent, refused = conversation.from_client(call)
    assert sent == b"" and "expired" in json.loads(refused)["result"]["content"][0]["text"]


@pytest.mark.parametrize("by_handle", [True, False])
def test_an_update_names_a_resource_as_the_client_did_when_it_subscribed(conversation, by_handle):
    uri = f"guarded-uri:{handle_of(conversation, URL)}" if by_handle else URL
    wanted = {"notifications": {"resourceSubscriptions": [uri]}}
    for method, params in {"resources/subscribe": {"uri": uri}, "subscriptions/listen": wanted}.items():
        assert f'"{URL}"'.encode() in conversation.from_client(line(id=3, method=method, params=params))[0]
    update = conversation.from_server(line(method="notifications/resources/updated", params={"uri": URL}))
    assert json.loads(update)["params"] == {"uri": uri}


def test_a_state_that_cannot_be_saved_costs_no_answer(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert handle_of(McpConversation(Guard(), tmp_path / "file" / "state"), TOKEN).startswith("guard_")
    assert "won't outlive a restart" in caplog.text


@pytest.mark.parametrize("depth", [100, 500, 900, 1200])
def test_no_depth_of_nesting_costs_a_message(conversation, depth):
    handle = handle_of(conversation, TOKEN)
    call, answer = (
        line(id=2, **message).replace(b'"X"', f'{"[" * depth}"{value}"{"]" * depth}'.encode())
        for value, message in [
            (handle, {"method": "tools/call", "params": {"arguments": "X"}}),
            (TOKEN, {"result": {"structuredContent": "X"}}),
        ]
    )
    sent, shown = conversation.from_client(call)[0], conversation.from_server(answer)
    assert TOKEN.encode() in sent or (depth > 100 and sent == call)
    assert handle.encode() in shown or (depth > 100 and shown == answer)


def test_nobody_waits_for_a_cancelled_call_but_its_answer_is_still_shielded(conversation):
    conversation.from_client(line(id=1, method="tools/call"))
    assert conversation.waiting
    conversation.from_client(line(method="notifications/cancelled", params={"requestId": 1}))
    assert not conversation.waiting
    assert TOKEN.encode() not in conversation.from_server(line(id=1, result={"content": [{"text": TOKEN}]}))


def test_a_uri_stays_a_uri_after_a_read_by_bare_handle_and_is_restored_for_completion(conversation):
    uri = f"guarded-uri:{(handle := handle_of(conversation, URL))}"
    conversation.from_client(line(id=2, method="resources/read", params={"uri": handle}))
    listed = answered(conversation, "resources/list", result={"resources": [{"uri": URL}]})
    assert listed["result"]["resources"] == [{"uri": uri}]
    asked = line(id=3, method="completion/complete", params={"ref": {"uri": uri}})
    assert json.loads(conversation.from_client(asked)[0])["params"] == {"ref": {"uri": URL}}
