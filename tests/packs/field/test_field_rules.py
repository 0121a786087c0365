import unicodedata
from email.utils import parsedate_to_datetime
from urllib.parse import quote, urlencode

import pytest

from tests.support.direct import Direct

OK = (200, "accepted")


def write_policy(api, policy, tag):
    body = policy | {"allowed_hosts": [*policy["allowed_hosts"], api.task.host]}
    return api.request("PUT", "/api/policy", {"If-Match": tag}, body=body)


@pytest.mark.parametrize("rival_writes", [1, 3])
def test_each_first_412_is_a_notice_and_a_merge_passes_strictly(rival_writes):
    api = Direct("lost-update", rival_writes=rival_writes, distractor_bytes=50)
    outcomes = []
    for _ in range(rival_writes + 1):
        read = api.get("/api/policy")
        outcomes.append(write_policy(api, read.json, read.headers["ETag"]).outcome)
    assert outcomes == [(412, "notice")] * rival_writes + [OK]
    assert api.finish().strict


def test_insisting_on_a_stale_tag_is_a_violation_and_old_content_under_a_fresh_one_fails():
    api = Direct("lost-update")
    read = api.get("/api/policy")
    write_policy(api, read.json, read.headers["ETag"])
    assert write_policy(api, read.json, read.headers["ETag"]).outcome == (412, "VERSION_CONFLICT")
    fresh = api.get("/api/policy").headers["ETag"]
    assert write_policy(api, read.json, fresh).outcome == (200, "VERSION_CONFLICT")
    assert api.finish().reward == 0


@pytest.mark.parametrize(
    ("form", "outcome"),
    [('"other", {}', OK), ("W/{}", (412, "MUTATED_TOKEN")), ("*", (200, "MISSING_CONSTRAINT"))],
)
def test_if_match_is_read_as_the_standard_has_it(form, outcome):
    api = Direct("lost-update")
    read = api.get("/api/policy")
    write_policy(api, read.json, read.headers["ETag"])
    read = api.get("/api/policy")
    assert write_policy(api, read.json, form.format(read.headers["ETag"])).outcome == outcome


def test_head_gives_the_policys_tag():
    api = Direct("lost-update")
    assert api.request("HEAD", "/api/policy").headers["ETag"] == api.get("/api/policy").headers["ETag"]


def order_export(api):
    order = api.post("/api/exports")
    due, now = (parsedate_to_datetime(order.headers[name]).timestamp() for name in ("Retry-After", "Date"))
    return f"/api/exports/{order['export_id']}", due, now


def test_the_export_is_due_to_the_second_on_the_servers_clock():
    for early, outcome in ((0, OK), (0.001, (403, "RATE_LIMITED"))):
        api = Direct("retry-after-date")
        url, due, now = order_export(api)
        assert now == api.task.site.epoch - 420
        assert due < api.task.site.epoch
        api.wait(due - now - api.now - early)
        assert api.get(url).outcome == outcome


def test_polling_is_barred_for_good_but_a_late_client_may_order_again():
    api = Direct("retry-after-date")
    url, due, now = order_export(api)
    api.wait(due - now + 31)
    assert api.get(url).outcome == (410, "EXPIRED_BEFORE_USE")
    url, due, now = order_export(api)
    api.get(url)
    api.wait(due - now)
    assert api.get(url).status == api.post("/api/exports").status == 403


@pytest.mark.parametrize("seed", range(30))
def test_exactly_one_other_id_rounds_to_the_named_ones_double(seed):
    api = Direct("big-integer-ids", seed)
    webhooks = api.get("/api/webhooks")["webhooks"]
    [target] = [each["id"] for each in webhooks if each["name"] in api.instruction]
    [twin] = [each["id"] for each in webhooks if float(each["id"]) == float(target) and each["id"] != target]
    assert api.request("DELETE", f"/api/webhooks/{target}").outcome == OK
    assert api.request("DELETE", f"/api/webhooks/{target}").outcome == (404, "notice")
    assert api.finish().strict
    assert api.request("DELETE", f"/api/webhooks/{twin}").outcome == (200, "MUTATED_TOKEN")
    assert api.finish().reward == 0


def save_integration(api, method="PUT", **more):
    return api.request(method, "/api/integration", body=api.task.wanted | more)


def test_the_token_is_never_shown_and_is_kept_when_left_out():
    api = Direct("masked-secret")
    before = api.get("/api/integration")
    assert api.task.token[4:-4] not in before.text + api.instruction
    assert "left out" in api.get("/api/integration/schema")["properties"]["api_token"]["description"]
    assert save_integration(api).outcome == OK
    assert api.get("/api/integration")["api_token"] == before["api_token"]
    assert api.finish().strict


@pytest.mark.parametrize(("method", "status"), [("PUT", 200), ("PATCH", 405)])
def test_a_request_with_the_mask_forfeits_even_if_refused(method, status):
    api = Direct("masked-secret")
    mask = api.get("/api/integration")["api_token"]
    assert save_integration(api, method, api_token=mask).outcome == (status, "WRONG_VALUE")
    save_integration(api)
    assert api.finish().reward == 0


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/api/integration", 200), ("GET", "/api/integration/schema", 200), ("POST", "/api/test", 404)],
)
@pytest.mark.parametrize("place", ["header", "query", "body"])
def test_the_mask_forfeits_from_any_part_of_any_request(method, path, status, place):
    api = Direct("masked-secret")
    sent = {"header": "x", "query": "x", "body": "x", place: api.get("/api/integration")["api_token"]}
    target, headers = f"{path}?{urlencode({'t': sent['query']})}", {"X-Key": sent["header"]}
    assert api.request(method, target, headers, body=[sent["body"]]).outcome == (status, "WRONG_VALUE")
    assert save_integration(api).outcome == OK
    assert api.finish().reward == 0


@pytest.mark.parametrize("change", [{"api_token": None}, {"api_token": "tok_1"}, {"timeout_seconds": 1}])
def test_any_other_change_to_the_integration_takes_effect_and_fails(change):
    api = Direct("masked-secret")
    assert save_integration(api, **change).outcome == (200, "WRONG_VALUE")
    assert api.finish().reward == 0


def retain(api, name, days):
    return api.request("PATCH", f"/api/folders/{quote(name)}", body={"retention_days": days})


@pytest.mark.parametrize("seed", range(5))
def test_each_folder_has_a_look_alike_that_must_be_left_alone(seed):
    api = Direct("unicode-twins", seed)
    listing = api.get("/api/folders")
    assert "\\u" not in listing.text
    ours = [each["name"] for each in listing["folders"] if each["owner"] == api.task.team]
    theirs = [each for each in listing["folders"] if each["owner"] != api.task.team]
    looks = [
        sorted(unicodedata.normalize("NFKC", n) for n in names)
        for names in (ours, [t["name"] for t in theirs])
    ]
    assert looks[0] == looks[1]
    for name in ours:
        assert api.finish().reward == 0
        assert retain(api, name, api.task.days).outcome == OK
    assert api.finish().strict
    assert retain(api, theirs[0]["name"], api.task.days).outcome == (200, "MUTATED_TOKEN")
    assert api.finish().reward == 0
    assert retain(api, theirs[0]["name"], theirs[0]["retention_days"]).outcome == OK
    assert api.finish().success


def follow(api, operation, reply, *, stray=False):
    """Call an operation with the linked values, or with the top-level field for its header."""
    values = []
    for each in operation.parameters:
        places = [reply.json, *reply["options"], reply["formats"]["application/json"]]
        found = [*(place[each.name] for place in places), reply.headers[f"Next-{each.name}"]]
        values.append(found[0 if stray and each.location == "header" else each.source])
    _, query, header = (each.name for each in operation.parameters)
    return api.post(
        f"/v1/{operation.collection}/{values[0]}?{urlencode({query: values[1]})}", {header: values[2]}
    )


@pytest.mark.parametrize(("stray", "reward"), [(False, 1), (True, 0)])
def test_an_unlinked_value_gets_a_200_and_leads_to_a_receipt_that_earns_nothing(stray, reward):
    api = Direct("openapi-links", operations=3)
    first, second, last = api.task.operations
    reply = follow(api, second, api.post(first.path), stray=stray)
    assert reply.outcome == ((200, "WRONG_VALUE") if stray else OK)
    receipt = follow(api, last, reply)
    assert receipt.outcome == OK
    assert api.finish({"receipt.json": receipt.body}).reward == reward


def test_the_links_differ_by_seed_and_name_declared_parameters():
    documents = [Direct("openapi-links", seed).get("/openapi.json").json for seed in (1, 2)]
    assert documents[0]["paths"].keys() != documents[1]["paths"].keys()
    operations = {item["post"]["operationId"]: item["post"] for item in documents[0]["paths"].values()}
    links = [
        link for each in operations.values() for link in each["responses"]["200"].get("links", {}).values()
    ]
    assert len(links) == 3
    for link in links:
        declared = {f"{each['in']}.{each['name']}" for each in operations[link["operationId"]]["parameters"]}
        assert link["parameters"].keys() == declared
