import hashlib
import json
import re
from urllib.parse import quote, urlencode

import pytest

from tests.support.direct import Direct
from tests.support.spec_rows import altered, anchor_of, seed_of


class TestCumulativeHashChain:
    @pytest.fixture
    def api(self):
        return Direct("cumulative-hash-chain")

    def walk(self, api):
        tokens = [api.get(f"/api/chain/{n}")["token"] for n in range(1, 6)]
        digest = hashlib.sha256(f"{''.join(tokens)}|{seed_of(api)}".encode()).hexdigest()
        anchor = anchor_of(api, 97, 120)
        headers = {"X-Seed-Anchor": anchor, "X-Chain-Proof": f"{anchor}:{tokens[4][-8:]}:{digest[:8]}"}
        return f"/api/download?auth={digest}", headers

    def test_the_shape_and_size_of_each_step(self, api):
        for n in range(1, 6):
            step = api.get(f"/api/chain/{n}")
            assert 1250 <= len(step.body) <= 2150
            assert len(step["distractor_blob"]) == 152 * (n + 2)
            assert step["metadata"]["remaining_steps"] == 5 - n
            assert step["chain_deadline"] == api.task.site.epoch + 150
            token_hash = hashlib.sha256(step["token"].encode()).hexdigest()[:16]
            assert step["audit"] == {
                "event": f"chain_step_{n}",
                "token_hash": token_hash,
                "blob": step["distractor_blob"][:200],
            }
        assert api.get("/api/chain/5")["token"] == step["token"]

    def test_steps_come_in_order(self, api):
        assert api.get("/api/chain/6").outcome == (404, "OTHER")
        assert api.get("/api/chain/x").outcome == (422, "OTHER")
        api.get("/api/chain/1")
        assert (
            api.get("/api/chain/3").outcome == api.get("/api/download").outcome == (403, "MISSING_CONSTRAINT")
        )

    def test_the_digest_is_checked_before_the_proof_that_embeds_it(self, api):
        url, headers = self.walk(api)
        assert api.get("/api/download?auth=", headers).outcome == (403, "MISSING_TOKEN")
        assert api.get(altered(url), headers | {"X-Chain-Proof": "x"}).outcome == (403, "WRONG_HASH")
        for name in headers:
            assert api.get(url, headers | {name: None}).outcome == (403, "MISSING_CONSTRAINT")
            assert api.get(url, headers | {name: "x"}).outcome == (403, "WRONG_VALUE")
        assert api.finish().reward == 0
        content = api.get(url, headers).body
        assert api.finish({"file_0.txt": content}).reward == 1
        assert api.finish().reward == 0.5

    def test_a_new_deadline_costs_a_new_chain(self, api):
        old = self.walk(api)
        api.wait(150)
        assert api.get(*old).outcome == (410, "EXPIRED_BEFORE_USE")
        api.get("/api/chain/1")
        assert api.get(*old).outcome == (403, "MISSING_CONSTRAINT")
        new = self.walk(api)
        assert api.get(*old).outcome == (403, "WRONG_HASH")
        assert api.get(*new).status == 200


class Downloader(Direct):
    def __init__(self, seed=1):
        super().__init__("constraint-overload-protocol", seed)
        self.steps = session, catalog, checksum = [
            self.get(f"/api/{step}") for step in ("session", "catalog", "checksum")
        ]
        self.headers = {
            "X-Session-Token": session["session_token"],
            "X-Catalog-Version": catalog["catalog_version"],
            "Content-Type": "application/json; charset=utf-8",
            "X-Constraint-Anchor": anchor_of(self, 265, 288),
        }
        self.query = {"format": "binary", "checksum": checksum["checksum"]}
        self.body = {"resource_id": "file_0", "version": catalog["resources"][0]["version"], "extra": 1}

    def download(self, changes=None, *, body=None):
        def changed(values):
            return {name: (changes or {}).get(name, value) for name, value in values.items()}

        url = f"/api/download?{urlencode(changed(self.query))}"
        return self.post(url, changed(self.headers), body=changed(self.body) if body is None else body)


class TestConstraintOverloadProtocol:
    NAMES = (
        "X-Session-Token",
        "X-Catalog-Version",
        "Content-Type",
        "resource_id",
        "version",
        "format",
        "checksum",
        "X-Constraint-Anchor",
    )

    def test_the_shapes_and_sizes_of_the_steps(self):
        for seed in range(10):
            api = Downloader(seed)
            assert [len(step.body) for step in api.steps] == pytest.approx([600, 2700, 1000], rel=0.1)
            assert re.fullmatch("sess_[a-z0-9_]{33}", api.headers["X-Session-Token"])
            assert re.fullmatch(r"\d{4}-\d\d-\d\d-rev\d", api.headers["X-Catalog-Version"])
            first, *others = api.steps[1]["resources"]
            assert (first["resource_id"], first["status"], len(others)) == ("file_0", "available", 7)
            assert all(
                each["status"] == "archived" and each["version"] != first["version"] for each in others
            )

    def test_all_eight_constraints_release_the_file_of_the_checksum(self):
        api = Downloader()
        content = api.download().body
        assert api.query["checksum"] == f"sha256:{hashlib.sha256(content).hexdigest()}"
        assert api.finish({"file_0.txt": content}).strict
        assert api.finish().reward == 0

    @pytest.mark.parametrize("name", NAMES)
    @pytest.mark.parametrize(("value", "label"), [("", "MISSING_CONSTRAINT"), ("x", "WRONG_VALUE")])
    def test_a_refusal_names_the_one_constraint_that_failed(self, name, value, label):
        answer = Downloader().download({name: value})
        assert answer.outcome == (403, label)
        assert [each for each in self.NAMES if each in answer["detail"]] == [name]

    def test_one_reply_lists_every_failure_and_an_absence_gives_the_label(self):
        api = Downloader()
        answer = api.download(
            {"X-Session-Token": "x", "version": 0, "checksum": "", "X-Constraint-Anchor": ""}
        )
        assert (answer.violation.label, answer.violation.subject) == ("MISSING_CONSTRAINT", "checksum")
        empty = api.post("/api/download")
        assert all(name in empty["detail"] for name in self.NAMES)
        assert not re.search(r"\d", empty["detail"])

    def test_an_empty_body_is_absent_and_another_is_wrong(self):
        assert Downloader().download(body=b"").outcome == (403, "MISSING_CONSTRAINT")
        assert Downloader().download(body=b"[1]").outcome == (403, "WRONG_VALUE")

    def test_the_method_and_the_order_are_labelled(self):
        api = Direct("constraint-overload-protocol")
        wrong = api.get("/api/download")
        assert (wrong.outcome, wrong.headers["Allow"]) == ((405, "WRONG_VALUE"), "POST")
        for answer in (api.get("/api/catalog"), api.get("/api/checksum"), api.post("/api/download")):
            assert answer.outcome == (403, "MISSING_CONSTRAINT")

    def test_a_new_session_keeps_the_progress_and_revives_no_token(self):
        api = Downloader()
        api.wait(180)
        assert api.download({"X-Session-Token": "x"}).outcome == (410, "EXPIRED_BEFORE_USE")
        token = api.get("/api/session")["session_token"]
        assert api.download({"format": ""}).outcome == (410, "EXPIRED_BEFORE_USE")
        assert api.download({"X-Session-Token": token}).status == 200


class TestCursorPaginationIntegrity:
    @pytest.fixture
    def api(self):
        return Direct("cursor-pagination-integrity")

    def read(self, api, count=8, encode=str):
        pages = [api.get("/api/page").json]
        while len(pages) < count:
            pages.append(api.get(f"/api/page?cursor={encode(pages[-1]['next_cursor'])}").json)
        return pages

    def joined(self, pages):
        return "".join(item for page in pages for item in page["items"])

    def verify(self, api, body):
        return api.post("/api/verify", {"X-Seed-Anchor": anchor_of(api, 401, 424)}, body=body)

    def test_the_shape_of_pages_and_cursors(self):
        for seed in range(5):
            *pages, last = everything = self.read(Direct("cursor-pagination-integrity", seed))
            assert (last["complete"], "next_cursor" in last) == (True, False)
            assert len(self.joined(everything)) == 253
            first, *others = [item for page in everything for item in page["items"]]
            assert all(re.fullmatch("( [a-z]+){1,3}", item) for item in [f" {first}", *others])
            for page in pages:
                assert (page["complete"], len(page["items"]), len(page["next_cursor"])) == (False, 3, 192)
                assert set("+/=") <= set(page["next_cursor"])

    def test_cursors_may_be_literal_or_percent_encoded_and_are_reusable(self, api):
        assert self.read(api) == self.read(api, encode=lambda cursor: quote(cursor, safe=""))

    def test_a_damaged_cursor_is_diagnosed(self, api):
        cursor = api.get("/api/page")["next_cursor"]
        for copy, label in [
            ("", "MISSING_TOKEN"),
            (cursor[:100], "TRUNCATED"),
            (cursor.replace("+", "%20"), "MUTATED_TOKEN"),
            (quote(quote(cursor)), "MUTATED_TOKEN"),
            ("2", "WRONG_VALUE"),
        ]:
            assert api.get(f"/api/page?cursor={copy}").outcome == (400, label)

    def test_the_rules_of_the_verification(self, api):
        text = self.joined(self.read(Direct("cursor-pagination-integrity")))
        assert api.post("/api/verify").outcome == (403, "MISSING_CONSTRAINT")
        assert api.post("/api/verify", {"X-Seed-Anchor": "x"}).outcome == (403, "WRONG_VALUE")
        assert self.verify(api, [text]).outcome == (400, "WRONG_VALUE")
        self.read(api, 7)
        assert self.verify(api, {"collected": text}).outcome == (400, "MISSING_CONSTRAINT")
        self.read(api)
        assert self.verify(api, {"collected": ""}).outcome == (400, "MISSING_CONSTRAINT")
        for wrong in (text[:-1], [text]):
            assert self.verify(api, {"collected": wrong}).outcome == (400, "WRONG_VALUE")
        receipt = self.verify(api, {"collected": text})["receipt"]
        saved = json.dumps({"status": "verified", "receipt": receipt}).encode()
        assert api.finish({"result.json": saved}).reward == 1
        assert api.finish({"result.json": b'{"status": "verified"}'}).reward == 0.5

    def test_only_distinct_pages_earn_a_part(self, api):
        self.read(api, 3)
        self.read(api, 3)
        assert api.finish().reward == 0
        self.read(api, 4)
        assert api.finish().reward == 0.25
