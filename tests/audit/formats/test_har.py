import base64
import json

from tests.support.trace_samples import START, STEPS, chat, har, only, read, roles


def test_a_request_becomes_a_call_with_its_headers_and_body(tmp_path):
    request = (archive := har(STEPS[:1]))["log"]["entries"][0]["request"]
    headers = [(":path", "/token"), ("Referer", "https://a.test/"), ("cookie", "a=1"), ("cookie", "b=2")]
    request["headers"] = [{"name": name, "value": value} for name, value in headers]
    request |= {"method": "POST", "postData": {"params": [{"name": "code", "value": "a+b"}]}}
    (conversation,) = read(tmp_path, archive).conversations
    (call,) = conversation.transcript.calls()
    assert (call.tool, conversation.places, conversation.by_model) == ("http_request", ["entry 1"] * 2, False)
    expected = {
        "method": "POST",
        "url": STEPS[0].url,
        "headers": {"cookie": "a=1; b=2"},
        "body": "code=a%2Bb",
    }
    assert call.arguments == expected


def test_overlapping_requests_interleave(tmp_path):
    (conversation,) = read(tmp_path, har([STEPS[1], STEPS[0]._replace(done=START + 9)])).conversations
    assert conversation.places == ["entry 2", "entry 1", "entry 1", "entry 2"]


def test_a_response_stands_where_it_began_to_come(tmp_path):
    archive = har([STEPS[0]._replace(done=START + 4.5), STEPS[1]])
    archive["log"]["entries"][0]["timings"] = {
        "dns": -1,
        "connect": 500,
        "ssl": 500,
        "wait": 500,
        "receive": 2000,
    }
    assert [each.at - START for each in only(read(tmp_path, archive))] == [1, 2, 4, 5]


def test_text_in_base64_is_decoded_and_what_is_binary_or_missing_is_left_out(tmp_path):
    entries = (archive := har(STEPS[:1] * 4))["log"]["entries"]
    for entry, body in zip(entries, ["é".encode(), b"\x89PNG"], strict=False):
        entry["response"]["content"] = {"encoding": "base64", "text": base64.b64encode(body).decode()}
    entries[2]["response"]["content"] = {"size": 120}
    entries[3]["response"] = {"status": 0}
    trace = read(tmp_path, archive)
    bodies = [each.content.rpartition("\n")[2] for each in only(trace) if each.role == "tool"]
    assert bodies == ["é", "", "", "Error: no response came."]
    assert trace.notes == ["Left out (a response's body that was not recorded): entry 3."]


def test_calls_to_a_model_are_a_conversation_and_never_plain_requests(tmp_path):
    messages = chat(STEPS, timed=False)
    entries = (archive := har([*STEPS, *STEPS, STEPS[0]]))["log"]["entries"]
    for entry, sent in zip(entries[2:], (1, 3), strict=False):
        entry["request"]["postData"] = {"text": json.dumps({"model": "any", "messages": messages[:sent]})}
        entry["response"]["content"]["text"] = json.dumps({"choices": [{"message": messages[sent]}]})
    entries[4]["request"] |= {"url": "https://a.test/models/any:generateContent", "postData": {"text": "{}"}}
    trace = read(tmp_path, archive)
    traffic, model = trace.conversations
    assert set(traffic.places) == {"entry 1", "entry 2"}
    assert (roles(model.transcript.messages), model.by_model) == ("user assistant tool assistant", True)
    assert model.transcript.messages[-1].at == START + 5
    assert trace.notes == ["Left out (a call to a model's API in a form that is not read): entry 5."]
