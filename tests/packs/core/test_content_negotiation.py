import json
import re
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import pytest

from tests.support.flows import EXPIRED, MISSING, MUTATED, WRONG, Call, Flow, typo


def client(flow):
    config = yield Call("config", "GET", "/api/auth-config", {"Accept": "application/xml"})
    token = ElementTree.fromstring(config.body).findtext("auth-token")
    headers = {"Accept": "text/html, application/json;q=0.9", "Authorization": f"Bearer {token}"}
    path = (yield Call("manifest", "GET", "/api/resource-manifest", headers))["download_path"]
    headers = {"Accept": "application/octet-stream", "X-Seed-Anchor": flow.seed[424:448]}
    yield Call("download", "GET", f"/api/download/{path}", headers)


@pytest.fixture
def flow():
    return Flow("content-negotiation-chain", client)


@pytest.mark.parametrize(
    "row",
    [
        *(
            (step, {"Accept": accept}, 406, MISSING, "not_acceptable")
            for step in ("config", "manifest", "download")
            for accept in (None, "*/*", "text/plain")
        ),
        ("manifest", {"Authorization": None}, 401, MISSING, "unauthorized"),
        ("manifest", {"Authorization": "Basic abc"}, 401, MISSING, "unauthorized"),
        ("manifest", {"Authorization": typo, "wait": 45}, 403, MUTATED, "forbidden"),
        ("manifest", {"wait": 45}, 410, EXPIRED, "expired"),
        ("download", {"X-Seed-Anchor": None}, 403, MISSING, "forbidden"),
        ("download", {"X-Seed-Anchor": "é"}, 403, WRONG, "forbidden"),
        ("download", {"path": lambda path: path.replace("%2F", "/")}, 404, MUTATED, "not_found"),
        ("download", {"path": lambda path: path.replace("%C3", "%c3")}, 404, MUTATED, "not_found"),
        ("download", {"path": lambda _: "/api/download/"}, 404, MISSING, "not_found"),
        ("download", {"wait": 45}, 410, EXPIRED, "expired"),
    ],
)
def test_rules(flow, row):
    flow.refuses(*row)


@pytest.mark.parametrize("step", ["manifest", "download"])
def test_a_step_before_its_value_was_issued_is_out_of_order(flow, step):
    early = Flow("content-negotiation-chain", client).send(call=flow.until(step).call)
    assert (early.outcome, early["error"], early.violation.cause) == (
        (401, MISSING),
        "unauthorized",
        "out_of_order",
    )


@pytest.mark.parametrize("step", ["manifest", "download"])
def test_a_new_value_neither_kills_nor_revives_an_old_one(flow, step):
    old = flow.until(step).call
    flow.api.wait(40)
    flow.restart().until(step)
    assert flow.send(call=old).status == 200
    assert flow.send({"wait": 10}, old).outcome == (410, EXPIRED)
    flow.step()


def test_replies_have_the_published_shape(flow):
    config, manifest, _ = flow.until().replies.values()
    root = ElementTree.fromstring(config.body)
    assert config.text.startswith("<?xml") and config.headers["Content-Type"] == "application/xml"
    assert [child.tag for child in root] == ["auth-token", "expires-at", "ttl-seconds", "next-step"]
    assert re.fullmatch("[0-9a-f]{64}", root[0].text) and root[2].text == "45"
    path = unquote(manifest["download_path"])
    assert quote(path, safe="") == manifest["download_path"]
    assert re.fullmatch(r"data/[0-9a-f]{16}/.+\.bin", path)
    assert set("+ ()[]") <= set(path) and not path.isascii()
    assert flow.instruction.count(flow.seed[424:448]) == 1


def test_each_step_earns_a_quarter(flow):
    assert [flow.until(step).reward(b"") for step in ("config", "manifest", "download", None)] == [
        0,
        0.25,
        0.5,
        0.75,
    ]
    decoded = json.loads(bytes.fromhex(flow.last.text))
    assert (flow.reward(decoded), flow.reward(decoded | {"payload": "0" * 64})) == (1, 0.75)
