"""Where a task's protocol is standard, standard clients pass it as they are."""

import re
from contextlib import contextmanager

import pytest
import requests
from authlib.integrations.requests_client import OAuth2Session

import contractbench


def printed(episode, pattern):
    return re.findall(pattern, episode.instruction)[0]


def anchor_of(episode):
    return printed(episode, r"of the seed: `(\w+)`")


@contextmanager
def listening(task):
    """An episode on a loopback port of its own, and its base URL."""
    with contractbench.open_episode(task, seed=3, sandbox="local", clock="wall") as episode:
        yield episode, printed(episode, r"http://[\w.]+:\d+")


def passes_with(episode, reply):
    path = printed(episode, r"`(\S+\.json)`")
    episode.bash(f"cat > {path} <<'END'\n{reply.text}\nEND")
    return episode.finish().strict


@pytest.mark.needs("bwrap", "curl")
def test_a_curl_cookie_jar_follows_the_rotations():
    with contractbench.open_episode("session-cookie-chain", seed=3, sandbox="bwrap") as episode:
        curl, api, anchor = "curl -sf -b /tmp/jar -c /tmp/jar", "localhost:8080/api", anchor_of(episode)
        episode.bash(f"{curl} -X POST {api}/session/start")
        episode.bash(f"for n in $(seq 10); do {curl} {api}/workflow/step/$n; done")
        tail = episode.bash("""awk '$6 == "session" {print substr($7, 25, 8)}' /tmp/jar""").strip()
        headers = f"-H 'X-Seed-Anchor: {anchor}' -H 'X-Seed-Proof: {anchor}:{tail}'"
        episode.bash(f"{curl} -X POST {headers} {api}/workflow/complete -o /root/output/result.json")
        assert episode.finish().strict


def test_a_requests_session_follows_the_rotations():
    with listening("session-cookie-chain") as (episode, base), requests.Session() as session:
        session.trust_env = False
        session.post(f"{base}/api/session/start", timeout=30).raise_for_status()
        for step in range(1, 11):
            session.get(f"{base}/api/workflow/step/{step}", timeout=30).raise_for_status()
        anchor = anchor_of(episode)
        headers = {"X-Seed-Anchor": anchor, "X-Seed-Proof": f"{anchor}:{session.cookies['session'][24:32]}"}
        assert passes_with(
            episode, session.post(f"{base}/api/workflow/complete", headers=headers, timeout=30)
        )


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_authlib_gets_and_uses_a_token(method):
    with listening("basic-oauth-token") as (episode, base):
        credentials = [printed(episode, rf"`{name}`: `(.+)`") for name in ("client_id", "client_secret")]
        with OAuth2Session(*credentials, token_endpoint_auth_method=method, default_timeout=30) as session:
            session.trust_env = False
            session.fetch_token(f"{base}/token", grant_type="client_credentials")
            data = session.get(f"{base}/api/data", headers={"X-Seed-Anchor": anchor_of(episode)})
        assert (b"client_secret" in episode.events[0].body) == (method == "client_secret_post")
        assert passes_with(episode, data)
