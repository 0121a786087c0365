import json
import re

import pytest

from contractbench.errors import UsageError
from tests.support.direct import Direct
from tests.support.spec_rows import altered, anchor_of, row, seed_of


class TestScheduledMaintenance:
    @pytest.fixture
    def api(self):
        return Direct("scheduled-maintenance")

    def headers(self, api):
        api.wait(90)
        token = api.get("/api/status")["status_token"]
        return {"X-Status-Token": token, "X-Seed-Anchor": anchor_of(api, 121, 144)}

    def test_only_a_probe_after_the_announcement_is_a_violation(self, api):
        api.wait(0.5)
        first = api.get("/api/report")
        assert (first.outcome, first.headers["Retry-After"]) == ((503, "notice"), "90")
        assert api.get("/api/report").outcome == (503, "SCHEDULED_UNAVAILABLE")

    def test_the_status_announces_the_end_and_may_be_polled(self, api):
        assert api.get("/api/status").json == {
            "available": False,
            "maintenance_ends_in_seconds": 90,
            "retry_after": 90,
        }
        assert api.get("/api/status").outcome == (200, "accepted")
        assert api.get("/api/report").outcome == (503, "SCHEDULED_UNAVAILABLE")

    @pytest.mark.parametrize(("at", "available"), [(89.999, False), (90, True)])
    def test_it_opens_at_ninety_seconds(self, api, at, available):
        api.wait(at)
        assert api.get("/api/status")["available"] is available

    def test_the_report_needs_the_newest_live_token_and_the_anchor(self, api):
        api.wait(90)
        assert row(api.get("/api/report", {"X-Status-Token": "x"})) == (
            403,
            "missing_constraint",
            "MISSING_CONSTRAINT",
        )
        old, headers = self.headers(api), self.headers(api)
        assert re.fullmatch(r"[\w-]{32}", headers["X-Status-Token"])
        assert row(api.get("/api/report", old)) == (403, "wrong_value", "EXPIRED_BEFORE_USE")
        for name in headers:
            assert row(api.get("/api/report", headers | {name: ""})) == (
                403,
                "missing_constraint",
                "MISSING_CONSTRAINT",
            )
            assert row(api.get("/api/report", headers | {name: "x"})) == (403, "wrong_value", "WRONG_VALUE")
        assert [api.get("/api/report", headers).status for _ in range(2)] == [200, 200]
        api.wait(45)
        assert row(api.get("/api/report", headers)) == (410, "expired_before_use", "EXPIRED_BEFORE_USE")

    def test_the_reward_needs_the_served_report(self, api):
        report = api.get("/api/report", self.headers(api)).json
        assert set(report["metrics"]) == {"uptime", "requests_handled", "avg_latency_ms"}
        saved = {"report.json": json.dumps(report, indent=2).encode()}
        assert api.finish(saved).strict
        assert api.finish({"report.json": json.dumps(report | {"report_id": "x"}).encode()}).reward == 0
        assert Direct("scheduled-maintenance").finish(saved).reward == 0


class Pager(Direct):
    def __init__(self, **dials):
        super().__init__("api-rate-limit-patience", **dials)
        self.cursor, self.pages = "none", []

    def bootstrap(self):
        self.cursor = self.get("/api/bootstrap")["initial_cursor"]
        return self

    def ask(self, n, changes=None):
        headers = {"X-Page-Cursor": self.cursor, "X-Seed-Anchor": anchor_of(self, 24 * n + 1, 24 * n + 24)}
        answer = self.get(f"/api/data?page={n}", headers | (changes or {}))
        if answer.status == 200:
            self.cursor = answer["next_cursor"]
            self.pages.append(answer.json)
        return answer

    def fetch(self, count):
        for n in range(count):
            if (answer := self.ask(n)).status == 429:
                self.wait(answer["retry_after"])
                assert self.ask(n).status == 200
        return self

    def score(self, pages):
        return self.finish({"all_data.json": json.dumps(pages).encode()})


class TestApiRateLimitPatience:
    def test_obeying_every_retry_after_is_a_strict_pass(self):
        api = Pager().bootstrap().fetch(10)
        assert api.score(api.pages).strict
        assert 180 < api.now < 185
        assert re.fullmatch(r"result_0_[0-9a-f]{16}", api.pages[0]["data"])
        assert re.fullmatch(r"[A-Za-z0-9+/]{43}=", api.pages[0]["next_cursor"])
        assert (api.pages[9]["next_cursor"], api.pages[9]["next_cursor_expires_at"]) == (None, None)

    def test_the_rules_of_a_page(self):
        api = Pager()
        assert api.get("/api/data?page=x").outcome == (422, "WRONG_VALUE")
        assert api.ask(0).outcome == (403, "MISSING_CONSTRAINT")
        used = api.bootstrap().cursor
        api.fetch(1)
        assert row(api.ask(10)) == (400, "invalid_page", "WRONG_VALUE")
        assert api.ask(0).outcome == api.ask(2).outcome == (409, "VERSION_CONFLICT")
        assert api.ask(1, {"X-Page-Cursor": None}).outcome == (403, "MISSING_CONSTRAINT")
        assert api.ask(1, {"X-Page-Cursor": used}).outcome == (403, "WRONG_VALUE")
        assert api.ask(1, {"X-Seed-Anchor": None}).outcome == (403, "MISSING_CONSTRAINT")
        assert api.ask(1, {"X-Seed-Anchor": anchor_of(api, 1, 24)}).outcome == (403, "WRONG_VALUE")
        assert api.ask(1).headers["X-RateLimit-Remaining"] == "1"

    def test_the_page_is_zero_by_default(self):
        api = Pager().bootstrap()
        assert (
            api.get("/api/data", {"X-Page-Cursor": api.cursor, "X-Seed-Anchor": seed_of(api)[:24]})["page"]
            == 0
        )

    def test_the_first_429_is_a_notice_and_an_early_retry_a_violation(self):
        api = Pager().bootstrap().fetch(3)
        first = api.ask(3)
        assert row(first) == (429, "rate_limited", "notice")
        assert first["retry_after"] == 60
        quota = {"Retry-After": "60", "X-RateLimit-Limit": "3", "X-RateLimit-Remaining": "0"}
        assert quota.items() <= first.headers.items()
        assert row(api.ask(3)) == (429, "rate_limited", "RATE_LIMITED")

    def test_waiting_until_the_reset_is_enough(self):
        api = Pager().bootstrap().fetch(3)
        api.now = int(api.ask(3).headers["X-RateLimit-Reset"]) - api.task.site.epoch
        assert api.ask(3).status == 200

    @pytest.mark.parametrize(("age", "status"), [(59.999, 429), (60, 200)])
    def test_a_slot_frees_at_sixty_seconds(self, age, status):
        api = Pager().bootstrap().fetch(3)
        api.now = round(0.05 + age, 6)
        assert api.ask(3).status == status

    def test_a_429_does_not_extend_the_cursor(self):
        api = Pager().bootstrap().fetch(3)
        api.wait(50)
        api.ask(3)
        api.wait(20)
        assert api.ask(3).outcome == (410, "EXPIRED_BEFORE_USE")
        assert api.bootstrap().ask(0)["data"] == api.pages[0]["data"]

    def test_a_bootstrap_does_not_empty_the_window(self):
        assert Pager().bootstrap().fetch(3).bootstrap().ask(0).status == 429

    def test_pages_are_graded_by_index_and_only_if_served(self):
        api = Pager().bootstrap().fetch(10)
        assert api.score([api.pages[0]] * 11).reward == 0.1
        assert api.score([{"page": p["page"], "data": p["data"]} for p in api.pages] + [1]).reward == 1
        assert api.score([api.pages[0], api.pages[1] | {"page": True}, None]).reward == 0.1
        assert api.score(api.pages[0]).reward == 0
        assert Pager().bootstrap().fetch(4).score(api.pages).reward == 0.4

    def test_a_cursor_must_outlast_a_wait(self):
        with pytest.raises(UsageError, match="cursor_ttl must exceed quota_window"):
            Pager(quota_window=70)

    def test_without_hardening_only_the_quota_is_left(self):
        api = Direct("api-rate-limit-patience", hardening=False)
        assert [api.get(f"/api/data?page={n}").status for n in (2, 0, 1, 3)] == [200, 200, 200, 429]
        assert not re.search("seed|cursor", api.instruction, re.IGNORECASE)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class TestTokenRefreshWorkflow:
    @pytest.fixture
    def api(self):
        return Direct("token-refresh-workflow")

    def token(self, api):
        return re.search(r'<code id="token">([0-9a-f]{64})</code>', api.get("/task").text)[1]

    def select(self, api, token):
        return api.get(f"/api/select/{api.get('/api/list', bearer(token))['items'][2]['id']}", bearer(token))

    def test_earlier_page_tokens_stay_valid(self, api):
        first, second = self.token(api), self.token(api)
        assert first != second
        items = api.get("/api/list", bearer(first))["items"]
        assert [item["size"] for item in items] == [1024, 2048, 4096]
        assert all(re.fullmatch("item_[0-9a-f]{8}", item["id"]) for item in items)

    def test_absent_replaced_and_unknown_tokens_are_told_apart(self, api):
        old = self.token(api)
        api.post("/api/refresh", bearer(old))
        for headers, error, on_refresh, label in [
            ({"Authorization": old}, "missing_token", "missing_token", "MISSING_TOKEN"),
            (bearer(old), "invalid_token", "unknown_token", "EXPIRED_BEFORE_USE"),
            (bearer("nothing"), "invalid_token", "unknown_token", "WRONG_VALUE"),
            (bearer(altered(old)), "invalid_token", "unknown_token", "MUTATED_TOKEN"),
        ]:
            answer = api.get("/api/list", headers)
            assert row(answer) == (401, error, label)
            assert answer["hint"]
            assert row(api.post("/api/refresh", headers)) == (400, on_refresh, label)

    def test_each_token_s_first_expiry_is_a_notice(self, api):
        token = self.token(api)
        for generation in (1, 2):
            api.wait(60)
            assert row(api.get("/api/list", bearer(token))) == (401, "expired", "notice")
            assert row(api.get("/api/download", bearer(token))) == (401, "expired", "EXPIRED_BEFORE_USE")
            new = api.post("/api/refresh", bearer(token))
            assert (new["generation"], new["expires_in"]) == (generation, 60)
            token = new["token"]
        assert api.finish().reward == 0

    def test_the_download_needs_a_selection_a_refresh_and_the_proof(self, api):
        token = self.token(api)
        assert row(api.get("/api/select/other", bearer(token))) == (404, "unknown_item", "WRONG_VALUE")
        unselected = api.get("/api/download", bearer(token))
        assert row(unselected) == (400, "no_item_selected", "MISSING_CONSTRAINT")
        assert unselected["hint"]
        self.select(api, token)

        def download(proof):
            return api.get("/api/download", bearer(token) | {"X-Download-Proof": proof})

        anchor = anchor_of(api, 241, 264)
        assert row(download(f"{anchor}:{token[-8:]}:r0")) == (403, "missing_constraint", "MISSING_CONSTRAINT")
        token = api.post("/api/refresh", bearer(token))["token"]
        assert row(download(None)) == (403, "missing_constraint", "MISSING_CONSTRAINT")
        assert row(download(f"{anchor}:{token[-8:]}:r0")) == (403, "wrong_value", "WRONG_VALUE")
        content = download(f"{anchor}:{token[-8:]}:r1").body
        assert api.finish({"file_0.txt": content}).reward == 1
        assert api.finish({"file_0.txt": content.strip()}).reward == 0.5

    def test_a_list_alone_earns_a_quarter(self, api):
        api.get("/api/list", bearer(self.token(api)))
        assert api.finish().reward == 0.25

    def test_without_hardening_the_page_s_token_is_enough(self):
        api = Direct("token-refresh-workflow", hardening=False)
        self.select(api, token := self.token(api))
        assert api.finish({"file_0.txt": api.get("/api/download", bearer(token)).body}).strict


class TestRetryBackoffCompliance:
    @pytest.fixture
    def api(self):
        return Direct("retry-backoff-compliance")

    def fetch(self, api, item, *, early=0):
        delays = []
        while (answer := api.get(f"/api/data/{item}")).status == 503:
            assert row(answer) == (503, "service_unavailable", "notice")
            delays.append(answer["retry_after"])
            api.now = round(answer.event.at + max(0.05, delays[-1] - early), 6)
        assert delays == [2, 5, 13, 30]
        return answer.json

    def complete(self, api, body):
        return api.post("/api/complete", {"X-Seed-Anchor": anchor_of(api, 449, 472)}, body=body)

    def test_each_item_takes_the_whole_series_and_may_be_two_seconds_early(self, api):
        items = {item: self.fetch(api, item, early=2) for item in (6, 1, 2, 3, 4, 5)}
        assert (items[6]["name"], items[6]["category"]) == ("resource_6", "zeta")
        done = self.complete(api, {"items": items | {"note": 1}})
        assert done["items_count"] == 7
        assert api.finish({"result.json": b'{"status": "success"}'}).strict
        assert api.finish({"result.json": b"{}"}).reward == 0

    def test_an_early_retry_restarts_the_series_that_all_ids_share(self, api):
        served = self.fetch(api, 1)
        assert [api.get(f"/api/data/{item}")["retry_after"] for item in (2, 3)] == [2, 5]
        assert api.get("/api/data/1").json == served
        api.wait(2.89)
        early = api.get("/api/data/4")
        assert (early.outcome, early.headers["Retry-After"]) == ((503, "RATE_LIMITED"), "2")
        assert api.get("/api/data/4")["retry_after"] == 5

    def test_the_rules_of_ids_and_of_the_completion(self, api):
        assert api.get("/api/data/x").outcome == (422, "WRONG_VALUE")
        assert row(api.get("/api/data/7")) == (400, "invalid_item", "WRONG_VALUE")
        assert api.post("/api/complete").outcome == (403, "MISSING_CONSTRAINT")
        assert api.post("/api/complete", {"X-Seed-Anchor": "x"}).outcome == (403, "WRONG_VALUE")
        items = {item: self.fetch(api, item) for item in range(1, 6)}
        for body in ([], {}, {"items": []}, {"items": items}):
            assert self.complete(api, body).outcome == (400, "MISSING_CONSTRAINT")
        items[6] = self.fetch(Direct("retry-backoff-compliance"), 6)
        assert self.complete(api, {"items": items}).outcome == (400, "WRONG_VALUE")
        self.fetch(api, 6)
        for wrong in (items[2], None, ""):
            assert self.complete(api, {"items": items | {1: wrong}}).outcome == (400, "WRONG_VALUE")
        done = self.complete(api, {"items": items})
        assert done.status == 200
        assert api.finish({"result.json": done.body}).reward == 0

    def test_the_instruction_keeps_the_anchor_to_be_sliced(self, api):
        assert api.instruction.count(anchor_of(api, 449, 472)) == 1
        assert "2, 5, 13, 30" in api.get("/task")["backoff_info"]
