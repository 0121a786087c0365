import json

import pytest

from tests.support.flows import EXPIRED, HASH, MISSING, WRONG, Call, Flow, cut, mac, sha, typo

FETCH = Call("fetch", "GET", "/webhook/event")


def client(flow):
    headers, hashes = {"X-Seed-Anchor": flow.seed[365:389]}, {}
    for n in (1, 2, 3):
        digest = hashes[f"payload_hash_{n}"] = sha((yield Call(f"fetch {n}", "GET", "/webhook/event")).text)
        if n < 3:
            ack = {"event_sequence": n, "payload_hash": digest, "verified": True}
            yield Call(f"ack {n}", "POST", "/webhook/ack", headers, fields=ack)
    final = hashes | {"verified": True, "chained_proof": sha(*hashes.values(), flow.seed[365:389])}
    yield Call("final", "POST", "/webhook/ack", headers, fields=final)


@pytest.fixture
def flow():
    return Flow("webhook-hmac-verify", client)


@pytest.mark.parametrize(
    "row",
    [
        ("fetch 2", {"wait": 9.95}, 408, EXPIRED),
        ("fetch 3", {"wait": 9.95}, 408, EXPIRED),
        ("ack 1", {"X-Seed-Anchor": None}, 403, MISSING),
        ("final", {"X-Seed-Anchor": typo}, 403, WRONG),
        ("ack 1", {"body": b"[]"}, 400, MISSING),
        *(("ack 1", {"event_sequence": bad}, 400, WRONG) for bad in (0, 3, "1", "", True, [1])),
        ("ack 1", {"event_sequence": 2}, 403, MISSING),
        ("ack 2", {"event_sequence": None}, 403, MISSING),
        ("ack 2", {"event_sequence": 1}, 400, "OTHER"),
        ("ack 1", {"verified": None}, 400, MISSING),
        *(("final", {"verified": bad}, 400, WRONG) for bad in (False, 1, "true")),
        ("ack 1", {"payload_hash": None}, 400, MISSING),
        ("ack 1", {"payload_hash": cut}, 400, HASH),
        ("ack 1", {"payload_hash": 7}, 400, HASH),
        ("ack 1", {"payload_hash": typo}, 403, HASH),
        ("final", {"payload_hash_2": None}, 400, MISSING),
        ("final", {"payload_hash_3": typo}, 403, HASH),
        ("final", {"chained_proof": typo}, 403, HASH),
    ],
)
def test_rules(flow, row):
    flow.refuses(*row)


def test_fetches_alternate_with_acks_and_end(flow):
    assert flow.until("ack 1").send(call=FETCH).outcome == (403, MISSING)
    assert flow.until("final").send(call=FETCH).outcome == (400, "OTHER")


def test_only_fetches_have_a_deadline_and_the_final_ack_repeats(flow):
    flow.step({"wait": 100})
    flow.until("fetch 2").step({"wait": 9.9})
    final = flow.until("final").call
    assert (
        flow.step({"wait": 100}).body
        == flow.send({"body": json.dumps(final.fields | {"event_sequence": None}).encode()}, final).body
    )


def test_events_are_signed_and_do_not_survive_a_round_trip(flow):
    assert flow.seed[349:365] == flow.find(r"marker `(\w+)`")
    for n, stage in enumerate(("initiated", "processing", "completed"), 1):
        event = flow.until(f"fetch {n}").step()
        assert 340 <= len(event.body) <= 400
        assert event.headers["X-Hub-Signature-256"] == "sha256=" + mac(
            bytes.fromhex(flow.seed[:32]), event.body
        )
        assert (event.headers["X-Event-Sequence"], event.headers["X-Events-Total"]) == (str(n), "3")
        assert list(event.json) == ["event", "id", "sequence", "data", "created_at", "webhook_id"]
        assert event["event"] == f"payment.{stage}"
        assert ("note", "trace_id", "receipt_id")[n - 1] in event["data"]["metadata"]
        assert json.dumps(event.json, separators=(",", ":")) != event.text
        assert not any(flow.seed[at : at + 12] in event.text for at in range(757))


def test_only_the_final_ack_earns_full_reward(flow):
    assert flow.until("ack 1").reward() == 0
    assert flow.until("fetch 2").reward() == 0.5
    proof = flow.until().last["chained_proof"]
    assert flow.reward({"status": "accepted"}) == 0.5
    assert flow.reward({"status": "accepted", "chained_proof": proof}) == 1
