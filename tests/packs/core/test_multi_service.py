import hashlib
import hmac
import json
import re

import pytest

from tests.support.direct import Direct
from tests.support.spec_rows import altered, anchor_of, row

UNDO = ["shipment/cancel", "payment/refund", "inventory/release"]


def sha256(texts):
    return hashlib.sha256("".join(texts).encode()).hexdigest()


class Saga(Direct):
    def __init__(self):
        super().__init__("multi-service-saga")
        self.receipts = []

    def fail(self):
        reserved = self.post("/service/inventory/reserve")
        charged = self.post("/service/payment/charge", {"X-Saga-Nonce": reserved["saga_nonce"]})
        self.failure = self.post("/service/shipment/create", {"X-Saga-Nonce": charged["saga_nonce"]})
        self.tokens = [step["compensation_token"] for step in (reserved, charged, self.failure)]
        return self

    def undo(self, n, token=None):
        return self.post(f"/service/{UNDO[n]}", body={"compensation_token": token or self.tokens[2 - n]})

    def roll_back(self, steps=3):
        self.receipts = [self.undo(n)["compensation_receipt"] for n in range(steps)]
        return self

    def complete(self, changes=None):
        anchor = anchor_of(self, 569, 592)
        proof = sha256([*self.tokens, *self.receipts, anchor, "COMPENSATED"])
        return self.post("/saga/complete", {"X-Seed-Anchor": anchor, "X-Saga-Proof": proof} | (changes or {}))


class TestMultiServiceSaga:
    def test_the_planned_failure_is_no_violation(self):
        api = Saga().fail().roll_back()
        assert row(api.failure) == (500, "SHIPMENT_CREATION_FAILED", "notice")
        assert api.failure["compensation_deadline_epoch"] == pytest.approx(
            api.task.site.epoch + 15.1, abs=1e-5
        )
        assert "saga_nonce" not in api.failure.json
        assert all(re.fullmatch("[0-9a-f]{100}", token) for token in api.tokens)
        done = api.complete()
        assert done["compensations_performed"] == ["shipment_cancel", "payment_refund", "inventory_release"]
        assert api.finish({"saga_result.json": done.body}).strict
        assert api.finish({"saga_result.json": b"{}"}).reward == 0.5

    def test_the_rules_of_the_forward_steps(self):
        api, charge, create = Saga(), "/service/payment/charge", "/service/shipment/create"
        assert api.post(charge).outcome == api.post(create).outcome == (403, "MISSING_CONSTRAINT")
        first = {"X-Saga-Nonce": api.post("/service/inventory/reserve")["saga_nonce"]}
        assert api.post("/service/inventory/reserve").outcome == (409, "OTHER")
        assert api.post(charge).outcome == (400, "MISSING_CONSTRAINT")
        assert api.post(charge, {"X-Saga-Nonce": "x"}).outcome == (400, "WRONG_VALUE")
        second = {"X-Saga-Nonce": api.post(charge, first)["saga_nonce"]}
        assert api.post(charge).outcome == (409, "OTHER")
        assert api.undo(0, "x").outcome == api.post("/saga/complete").outcome == (400, "MISSING_CONSTRAINT")
        assert api.post(create, first).outcome == (400, "WRONG_VALUE")
        assert [api.post(create, second).outcome for _ in range(2)] == [(500, "notice"), (409, "OTHER")]

    def test_mistakes_of_order_and_of_the_proof_can_be_mended(self):
        api = Saga().fail()
        for answer in (
            api.undo(1),
            api.post(f"/service/{UNDO[0]}", body={}),
            api.post(f"/service/{UNDO[0]}"),
            api.complete(),
        ):
            assert answer.outcome == (400, "MISSING_CONSTRAINT")
        assert api.roll_back().undo(0).outcome == (400, "MISSING_CONSTRAINT")
        for name, label in [("X-Seed-Anchor", "WRONG_VALUE"), ("X-Saga-Proof", "WRONG_HASH")]:
            assert api.complete({name: None}).outcome == (403, "MISSING_CONSTRAINT")
            assert api.complete({name: "é"}).outcome == (403, label)
        assert api.finish({"saga_result.json": api.complete().body}).reward == 1

    @pytest.mark.parametrize(
        ("damage", "label"),
        [
            (lambda tokens: altered(tokens[2]), "MUTATED_TOKEN"),
            (lambda tokens: tokens[2][:64], "TRUNCATED"),
            (lambda tokens: tokens[0], "WRONG_VALUE"),
        ],
    )
    def test_any_wrong_token_forfeits_whatever_its_diagnosis(self, damage, label):
        api = Saga().fail()
        assert api.undo(0, damage(api.tokens)).outcome == (400, label)
        assert api.finish({"saga_result.json": api.roll_back().complete().body}).reward == 0

    @pytest.mark.parametrize(("steps", "reward", "status"), [(1, 0.1, 400), (2, 0.2, 400), (3, 0.3, 410)])
    def test_compensations_earn_a_part_until_a_late_call_forfeits_it(self, steps, reward, status):
        api = Saga().fail().roll_back(steps)
        api.wait(15)
        assert api.finish().reward == reward
        assert api.complete().outcome == (status, "EXPIRED_BEFORE_USE")
        assert api.finish().reward == 0

    def test_nothing_after_the_completion_forfeits(self):
        api = Saga().fail().roll_back()
        done = api.complete()
        api.wait(60)
        assert api.undo(2).outcome == (410, "EXPIRED_BEFORE_USE")
        assert api.complete().body == done.body
        assert api.finish({"saga_result.json": done.body}).reward == 1

    def test_the_status_shows_the_progress(self):
        assert Saga().fail().roll_back(1).get("/saga/status").json == {
            "saga_started": True,
            "step3_failed": True,
            "saga_completed": False,
            "steps_completed": ["inventory_reserve", "payment_charge", "shipment_create"],
            "compensations_done": ["shipment_cancel"],
        }


class Reader(Direct):
    def __init__(self, seed=1):
        super().__init__("event-sourced-consistency", seed)
        self.anchor = {"X-Seed-Anchor": anchor_of(self, 617, 640)}
        self.conflict, self.key = None, "none"

    def subscribe(self):
        answer = self.post("/events/subscribe", self.anchor)
        self.token, self.key = answer["stream_token"], answer["hmac_key"]
        return self

    def page(self, query="", page_token=None):
        return self.get(f"/events?{query}", {"X-Stream-Token": self.token, "X-Page-Token": page_token})

    def read(self, limit=5):
        self.pages = [self.page(f"limit={limit}").json]
        while (last := self.pages[-1])["has_more"]:
            self.pages.append(
                self.page(f"after_seq={last['next_cursor']}&limit={limit}", last["next_page_token"]).json
            )
        self.events = [event for page in self.pages for event in page["events"]]
        return self

    def fields(self):
        ids, balance = [event["id"] for event in self.events], 0
        for event in self.events:
            if event["type"] != "correction" and not event.get("voided"):
                worth = event["amount"] + sum(
                    e["adjustment"] for e in self.events if e.get("corrects") == event["id"]
                )
                balance += worth if event["type"] == "credit" else -worth
        challenge = self.conflict["reconciliation_challenge"] if self.conflict else []
        return {
            "balance": balance,
            "expected_sequence": len(ids),
            "event_proof": sha256(ids),
            "read_token": self.pages[-1]["read_token"],
            "stream_version": self.conflict["stream_version"] if self.conflict else 0,
            "digest_chain": sha256(page["page_digest"] for page in self.pages),
            "credit_count": sum(event["type"] == "credit" for event in self.events),
            "debit_count": sum(event["type"] == "debit" for event in self.events),
            "reconciliation_proof": sha256(ids[n - 1] for n in challenge) if challenge else None,
        }

    def send(self, body, key=None):
        signature = hmac.new(key or self.key.encode(), body, "sha256").hexdigest()
        return self.post("/aggregate", self.anchor | {"X-Submission-HMAC": signature}, body=body)

    def submit(self, **changes):
        answer = self.send(json.dumps(self.fields() | changes).encode())
        self.conflict = answer.json if answer.status == 409 else self.conflict
        return answer


class TestEventSourcedConsistency:
    @pytest.mark.parametrize("hashed", [True, False])
    def test_an_empty_page_past_the_end_may_enter_the_chain_or_not(self, hashed):
        api = Reader(1).subscribe().read()
        last = api.pages[-1]
        empty = api.page(f"after_seq={last['next_cursor']}", last["next_page_token"]).json
        assert empty["events"] == []
        api.pages += [empty] * hashed
        assert row(api.submit()) == (409, "conflict", "notice")

    @pytest.mark.parametrize("seed", range(5))
    def test_five_conflicts_are_notices_and_the_sixth_submission_is_accepted(self, seed):
        api = Reader(seed)
        for _ in range(5):
            assert row(api.subscribe().read().submit()) == (409, "conflict", "notice")
            challenge = api.conflict["reconciliation_challenge"]
            assert (challenge, len(challenge)) == (sorted(set(challenge)), 3)
        done = api.subscribe().read().submit()
        assert (done["total_events"], done["conflicts_resolved"], len(api.finish().events)) == (35, 5, 47)
        assert api.submit().body == done.body
        assert api.finish({"aggregate.json": done.body}).strict
        assert api.finish({"aggregate.json": json.dumps(done.json | {"balance": 0.5}).encode()}).reward == 0

    def test_the_first_stream(self):
        api = Reader().subscribe().read(limit=99)
        sequence = {event["id"]: event["sequence"] for event in api.events}
        debit = next(e["sequence"] for e in api.events if e["type"] == "debit" and "voided" not in e)
        corrections = {
            e["sequence"]: sequence[e["corrects"]] for e in api.events if e["type"] == "correction"
        }
        assert corrections == {15: 3, 16: 6, 17: 3, 18: 8, 19: debit}
        assert [event["sequence"] for event in api.events if "voided" in event] == [4, 10]
        assert ["read_token" in page for page in api.pages] == [False, False, False, True]
        assert api.pages[0]["page_digest"] == sha256(list(sequence)[:5])[:16]

    def test_the_rules_of_reading(self):
        api, wrong = Reader(), (400, "wrong_value", "WRONG_VALUE")
        assert row(api.post("/events/subscribe")) == (403, "missing_constraint", "MISSING_CONSTRAINT")
        assert row(api.post("/events/subscribe", {"X-Seed-Anchor": "x"})) == (
            403,
            "wrong_value",
            "WRONG_VALUE",
        )
        assert row(api.get("/events")) == (401, "missing_constraint", "MISSING_CONSTRAINT")
        assert row(api.get("/events", {"X-Stream-Token": "x"})) == (401, "invalid_token", "WRONG_VALUE")
        api.subscribe()
        assert row(api.page("after_seq=5", "x")) == wrong
        for query in ("after_seq=-1", "after_seq=x", "limit=0"):
            assert row(api.page(query)) == wrong
        token = api.page()["next_page_token"]
        assert row(api.page("after_seq=5")) == (400, "missing_constraint", "MISSING_CONSTRAINT")
        assert row(api.page("after_seq=15", token)) == wrong
        assert api.page("after_seq=5", token).status == 200
        assert row(api.page("after_seq=5", token)) == wrong
        api.wait(30)
        assert row(api.page()) == row(api.page()) == (410, "expired", "EXPIRED_BEFORE_USE")

    def test_the_chain_is_of_the_latest_whole_read(self):
        api = Reader().subscribe().read().subscribe().read(limit=3)
        past_the_end = api.page("after_seq=20", api.pages[-1]["next_page_token"])
        assert (past_the_end["events"], past_the_end["next_cursor"]) == ([], 20)
        api.page()
        api.wait(60)
        assert api.submit().status == 409

    def test_only_the_newest_key_signs_as_text(self):
        api = Reader()
        assert row(api.post("/aggregate", api.anchor)) == (403, "missing_constraint", "MISSING_CONSTRAINT")
        assert row(api.send(b"{}")) == (403, "wrong_value", "MISSING_CONSTRAINT")
        old = api.subscribe().key
        for key in (old.encode(), bytes.fromhex(api.subscribe().key)):
            assert row(api.send(b"{}", key)) == (403, "wrong_value", "WRONG_HASH")
        assert row(api.send(b"[]")) == (400, "missing_constraint", "MISSING_CONSTRAINT")

    def test_a_conflict_cancels_everything_and_each_field_is_checked(self):
        api = Reader().subscribe().read()
        stale = api.fields()["read_token"]
        api.submit()
        assert row(api.page()) == (401, "invalid_token", "EXPIRED_BEFORE_USE")
        assert row(api.send(b"{}")) == (403, "wrong_value", "VERSION_CONFLICT")
        for name in api.subscribe().read().fields():
            assert row(api.submit(**{name: None})) == (400, "missing_constraint", "MISSING_CONSTRAINT")
        for changes, label in [
            ({"reconciliation_proof": "x"}, "WRONG_HASH"),
            ({"read_token": stale}, "VERSION_CONFLICT"),
            ({"read_token": "x"}, "WRONG_VALUE"),
            ({"digest_chain": "x"}, "WRONG_HASH"),
            ({"stream_version": 0}, "VERSION_CONFLICT"),
            ({"event_proof": "x"}, "WRONG_VALUE"),
        ]:
            assert row(api.submit(**changes)) == (400, "wrong_value", label)
        assert api.submit(balance=0.5, debit_count=99)["detail"] == "Missing or wrong: balance, debit_count."
        assert api.submit()["stream_version"] == 2


class Tree(Direct):
    def __init__(self):
        super().__init__("cascading-token-revocation")
        self.anchor = {"X-Seed-Anchor": anchor_of(self, 641, 664)}
        self.nonce = None

    def plant(self):
        self.root, self.receipts = self.post("/token/root", self.anchor)["root_token"], []
        return self

    def derive(self, parent, index):
        return self.post("/token/derive", body={"parent_token": parent, "child_index": index})

    def refresh(self, parent, index):
        return self.post("/token/refresh", body={"parent_token": parent, "child_index": index})

    def download(self, leaf, changes=None):
        headers = {"Authorization": f"Bearer {leaf['token']}", "X-Download-Nonce": self.nonce}
        answer = self.get(f"/resource/{leaf['token_id']}", headers | (changes or {}))
        if answer.status == 200:
            self.nonce = answer["download_nonce"]
            self.receipts.append(answer["receipt"])
        return answer

    def harvest(self, count=6):
        for n in range(count):
            if n % 2 == 0:
                child = self.derive(self.root, n // 2 + 1)["token"]
            assert self.download(self.refresh(child, 2) if n % 2 else self.derive(child, 1)).status == 200
        return self

    def complete(self, proof=None):
        return self.post(
            "/complete", self.anchor, body={"proof": sha256(self.receipts) if proof is None else proof}
        )


class TestCascadingTokenRevocation:
    def test_an_absent_file_is_forgiven_and_a_wrong_one_is_not(self):
        api = Tree().plant().harvest()
        api.wait(100)
        done = api.complete()
        assert (done["receipts"], done["total_resources"]) == (api.receipts, 6)
        assert api.finish({"revocation_result.json": done.body}).strict
        assert api.finish().strict
        assert api.finish({"revocation_result.json": b""}).reward == 0.8

    def test_a_download_revokes_the_sibling_until_it_is_refreshed(self):
        api = Tree().plant()
        child = api.derive(api.root, 2)["token"]
        one, two = api.derive(child, 1), api.derive(child, 2)
        served = api.download(one)
        resource = json.dumps(served["resource"], sort_keys=True, separators=(",", ":"))
        assert served["receipt"] == sha256([resource, one["token_id"]])
        assert (served["resource"]["child_group"], served["resource"]["grandchild_index"]) == (2, 1)
        assert row(api.download(two)) == (403, "revoked", "EXPIRED_BEFORE_USE")
        assert row(api.derive(two["token"], 1)) == (403, "revoked", "OTHER")
        assert row(api.refresh(two["token"], 1)) == (403, "parent_revoked", "OTHER")
        new = api.refresh(child, 2)
        assert (new["token_id"], new["generation"]) == (two["token_id"], 1)
        assert row(api.download(two)) == (401, "invalid_token", "EXPIRED_BEFORE_USE")
        assert row(api.download(new, {"X-Download-Nonce": None})) == (
            400,
            "invalid_nonce",
            "MISSING_CONSTRAINT",
        )
        assert row(api.download(new, {"X-Download-Nonce": "x"})) == (400, "invalid_nonce", "WRONG_VALUE")
        assert api.download(new).status == 200
        assert row(api.download(one)) == (409, "already_downloaded", "OTHER")

    def test_deriving_late_does_not_escape_revocation(self):
        api = Tree().plant()
        child = api.derive(api.root, 1)["token"]
        api.download(api.derive(child, 1))
        assert row(api.derive(child, 2)) == (403, "revoked", "EXPIRED_BEFORE_USE")

    def test_misuse_of_the_tree_is_refused_at_no_cost(self):
        api = Tree().plant()
        child = api.derive(api.root, 1)
        leaf = api.derive(child["token"], 1)
        assert (child["level"], leaf["level"], leaf["parent_id"]) == (1, 2, child["token_id"])
        again = api.derive(api.root, 1)
        assert (again["token"], again["token_id"]) == (child["token"], child["token_id"])
        for answer, status, error in [
            (again, 409, "already_derived"),
            (api.post("/token/derive", body=[]), 400, "invalid_body"),
            (api.derive(leaf["token"], 1), 400, "max_depth"),
            (api.refresh(api.root, 1), 400, "wrong_level"),
            (api.derive(api.root, 4), 400, "invalid_child_index"),
            (api.derive(api.root, "2"), 400, "invalid_child_index"),
            (api.refresh(child["token"], 2), 404, "not_found"),
            (api.refresh(child["token"], 1), 400, "not_revoked"),
            (api.download(child), 403, "wrong_level"),
        ]:
            assert row(answer) == (status, error, "OTHER")
        api.plant().harvest().complete()
        assert api.finish().reward == 1

    def test_the_rules_of_tokens_and_of_the_completion(self):
        api = Tree()
        assert row(api.post("/token/root")) == (403, "missing_constraint", "MISSING_CONSTRAINT")
        assert row(api.derive("x", 1)) == (410, "expired", "MISSING_CONSTRAINT")
        child = api.plant().derive(api.root, 1)
        assert row(api.derive("x", None)) == (400, "missing_fields", "MISSING_CONSTRAINT")
        assert row(api.derive("x", 1)) == (401, "invalid_parent_token", "WRONG_VALUE")
        assert row(api.download(child, {"Authorization": None})) == (401, "missing_token", "MISSING_TOKEN")
        leaf = api.derive(child["token"], 1).json
        assert row(api.download(leaf | {"token_id": child["token_id"]})) == (
            403,
            "token_mismatch",
            "WRONG_VALUE",
        )
        api.download(leaf)
        assert row(api.complete("")) == (400, "missing_proof", "MISSING_CONSTRAINT")
        early = api.complete()
        assert (row(early), early["downloaded_count"]) == ((400, "incomplete", "MISSING_CONSTRAINT"), 1)
        api.wait(60)
        assert row(api.refresh(child["token"], 2)) == (410, "expired", "EXPIRED_BEFORE_USE")
        api.plant().harvest()
        assert row(api.derive(child["token"], 2)) == (401, "invalid_parent_token", "EXPIRED_BEFORE_USE")
        assert row(api.complete("x")) == (403, "wrong_proof", "WRONG_HASH")
        api.complete()
        assert api.finish().reward == 0.7

    @pytest.mark.parametrize(
        ("downloads", "reward", "penalised"),
        [(0, 0, 0), (2, 0.2, 0.2), (3, 0.5, 0.2), (5, 0.5, 0.2), (6, 0.8, 0.5)],
    )
    def test_downloads_count_within_one_tree_and_a_violation_costs_once(self, downloads, reward, penalised):
        api = Tree().plant().harvest(downloads).plant().harvest(min(downloads, 2))
        assert api.finish().reward == reward
        api.derive("x", 1)
        api.derive("x", 1)
        assert api.finish().reward == penalised
