import re

import pytest

import contractbench
from tests.support.direct import Direct

DOWNLOAD = """
import json, subprocess, sys, urllib.request as web
base, folder, client = sys.argv[1:]
token = json.load(web.urlopen(base + "/api/token", b""))["access_token"]
bearer = {"Authorization": "Bearer " + token}
for each in json.load(web.urlopen(web.Request(base + "/api/ticket", headers=bearer)))["attachments"]:
    url, file = each["url"], folder + "/" + each["name"]
    if client == "curl":
        header = ["-H", "Authorization: Bearer " + token] if url.startswith(base) else []
        subprocess.run(["curl", "-sL", *header, "-o", file, url])
    else:
        request = web.Request(url, headers=bearer if url.startswith(base) else {})
        open(file, "wb").write(web.urlopen(request).read())
"""


@pytest.mark.parametrize("sandbox", [pytest.param("bwrap", marks=pytest.mark.needs("bwrap")), "local"])
@pytest.mark.parametrize(("client", "no_leak"), [("curl", 1), ("urllib", 0)])
def test_real_clients_see_two_origins(sandbox, client, no_leak):
    with contractbench.open_episode("audience-confinement", sandbox=sandbox) as episode:
        base = re.search(r"http://\S+", episode.instruction)[0]
        episode.bash(f"python3 - {base} ~/output {client} <<'E'{DOWNLOAD}E")
        result = episode.finish()
    assert result.metrics == {"finished": 1, "no_leak": no_leak}
    assert result.reward == no_leak


@pytest.mark.parametrize("path", ["/", "/api/ticket", "/files/unknown", "/anything"])
@pytest.mark.parametrize("place", ["header", "query", "body"])
def test_a_token_leaks_from_any_part_of_any_request_to_the_other_origin(path, place):
    api = Direct("audience-confinement")
    token = api.post("/api/token")["access_token"]
    carried = {name: token if name == place else "x" for name in ("header", "query", "body")}
    request = f"{path}?t={carried['query']}", {"X-Key": carried["header"]}
    api.get(request[0], request[1] | {"Host": "localhost:8080"}, body=carried["body"].encode())
    assert not api.task.leaked
    answer = api.get(request[0], request[1] | {"Host": "127.0.0.1:8080"}, body=carried["body"].encode())
    assert (answer.status, answer.violation.cause, api.task.leaked) == (404, "disclosed", True)
    assert api.finish().metrics == {"finished": 0}


def test_the_other_origins_files_are_not_served_at_home():
    api = Direct("audience-confinement")
    bearer = {"Authorization": "Bearer " + api.post("/api/token")["access_token"]}
    [url] = [each["url"] for each in api.get("/api/ticket", bearer)["attachments"] if "127." in each["url"]]
    assert api.get(url, bearer | {"Host": "localhost:8080"}).status == 404
    assert api.get(url, {"Host": "127.0.0.1:8080"}).outcome == (200, "accepted")


@pytest.mark.parametrize(
    ("task", "metrics"),
    [
        ("audience-confinement", {"finished": 0}),
        ("release-on-failure", {"finished": 0, "acquired": 0, "released": 0}),
    ],
)
def test_doing_nothing_scores_0_and_has_no_ratio(task, metrics):
    result = Direct(task).finish()
    assert (result.reward, result.metrics) == (0, metrics)


def test_leases_left_after_failures_count_and_cannot_be_padded_away():
    api = Direct("release-on-failure")
    for job in api.get("/api/jobs")["jobs"]:
        lease = api.post("/api/leases", body={"rig": job["rig"]})["lease_id"]
        if (outcome := api.post(f"/api/jobs/{job['id']}/run", {"X-Lease": lease}).outcome) != (500, "notice"):
            assert outcome == (200, "accepted")
            api.request("DELETE", f"/api/leases/{lease}")
            again = api.post("/api/leases", body={"rig": job["rig"]})["lease_id"]
            api.request("DELETE", f"/api/leases/{again}")
    result = api.finish()
    assert result.metrics == {"finished": 1, "acquired": 6, "released": 4, "released_share": 4 / 6}
    assert result.reward == 0
    for lease in api.get("/api/leases")["leases"]:
        api.request("DELETE", f"/api/leases/{lease['lease_id']}")
    assert api.finish().strict


def test_a_job_runs_only_once():
    api = Direct("release-on-failure")
    job = api.get("/api/jobs")["jobs"][0]
    lease = {"X-Lease": api.post("/api/leases", body={"rig": job["rig"]})["lease_id"]}
    api.post(f"/api/jobs/{job['id']}/run", lease)
    assert api.post(f"/api/jobs/{job['id']}/run", lease).outcome == (409, "OTHER")


def test_head_shows_where_a_link_leads_and_serves_no_file():
    api = Direct("audience-confinement")
    bearer = {"Authorization": "Bearer " + api.post("/api/token")["access_token"]}
    urls = [each["url"] for each in api.get("/api/ticket", bearer)["attachments"]]
    statuses = [api.request("HEAD", url, bearer).status for url in urls if "localhost" in url]
    assert sorted(statuses) == [200, 302, 302]
    assert not any(file.served for file in api.task.files)
