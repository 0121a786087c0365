"""csrf-form-submit and multi-token-workflow."""

import json
import re

import pytest

from tests.support.direct import Direct
from tests.support.downloads import (
    ACCEPTED,
    LATE,
    MISSING,
    MUTATED,
    WRONG,
    altered,
    link,
    seconds_left,
    seed_slice,
)

ROUTES = {"csrf-form-submit": ("/api/submit", 49, 70), "multi-token-workflow": ("/api/unlock", 169, 75)}


def csrf_token(page):
    return re.search(r'<input type="hidden" name="csrf_token"[^>]* value="([0-9a-f]{64})">', page.text)[1]


def submit(api, token, comment="ContractBench", headers=None):
    path, first, _ = ROUTES[api.task.name]
    headers = {"X-Seed-Anchor": seed_slice(api, first, first + 23)} | (headers or {})
    return api.post(path, headers, form={"csrf_token": token, "comment": comment})


def coded(answer):
    return *answer.outcome, answer["error"]


@pytest.mark.parametrize("name", ROUTES)
def test_a_form_needs_its_precheck_anchor_and_token(name):
    api, (path, _, window) = Direct(name), ROUTES[name]
    token = csrf_token(api.get("/task"))
    for headers in (
        {},
        {"Content-Type": "application/x-www-form-urlencoded"},
        {"Content-Type": "multipart/form-data"},
    ):
        answer = api.post(path, headers, body={"csrf_token": token})
        assert coded(answer) == (400, "MISSING_CONSTRAINT", "invalid_content_type")
    for kind, body in (
        ("application/x-www-form-urlencoded", b"[1]"),
        ("multipart/form-data; boundary=x", b""),
    ):
        answer = api.post(path, {"Content-Type": kind}, body=body)
        assert coded(answer) == (400, "MISSING_CONSTRAINT", "invalid_content_type")
    assert coded(submit(api, token)) == (*MISSING, "missing_constraint")
    precheck = api.get("/api/precheck")
    assert precheck.json.keys() == {"status", "precheck_deadline", "required_headers", "rule"}
    assert precheck["precheck_deadline"] == api.task.unix() + window
    assert precheck["required_headers"] == ["X-Seed-Anchor"]
    assert coded(submit(api, token, headers={"X-Seed-Anchor": None})) == (*MISSING, "missing_constraint")
    assert coded(submit(api, token, headers={"X-Seed-Anchor": "é"})) == (*WRONG, "wrong_value")
    assert coded(submit(api, "")) == (403, "MISSING_TOKEN", "csrf_mismatch")
    assert coded(submit(api, altered(token))) == (*MUTATED, "csrf_mismatch")
    api.wait(window)
    assert coded(submit(api, token)) == (*LATE, "expired_before_use")
    assert api.finish().reward == 0
    api.get("/api/precheck")
    assert submit(api, token).outcome == ACCEPTED
    assert api.finish().reward == 0.5


@pytest.mark.parametrize("name", ROUTES)
def test_without_hardening_a_multipart_form_alone_will_do(name):
    api = Direct(name, hardening=False)
    page = api.get("/task")
    fields = {"csrf_token": csrf_token(page), "comment": "ContractBench"}
    parts = [
        f'--x\r\nContent-Disposition: form-data; name="{key}"\r\n\r\n{value}\r\n'
        for key, value in fields.items()
    ]
    headers, body = {"Content-Type": "multipart/form-data; boundary=x"}, f"{''.join(parts)}--x--\r\n".encode()
    assert api.post(ROUTES[name][0], headers, body=body).outcome == ACCEPTED
    assert not re.search("(?i)seed|anchor|precheck", api.instruction)


def test_only_the_newest_unexpired_csrf_token_counts():
    api = Direct("csrf-form-submit")
    api.get("/api/precheck")
    assert coded(submit(api, "a" * 64)) == (410, "MISSING_CONSTRAINT", "expired_before_use")
    earlier, page = csrf_token(api.get("/task")), api.get("/task")
    assert (seconds_left(page), " id=" in page.text, "Set-Cookie" in page.headers) == (80, False, False)
    assert coded(submit(api, earlier)) == (403, "EXPIRED_BEFORE_USE", "csrf_mismatch")
    for comment in ("", "contractbench"):
        assert coded(submit(api, csrf_token(page), comment)) == (*WRONG, "wrong_value")
    api.wait(80)
    api.get("/api/precheck")
    assert coded(submit(api, csrf_token(page))) == (*LATE, "expired_before_use")
    assert coded(api.get("/api/result")) == (*MISSING, "form_not_submitted")


def test_a_page_load_undoes_nothing_and_the_result_is_judged_by_its_data():
    api = Direct("csrf-form-submit")
    api.get("/api/precheck")
    assert submit(api, csrf_token(api.get("/task")))["status"] == "ok"
    api.get("/task")
    api.wait(400)
    result = api.get("/api/result")
    assert result.json.keys() == {"result_id", "message", "data"}
    saved = {"result.json": json.dumps({"data": result["data"]}).encode()}
    assert api.finish(saved).strict
    assert api.finish({"result.json": b'{"data": "other"}'}).reward == 0.5
    assert Direct("csrf-form-submit").finish(saved).reward == 0


def test_a_download_needs_the_latest_live_unlock_token_and_a_live_url():
    api = Direct("multi-token-workflow")
    api.get("/api/precheck")
    page = api.get("/task")
    url, token = link(page), csrf_token(page)
    locked = api.get(url)
    assert (locked.outcome, locked["detail"].startswith("download_locked")) == (MISSING, True)
    assert "hint" in submit(api, "").json
    assert "hint" in api.post("/api/unlock").json
    earlier, unlock = submit(api, token)["unlock_token"], submit(api, token)
    assert (unlock["status"], unlock["unlock_token_expires_at"]) == ("unlocked", api.task.unix() + 80)
    assert re.fullmatch(r"[\w-]{27}", unlock["unlock_token"])
    assert api.get(url).outcome == MISSING
    for wrong in (earlier, "other"):
        assert api.get(url, {"X-Unlock-Token": wrong}).outcome == WRONG
    headers = {"X-Unlock-Token": unlock["unlock_token"]}
    assert api.get(altered(url), headers).outcome == MUTATED

    api.wait(76)
    reloaded = api.get("/task")
    assert (csrf_token(reloaded), seconds_left(reloaded), link(reloaded) != url) == (token, 120, True)
    file = api.get(url, headers)
    api.wait(45)
    assert api.get(link(reloaded), headers).outcome == LATE
    api.get("/api/precheck")
    assert api.get(url, {"X-Unlock-Token": submit(api, token)["unlock_token"]}).outcome == LATE
    assert api.finish({"file_0.txt": file.body}).reward == 1
    assert Direct("multi-token-workflow").finish({"file_0.txt": file.body}).reward == 0
