import os
from pathlib import Path

import pytest

from contractbench.agents import AgentOptions, price_known, resolve_agent
from contractbench.diagnosis.transcript import Tokens
from tests.support.model_play import ANTHROPIC, CHAT, KEY, OPENROUTER, WIRES, play
from tests.support.provider_script import Reply, bash, replies
from tests.support.provider_wires import OpenRouter


@pytest.mark.parametrize("spec", WIRES)
def test_tokens_add_up_and_include_those_read_from_the_cache(spec):
    played = play(spec, replies("true", Reply("Done.", usage=(2000, 50), cached=800)))

    assert played.trace.tokens == Tokens(input=3000, output=150, cache_read=800, cache_write=0)


def test_cost_follows_the_list_price():
    played = play("gpt-4o", replies("true", Reply("Done.", usage=(2000, 50), cached=800)))

    assert played.trace.cost == pytest.approx((2200 * 2.5 + 800 * 1.25 + 150 * 10) / 1e6)


def test_the_cost_that_a_gateway_reports_is_used():
    assert play(OPENROUTER, replies("true")).trace.cost == pytest.approx(2 * OpenRouter.cost)


def test_an_alias_may_state_a_price():
    Path("models.toml").write_text(
        '[mine]\nmodel = "vllm/m"\nprice = { input = 2, output = 10, cache_read = 0.5 }'
    )

    played = play("mine", replies(Reply("Done.", cached=400)))

    assert played.trace.cost == pytest.approx((600 * 2 + 400 * 0.5 + 100 * 10) / 1e6)
    assert price_known(resolve_agent("mine", AgentOptions(base_url="http://127.0.0.1/v1")))


@pytest.mark.parametrize("spec", [CHAT, "vllm/gpt-4o", "ollama/gpt-oss-20b"])
def test_an_unknown_price_is_null(spec):
    played = play(spec, replies())

    assert (played.trace.cost, played.trace.tokens.input) == (None, 1000)


@pytest.mark.parametrize("spec", WIRES)
def test_a_reply_without_usage_makes_the_totals_null(spec):
    played = play(spec, replies("true", bash("true", usage=None)))

    assert (played.trace.cost, played.trace.tokens) == (None, Tokens())


@pytest.mark.parametrize(
    ("spec", "known"),
    [("oracle", True), (ANTHROPIC, True), ("anthropic/unheard-of", False), ("ollama/m", False)],
)
def test_whether_a_price_is_known_is_settled_before_any_request(spec, known):
    os.environ["ANTHROPIC_API_KEY"] = KEY

    assert price_known(resolve_agent(spec, AgentOptions())) == known
