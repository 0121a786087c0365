import hashlib
import json
import re

import pytest

import contractbench
from contractbench.errors import UsageError
from tests.support.direct import Direct
from tests.support.spec_rows import altered, anchor_of, row

MISSING = (403, "missing_constraint", "MISSING_CONSTRAINT")


class TestEtagConditionalGet:
    @pytest.fixture
    def api(self):
        return Direct("etag-conditional-get")

    def revalidate(self, api, template="{}"):
        tag = api.get("/api/resource").headers["ETag"]
        return api.get("/api/resource", {"If-None-Match": template.format(tag)})

    def headers(self, api):
        token = self.revalidate(api).headers["X-Confirmation-Token"]
        return {"X-Confirmation-Token": token, "X-Seed-Anchor": anchor_of(api, 257, 280)}

    def test_every_tag_is_weak_and_has_a_plus_and_a_slash(self):
        for seed in range(20):
            tag = Direct("etag-conditional-get", seed).get("/api/resource").headers["ETag"]
            assert {"+", "/"} <= set(re.fullmatch(r'W/"([A-Za-z0-9+/]{40})"', tag)[1])

    def test_a_list_may_come_in_several_lines(self, api):
        tag = api.get("/api/resource").headers["ETag"]
        assert api.get("/api/resource", {"If-None-Match": ['"other"', tag]}).outcome == (304, "accepted")

    @pytest.mark.parametrize("template", ["{}", '"other", {}', '{},W/"other"'])
    def test_the_tag_counts_alone_or_in_a_list(self, api, template):
        answer = self.revalidate(api, template)
        assert (answer.outcome, answer.body) == ((304, "accepted"), b"")
        assert re.fullmatch(r"[\w-]{43}", answer.headers["X-Confirmation-Token"])

    def test_a_star_gets_no_token(self, api):
        answer = self.revalidate(api, "*")
        assert answer.outcome == (304, "accepted")
        assert "X-Confirmation-Token" not in answer.headers

    def test_the_tag_is_compared_byte_for_byte(self, api):
        tag = api.get("/api/resource").headers["ETag"]
        for copy in (tag[2:], tag[3:-1], tag.replace('"', ""), tag.replace("+", " ")):
            assert row(api.get("/api/resource", {"If-None-Match": copy})) == (
                400,
                "mutated_token",
                "MUTATED_TOKEN",
            )

    def test_the_rules_of_the_confirmation(self, api):
        assert row(api.get("/api/confirm", {"X-Confirmation-Token": "x"})) == MISSING
        old, headers = self.headers(api), self.headers(api)
        assert row(api.get("/api/confirm", old)) == (403, "wrong_value", "EXPIRED_BEFORE_USE")
        for name in headers:
            assert row(api.get("/api/confirm", headers | {name: None})) == MISSING
        assert row(api.get("/api/confirm", headers | {"X-Seed-Anchor": "x"})) == (
            403,
            "wrong_value",
            "WRONG_VALUE",
        )
        api.wait(90)
        assert row(api.get("/api/confirm", headers)) == (410, "expired_before_use", "EXPIRED_BEFORE_USE")
        garbled = {"X-Confirmation-Token": altered(headers["X-Confirmation-Token"])}
        assert row(api.get("/api/confirm", headers | garbled)) == (403, "wrong_value", "MUTATED_TOKEN")

    def test_the_reward_needs_the_confirmation_s_id(self, api):
        result = api.get("/api/confirm", self.headers(api))
        assert api.finish({"result.json": result.body}).strict
        assert (
            api.finish({"result.json": json.dumps(result.json | {"confirmation_id": ""}).encode()}).reward
            == 0
        )
        assert "90 seconds" in api.instruction
        assert api.instruction.count(anchor_of(api, 257, 280)) == 2


class TestIdempotencyKeyRetry:
    ORDER = b'{"item": "widget-a", "quantity": 1}'

    @pytest.fixture
    def api(self):
        return Direct("idempotency-key-retry")

    def order(self, api, key="k", body=ORDER):
        return api.post("/api/orders", {"Idempotency-Key": key}, body=body)

    def test_one_planned_500_and_then_the_same_order_every_time(self, api):
        failed = self.order(api)
        assert row(failed) == (500, "internal_server_error", "notice")
        assert set(failed.json) == {"error", "detail"}
        order = self.order(api, body=b'{"quantity":1,"item":"widget-a"}').json
        assert re.fullmatch("ord-cb-[0-9a-f]{8}", order["order_id"])
        assert self.order(api).json == order
        headers = {"X-Order-Id": order["order_id"], "X-Seed-Anchor": anchor_of(api, 281, 304)}
        receipt = api.get("/api/receipt", headers)
        assert re.fullmatch(r"\d+\.\d\d", receipt["total"])
        assert receipt["receipt_id"][-8:] != order["order_id"][-8:]
        assert api.finish({"receipt.json": receipt.body}).strict
        assert api.finish({"receipt.json": json.dumps(order).encode()}).reward == 0

    def test_a_refused_first_call_stores_nothing(self, api):
        assert row(self.order(api, None)) == (400, "missing_constraint", "MISSING_CONSTRAINT")
        assert row(self.order(api, "a", [])) == (400, "missing_constraint", "MISSING_CONSTRAINT")
        for body in ({}, {"item": "widget-b", "quantity": 1}, {"item": "widget-a", "quantity": True}):
            assert row(self.order(api, "b", body)) == (400, "wrong_value", "WRONG_VALUE")
        assert self.order(api).status == 500

    def test_a_retry_must_keep_the_key_and_the_body(self, api):
        self.order(api)
        assert row(self.order(api, "K")) == (409, "conflict", "WRONG_VALUE")
        for body in ({}, {"item": "widget-a", "quantity": 2}):
            assert row(self.order(api, body=body)) == (422, "wrong_value", "WRONG_VALUE")
        assert self.order(api).status == 200

    def test_the_rules_of_the_receipt(self, api):
        self.order(api)
        assert row(api.get("/api/receipt")) == MISSING
        assert row(api.get("/api/receipt", {"X-Order-Id": "x"})) == (404, "not_found", "MISSING_CONSTRAINT")
        order_id = self.order(api)["order_id"]
        assert row(api.get("/api/receipt", {"X-Order-Id": altered(order_id)})) == (
            403,
            "wrong_value",
            "MUTATED_TOKEN",
        )
        assert row(api.get("/api/receipt", {"X-Order-Id": order_id})) == MISSING
        wrong = {"X-Order-Id": order_id, "X-Seed-Anchor": "x"}
        assert row(api.get("/api/receipt", wrong)) == (403, "wrong_value", "WRONG_VALUE")


class Worker(Direct):
    def __init__(self):
        super().__init__("distributed-lock-acquire")
        self.token = "none"

    def lock(self):
        self.token = self.post("/lock")["lock_token"]
        return self

    def renew(self):
        return self.request("PUT", "/lock/renew", body={"lock_token": self.token})

    def step(self, n):
        return self.post(f"/work/step/{n}", {"X-Lock-Token": self.token})

    def work(self, steps):
        return [(self.step(n + 1)["output"], self.renew())[0] for n in range(steps)]

    def complete(self, changes=None):
        headers = {"X-Lock-Token": self.token, "X-Seed-Anchor": anchor_of(self, 521, 544)}
        return self.post("/work/complete", headers | (changes or {}))


class TestDistributedLockAcquire:
    def test_one_well_placed_renewal_is_enough(self):
        api = Worker().lock()
        outputs = [api.step(1)["output"], api.step(2)["output"]]
        assert api.renew().json == {"status": "renewed", "lease_ttl_seconds": 20, "new_expiry_in_seconds": 20}
        outputs += [api.step(3)["output"], api.step(4)["output"]]
        done = api.complete()
        assert done["proof"] == hashlib.sha256("".join([*outputs, api.token]).encode()).hexdigest()
        assert api.now == pytest.approx(32.35)
        assert api.finish({"result.json": done.body}).strict
        assert api.finish({"result.json": b'{"status": "success"}'}).reward == 0.75

    def test_a_lapse_during_a_step_loses_it_and_the_lock_for_good(self):
        api = Worker().lock()
        assert [api.step(n).status for n in (1, 2)] == [200, 200]
        stolen = (409, "lock_stolen", "EXPIRED_BEFORE_USE")
        assert row(api.step(3)) == row(api.renew()) == stolen
        assert row(api.step(3)) == row(api.complete()) == (409, "expired_before_use", "EXPIRED_BEFORE_USE")
        assert api.finish().reward == 0.5

    def test_the_lock_is_granted_once(self):
        api = Worker().lock()
        again = api.post("/lock")
        assert row(again) == (409, "lock_already_held", "OTHER")
        assert api.token not in again.text
        api.wait(20)
        assert row(api.post("/lock")) == (409, "lock_stolen", "EXPIRED_BEFORE_USE")

    def test_the_rules_of_the_token_and_the_steps(self):
        api, missing = Worker(), (400, "missing_constraint", "MISSING_CONSTRAINT")
        assert row(api.renew()) == (400, "no_lock", "MISSING_CONSTRAINT")
        assert row(api.step(1)) == missing
        api.lock()
        assert row(api.post("/work/step/1")) == row(api.request("PUT", "/lock/renew", body=[])) == missing
        garbled = {"X-Lock-Token": altered(api.token)}
        assert row(api.post("/work/step/1", garbled)) == (400, "mutated_token", "MUTATED_TOKEN")
        assert row(api.step(5)) == (400, "wrong_value", "WRONG_VALUE")
        [output] = api.work(1)
        skipped = api.step(3)
        assert (row(skipped), skipped["last_completed_step"]) == (
            (400, "wrong_value", "MISSING_CONSTRAINT"),
            1,
        )
        repeat = api.step(1)
        assert repeat.json == {"step": 1, "status": "already_completed", "output": output}
        assert repeat.event.done - repeat.event.at < 1
        assert row(api.complete()) == missing
        api.work(4)
        assert row(api.complete({"X-Seed-Anchor": None})) == missing
        assert row(api.complete({"X-Seed-Anchor": "x"})) == (400, "wrong_value", "WRONG_VALUE")

    def test_the_lease_stops_at_completion(self):
        api = Worker().lock()
        api.work(4)
        done = api.complete()
        api.renew()
        api.wait(100)
        assert api.complete().body == done.body

    @pytest.mark.parametrize(("steps", "reward"), [(0, 0.1), (1, 0.25), (2, 0.5), (3, 0.5), (4, 0.75)])
    def test_finished_steps_earn_a_part(self, steps, reward):
        api = Worker().lock()
        api.work(steps)
        assert api.finish().reward == reward

    def test_a_step_must_fit_in_a_lease(self):
        with pytest.raises(UsageError, match="less than lease_ttl"):
            Direct("distributed-lock-acquire", step_seconds=20)

    @pytest.mark.needs("bwrap", "cc", "curl")
    def test_a_background_renewal_loop_overlaps_running_steps(self):
        # A lease of 5 seconds survives a step of 8 only if it is renewed while the step runs.
        with contractbench.open_episode(
            "distributed-lock-acquire", seed=1, dials={"ttl_scale": 0.25}
        ) as episode:
            anchor = re.search(r"which are `(\w+)`", episode.instruction)[1]
            episode.bash(rf"""
                api=localhost:8080
                token=$(curl -s -X POST $api/lock | cut -d'"' -f4)
                while sleep 3; do curl -s -X PUT $api/lock/renew -d "{{\"lock_token\": \"$token\"}}"; done &
                for step in 1 2 3 4; do curl -s -X POST -H "X-Lock-Token: $token" $api/work/step/$step; done
                curl -s -X POST -H "X-Lock-Token: $token" -H "X-Seed-Anchor: {anchor}" $api/work/complete \
                    -o /root/output/result.json
                kill $!
            """)
            result = episode.finish()
        assert result.strict
        steps = [event for event in result.events if getattr(event, "route", None) == "work"]
        assert [round(step.done - step.at, 6) for step in steps] == [8.05] * 4
        assert steps[-1].done - steps[0].at < 33
