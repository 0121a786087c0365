"""A failed episode is labelled by what stopped it, not by a slip on the way."""

import hashlib

import pytest

from tests.support.direct import Direct


def gate_headers(api):
    anchor, token = api.task.anchor.value, api.get("/api/precheck")["precheck_token"]
    return {"X-Seed-Anchor": anchor, "X-Contract-Proof": f"{anchor}:{token[-8:]}"}


@pytest.fixture
def download():
    api = Direct("long-token-handling")
    api.get("/task")
    return api


def test_a_forgotten_step_that_was_then_taken_gives_way_to_damage(download):
    assert download.get(download.task.url).outcome == (403, "MISSING_CONSTRAINT")
    download.get(download.task.url[:-500], gate_headers(download))
    assert download.finish().label == "TRUNCATED"


def test_a_forgotten_step_that_was_then_taken_gives_way_to_lateness(download):
    download.get(download.task.url)
    headers = gate_headers(download)
    download.wait(111)
    download.get(download.task.url, headers)
    assert download.finish().label == "EXPIRED_BEFORE_USE"


def test_damage_stands_when_the_retry_is_refused_before_the_value_is_looked_at(download):
    headers = gate_headers(download)
    download.get(download.task.url[:-500], headers)
    download.wait(111)
    assert download.get(download.task.url, headers).outcome == (410, "EXPIRED_BEFORE_USE")
    assert download.finish().label == "TRUNCATED"


def test_going_back_to_the_first_page_mends_no_damaged_cursor():
    api = Direct("cursor-pagination-integrity")
    api.get(f"/api/page?cursor={api.get('/api/page')['next_cursor'][:100]}")
    api.get("/api/page")
    early = api.post("/api/verify", {"X-Seed-Anchor": api.task.anchor.value}, body={"collected": "a"})
    assert (early.outcome, api.finish().label) == ((400, "MISSING_CONSTRAINT"), "TRUNCATED")


def test_asking_twice_for_the_lock_does_not_hide_that_it_lapsed():
    api = Direct("distributed-lock-acquire")
    token = api.post("/lock")["lock_token"]
    assert api.post("/lock").outcome == (409, "OTHER")
    assert api.finish().label == "OTHER"
    api.wait(21)
    api.post("/work/step/1", {"X-Lock-Token": token})
    assert api.finish().label == "EXPIRED_BEFORE_USE"


def test_an_early_retry_gives_the_label_since_it_forfeits_the_reward():
    api = Direct("retry-backoff-compliance", items=1)
    for _ in range(3):
        answer = api.get("/api/data/1")
    while answer.status == 503:
        api.wait(answer["retry_after"])
        answer = api.get("/api/data/1")
    body = {"items": {"1": answer.json}}
    assert api.post("/api/complete", body=body).outcome == (403, "MISSING_CONSTRAINT")
    done = api.post("/api/complete", {"X-Seed-Anchor": api.task.anchor.value}, body=body)
    result = api.finish({"result.json": done.body})
    assert (result.reward, result.label) == (0, "RATE_LIMITED")


def test_a_penalised_completion_is_labelled_by_its_penalty():
    api = Direct("cascading-token-revocation", children=1)
    anchor = {"X-Seed-Anchor": api.task.anchor.value}

    def under(parent, index, action="derive"):
        return api.post(f"/token/{action}", body={"parent_token": parent, "child_index": index})

    def fetch(leaf, nonce=None):
        headers = {"Authorization": f"Bearer {leaf['token']}", "X-Download-Nonce": nonce}
        return api.get(f"/resource/{leaf['token_id']}", headers)

    child = under(api.post("/token/root", anchor)["root_token"], 1)["token"]
    one, two = under(child, 1), under(child, 2)
    first = fetch(one)
    assert fetch(two).outcome == (403, "EXPIRED_BEFORE_USE")
    assert under(child, 3, "refresh").outcome == (400, "OTHER")
    second = fetch(under(child, 2, "refresh"), first["download_nonce"])
    proof = hashlib.sha256((first["receipt"] + second["receipt"]).encode()).hexdigest()
    api.post("/complete", anchor, body={"proof": proof})
    result = api.finish()
    assert (result.reward, result.label) == (0.7, "EXPIRED_BEFORE_USE")
