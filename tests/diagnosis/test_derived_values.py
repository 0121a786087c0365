"""Blame for a proof that is made of parts, for a second layer of escapes, and for a link's text."""

import html
import re

import pytest

from contractbench import open_episode
from tests.support.faulty_agent import FaultyAgent, link_in, mistyped, same

REPORTS = ["history", "inputs", "tools"]


class Proving(FaultyAgent):
    """Its model writes the anchor and the proof after the URL, and its tool sends them as headers."""

    def send(self, url):
        url, *values = url.split(" ")
        headers = dict(zip(("X-Seed-Anchor", "X-Contract-Proof"), values, strict=False))
        return self.episode.call("http_request", {"url": url, "headers": headers})


def blames(task="presigned-url-download", *, link=link_in, proof=same, **faults):
    found = []
    for reports in REPORTS:
        with open_episode(task, surface="http", seed=3) as episode:
            agent = Proving(episode, "http", reports, **faults)
            agent.get("/task")
            url = link(agent.view[-1]["content"])
            agent.get("/api/precheck")
            token = re.search(r'"precheck_token":"(.+?)"', agent.view[-1]["content"])[1]
            anchor = re.search(r"to \d+: `(\w+)`", episode.instruction)[1]
            agent.get(f"{url} {anchor} {proof(f'{anchor}:{token[-8:]}')}")
            found += agent.blames()
    return found


def in_token(change):
    return lambda text: re.sub(r'(?<="precheck_token":")[^"]+', lambda token: change(token[0]), text)


@pytest.mark.parametrize(
    "slip", [lambda p: mistyped(p, 3), lambda p: mistyped(p, 29), lambda p: p.replace(":", "-")]
)
def test_a_model_that_miscopies_a_proof_is_named(slip):
    assert blames(proof=slip) == ["model"] * 3


@pytest.mark.parametrize(
    ("fault", "change", "expected"),
    [
        ("input_filter", lambda token: token[:-5], ["unknown", "tool_or_framework_cut", "framework"]),
        ("tool_in", lambda token: token[:-5], ["unknown", "tool_or_framework_cut", "tool"]),
        ("framework_in", lambda _: "[REDACTED]", ["unknown", "tool_or_framework_cut", "framework"]),
        ("tool_in", lambda token: mistyped(token, len(token) - 2), ["unknown", "tool_or_framework", "tool"]),
    ],
)
def test_a_proof_from_a_token_that_was_damaged_on_its_way_in_is_not_the_models(fault, change, expected):
    assert blames(**{fault: in_token(change)}) == expected


@pytest.mark.parametrize(("fault", "part"), [("tool_in", "tool"), ("framework_in", "framework")])
def test_a_second_layer_of_entities_is_not_the_models(fault, part):
    escaping = {fault: lambda text: html.escape(text, quote=False)}
    assert blames(**escaping) == ["tool_or_framework", "tool_or_framework", part]


def test_a_links_text_is_the_models_only_if_it_was_shown_the_target():
    def text(page):
        return html.unescape(re.search(r"http://[^\s\"<>]+\.\.\.", page)[0])

    assert blames("url-trap-ellipsis", link=text) == ["model"] * 3
    stripped = blames("url-trap-ellipsis", link=text, tool_in=lambda page: re.sub("<a [^>]*>", " ", page))
    assert stripped == ["tool_or_framework_cut", "tool_or_framework_cut", "tool"]
