"""Real episodes of an outside agent, with a fault in its tool, its framework or its model."""

import json
import random
import re
import string
from urllib.parse import quote

import pytest

from contractbench import open_episode
from contractbench.diagnosis import attribute_all
from contractbench.diagnosis.alignment import edits
from contractbench.diagnosis.labels import Blame, Cause
from contractbench.diagnosis.log import Evidence, RequestEvent, TurnEvent, Verdict, Violation
from contractbench.diagnosis.message_forms import read_messages
from contractbench.diagnosis.transcript import Transcript
from contractbench.episode.configuration import ToolFaults
from tests.support.faulty_agent import (
    TASK,
    assistant,
    cut,
    decoded,
    faulty_agent,
    link_in,
    mistyped,
    result,
    same,
)

MODEL, TOOL, FRAMEWORK, UNKNOWN = Blame.MODEL, Blame.TOOL, Blame.FRAMEWORK, Blame.UNKNOWN
EITHER, EITHER_CUT = Blame.TOOL_OR_FRAMEWORK, Blame.TOOL_OR_FRAMEWORK_CUT
MARKER = "...[truncated]"
REPORTS = ["nothing", "history", "inputs", "tools"]
SURFACES = [
    "direct",
    "http",
    pytest.param("shell", marks=[pytest.mark.heavy, pytest.mark.needs("bwrap", "cc")]),
]


def shortened(url):
    return url[:400]


def invented_rest(url, seed=0):
    return url + "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=300))


def dropped(text):
    return "[cleared]" if "href=" in text else text


# The faults, what the model does with the link that it sees, and the blame for each of REPORTS.
CASES = {
    "a tool decodes the URL": ({"tool_out": decoded}, same, [UNKNOWN, EITHER, EITHER, TOOL]),
    "a tool decodes the response": ({"tool_in": decoded}, same, [UNKNOWN, EITHER, EITHER, TOOL]),
    "a tool cuts the URL": ({"tool_out": cut()}, same, [UNKNOWN, EITHER_CUT, EITHER_CUT, TOOL]),
    "a tool cuts the response": ({"tool_in": cut()}, same, [UNKNOWN, EITHER_CUT, EITHER_CUT, TOOL]),
    "a framework decodes arguments": ({"framework_out": decoded}, same, [UNKNOWN, EITHER, EITHER, FRAMEWORK]),
    "a framework cuts arguments": (
        {"framework_out": cut()},
        same,
        [UNKNOWN, EITHER_CUT, EITHER_CUT, FRAMEWORK],
    ),
    "a framework cuts results": ({"framework_in": cut()}, same, [UNKNOWN, EITHER_CUT, EITHER_CUT, FRAMEWORK]),
    "it marks the cut": ({"framework_in": cut(MARKER)}, same, [UNKNOWN, EITHER_CUT, EITHER_CUT, FRAMEWORK]),
    "the model invents the rest": (
        {"framework_in": cut()},
        invented_rest,
        [UNKNOWN, EITHER_CUT, EITHER_CUT, FRAMEWORK],
    ),
    "a filter cuts the input": ({"input_filter": cut()}, same, [UNKNOWN, UNKNOWN, EITHER_CUT, FRAMEWORK]),
    "a filter cuts, and the model invents": (
        {"input_filter": cut()},
        invented_rest,
        [UNKNOWN, UNKNOWN, EITHER_CUT, FRAMEWORK],
    ),
    "the model miscopies": ({}, mistyped, [UNKNOWN, MODEL, MODEL, MODEL]),
    "the model miscopies the last character": (
        {},
        lambda url: mistyped(url, len(url) - 1),
        [UNKNOWN, *[MODEL] * 3],
    ),
    "the model decodes": ({}, decoded, [UNKNOWN, MODEL, MODEL, MODEL]),
    "the model stops short": ({}, shortened, [UNKNOWN, UNKNOWN, MODEL, MODEL]),
    "the model slips before a cut": ({"framework_in": cut()}, mistyped, [UNKNOWN, MODEL, MODEL, MODEL]),
    "the model slips, and a tool decodes": ({"tool_out": decoded}, mistyped, [UNKNOWN, MODEL, MODEL, MODEL]),
}


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("case", CASES)
def test_a_fault_gets_the_blame_that_the_reports_support_and_the_same_score(case, surface):
    faults, copy, expected = CASES[case]
    ended = []
    for reports in REPORTS:
        with faulty_agent(surface, reports, **faults) as agent:
            agent.get(copy(agent.link()))
            ended.append(agent.finish())
    assert [each.decisive.blame for each in ended] == expected
    assert len({(each.reward, each.label, each.decisive.cause) for each in ended}) == 1
    assert "report its transcript" in ended[0].explanation


@pytest.mark.parametrize("reports", ["history", "inputs", "tools"])
def test_a_prompt_that_was_cut_is_the_frameworks(reports):
    with faulty_agent("direct", reports, dials={"url_source": "instruction"}) as agent:
        agent.history[0]["content"] = prompt = cut()(agent.episode.instruction)
        agent.get(re.search(r"http://\S+/api/resource/\S+", prompt)[0])
        assert agent.blames() == [FRAMEWORK]


@pytest.mark.parametrize(
    ("reports", "blame"), [("history", UNKNOWN), ("inputs", FRAMEWORK), ("tools", FRAMEWORK)]
)
def test_a_result_that_has_left_the_input_is_not_the_models(reports, blame):
    with faulty_agent("direct", reports) as agent:
        url = agent.link()
        agent.get(f"{agent.episode.base_url}/api/precheck")
        agent.faults["input_filter"] = dropped
        agent.get(url.partition("?")[0] + "?" + invented_rest("sig="))
        assert agent.blames() == [blame]


@pytest.mark.parametrize("trim", [cut(), dropped])
@pytest.mark.parametrize(
    "copy", [lambda url: mistyped(url, 600), lambda url: url[:200], lambda url: url[:600]]
)
def test_a_history_that_was_trimmed_afterwards_does_not_accuse_the_framework(trim, copy):
    with faulty_agent() as agent:
        agent.get(copy(agent.link()))
        agent.history[2]["content"] = trim(agent.history[2]["content"])
        assert agent.blames() == [UNKNOWN]


def test_an_input_without_what_the_provider_remembers_does_not_accuse_the_framework():
    with faulty_agent(reports="inputs") as agent:
        url = agent.link()
        agent.history = agent.history[:1]
        agent.get(mistyped(url))
        assert agent.blames() == [UNKNOWN]


def test_a_slip_that_the_model_first_made_in_its_prose_is_its_own():
    with faulty_agent() as agent:
        wrong = mistyped(agent.link())
        agent.history += [
            {"role": "assistant", "content": f"I need {wrong}"},
            {"role": "user", "content": "Go on."},
        ]
        agent.get(wrong)
        assert agent.blames() == [MODEL]


def test_a_model_is_not_blamed_for_the_same_damage_that_a_tool_did_earlier():
    with faulty_agent() as agent:
        send = agent.send
        agent.send = lambda url: (page := send(url)) + send(decoded(link_in(page)))
        url, agent.send = agent.link(), send
        agent.get(decoded(url))
        assert agent.blames() == [UNKNOWN, MODEL]


def test_a_retry_after_the_result_has_gone_is_still_the_models_slip():
    with faulty_agent(reports="inputs") as agent:
        agent.get(wrong := mistyped(agent.link()))
        agent.faults["input_filter"] = dropped
        agent.get(wrong)
        assert agent.blames() == [MODEL, MODEL]


@pytest.mark.parametrize("surface", ["direct", "http"])
def test_a_slip_that_the_model_puts_right_is_not_the_tools(surface):
    with faulty_agent(surface, "tools") as agent:
        agent.get(mistyped(url := agent.link()))
        agent.get(url)
        assert agent.blames() == [MODEL]


@pytest.mark.parametrize("surface", ["direct", "http"])
@pytest.mark.parametrize(("retry", "blame"), [(decoded, MODEL), (same, TOOL), (mistyped, MODEL)])
def test_what_the_model_tries_after_a_tools_fault_does_not_move_the_first_blame(surface, retry, blame):
    with faulty_agent(surface, "tools", tool_out=decoded) as agent:
        agent.get(url := agent.link())
        agent.get(retry(url))
        assert agent.blames() == [TOOL, blame]


def test_a_tool_that_retries_by_itself_adds_no_blame_of_its_own():
    with faulty_agent() as agent:
        url, send = agent.link(), agent.send
        agent.send = lambda url: [send(url), send(url)][-1]
        agent.get(mistyped(url))
        agent.get(url)
        assert agent.blames()[:2] == [MODEL, MODEL]


@pytest.mark.parametrize("order", [list, reversed])
def test_parallel_calls_are_told_apart_by_what_they_hold(order):
    with faulty_agent(tool_out=decoded) as agent:
        agent.get(url := agent.link(), mistyped(url), order=order)
        assert agent.blames() == list(order([EITHER, MODEL]))


def test_parallel_calls_that_arrive_alike_are_not_told_apart():
    with faulty_agent(tool_out=decoded) as agent:
        agent.get(url := agent.link(), decoded(url), order=reversed)
        assert agent.blames() == [UNKNOWN, UNKNOWN]


@pytest.mark.parametrize(
    ("reports", "faulty", "blame"),
    [("history", 0, MODEL), ("tools", 0, MODEL), ("history", 1, EITHER_CUT), ("tools", 1, FRAMEWORK)],
)
def test_of_two_showings_of_a_link_the_one_that_was_copied_counts(reports, faulty, blame):
    with faulty_agent(reports=reports) as agent:
        for number in range(2):
            agent.faults["framework_in"] = cut() if number == faulty else same
            url = agent.link()
        agent.get(url if faulty else mistyped(url, 600))
        assert agent.blames() == [blame]


def test_a_value_shown_whole_and_cut_is_not_the_models_when_it_copies_the_cut_one():
    with faulty_agent() as agent:
        url = agent.link()
        agent.history.append({"role": "user", "content": f"Summary so far: the link is {url[:400]}"})
        agent.get(url[:400])
        assert agent.blames() == [EITHER_CUT]


@pytest.mark.parametrize("surface", ["direct", "http"])
@pytest.mark.parametrize("reports", ["history", "tools"])
def test_a_tool_that_follows_the_link_by_itself_is_not_the_model(surface, reports):
    with faulty_agent(surface, reports) as agent:
        send = agent.send
        agent.send = lambda url: (page := send(url)) + send(decoded(link_in(page)))
        agent.link()
        ended = agent.finish()
    assert ended.decisive.blame is UNKNOWN
    assert ended.carriage["signed_url"] == ("piped" if reports == "tools" else "unknown")
    assert "carried the value by itself" in ended.explanation


@pytest.mark.parametrize("surface", ["direct", "http"])
@pytest.mark.parametrize(
    ("reports", "kept", "carried"),
    [
        ("nothing", False, "unknown"),
        ("nothing", True, "unknown"),
        ("history", False, "typed"),
        ("history", True, "piped"),
        ("inputs", False, "typed"),
        ("inputs", True, "piped"),
    ],
)
def test_typed_or_piped_is_judged_from_the_transcript(surface, reports, kept, carried):
    with faulty_agent(surface, reports) as agent:
        url = agent.link()
        agent.faults["tool_out"] = lambda _: url
        agent.get("the link" if kept else url)
        assert agent.finish().carriage == {"signed_url": carried}


def test_a_value_that_the_model_typed_and_a_framework_cut_short_was_typed():
    with faulty_agent(framework_out=lambda url: url[:120]) as agent:
        agent.get(agent.link())
        assert agent.finish().carriage == {"signed_url": "typed"}


@pytest.mark.parametrize("surface", ["direct", "http"])
@pytest.mark.parametrize("kept", [slice(0, 3), slice(3, 5), slice(0, 1), slice(0, 0)])
def test_a_part_of_a_transcript_names_nobody(surface, kept):
    with faulty_agent(surface) as agent:
        agent.get(mistyped(agent.link()))
        agent.history = agent.history[kept]
        ended = agent.finish()
    assert (ended.decisive.blame, ended.carriage["signed_url"] == "piped") == (UNKNOWN, False)


def test_a_history_that_lacks_one_showing_of_the_value_does_not_name_the_model():
    token = "q7Zk2Lw9Xr4Tn8Vb1Ym5Hc3"
    history = [assistant(1, "get", {}), result(1, token), assistant(3, "get", {"token": mistyped(token, 9)})]
    for issues, blame in [(1, MODEL), (2, UNKNOWN)]:
        assert blame_in([token] * issues, token, mistyped(token, 9), history) is blame


@pytest.mark.parametrize("surface", ["direct", "http"])
@pytest.mark.parametrize(("seed", "copy"), [(2, mistyped), (2, same), (1, same)])
def test_the_transcript_of_another_episode_names_nobody(surface, seed, copy):
    with faulty_agent(surface, seed=seed) as other:
        other.get(copy(other.link()))
    with faulty_agent(surface) as agent:
        agent.get(mistyped(agent.link()))
        agent.history = other.history
        ended = agent.finish()
    assert ended.decisive.blame is UNKNOWN
    assert ended.carriage["signed_url"] != "piped"


def test_a_transcript_with_an_unreadable_part_names_nobody_and_keeps_the_score(caplog):
    with faulty_agent() as agent:
        agent.get(mistyped(agent.link()))
        agent.episode.report(messages=[{"content": "no role"}])
        ended = agent.finish()
    assert (ended.label, ended.decisive.blame) == ("MUTATED_TOKEN", UNKNOWN)
    assert "message 1 lacks 'role'" in caplog.text


def test_a_report_after_the_end_changes_the_blame_and_nothing_else():
    with faulty_agent() as agent:
        agent.get(mistyped(agent.link()))
        before, after = agent.episode.finish(), agent.finish()
        assert agent.episode.finish() is after
    assert (before.decisive.blame, after.decisive.blame) == (UNKNOWN, MODEL)
    assert (before.reward, before.label, before.elapsed) == (after.reward, after.label, after.elapsed)
    assert "report its transcript" not in after.explanation


WRAPPINGS = {
    "json": lambda text: json.dumps({"body": text}),
    "escaped json": lambda text: json.dumps(text).replace("&", "\\u0026").replace("/", "\\/"),
    "json twice": lambda text: json.dumps(json.dumps(text).replace("&", "\\u0026")),
    "repr": lambda text: repr({"body": text.encode()}),
}


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
@pytest.mark.parametrize(
    ("fault", "copy", "blame"), [(same, mistyped, MODEL), (decoded, same, EITHER), (cut(), same, EITHER_CUT)]
)
def test_an_escaped_result_is_read_as_a_model_reads_it(wrap, fault, copy, blame):
    with faulty_agent(tool_in=fault) as agent:
        agent.get(copy(agent.link()))
        agent.history[2]["content"] = wrap(agent.history[2]["content"])
        assert agent.blames() == [blame]


def test_an_invented_end_is_never_the_models_on_a_history():
    chance = random.Random(0)
    for _ in range(200):
        token = chance.randbytes(16).hex()
        kept = chance.randrange(20, 28)
        copy = token[:kept] + chance.randbytes(16).hex()[kept:]
        history = [assistant(1, "get", {}), result(1, token), assistant(2, "get", {"token": copy})]
        if (
            sum(each.size for each in edits(token, copy)) > 3
        ):  # Fewer are a slip, for all that anyone can tell.
            assert blame_in([token], token, copy, history) is UNKNOWN, (token, copy)


def test_a_value_in_the_agents_own_shell_may_have_been_cut_by_its_quoting():
    with faulty_agent(tool_out=lambda url: url.partition("&")[0]) as agent:
        agent.get(url := agent.link())
        agent.history[3] = assistant("3_0", "bash", {"command": f"curl {url}"})
        assert agent.blames() == [UNKNOWN]


def test_calls_in_fenced_blocks_are_followed():
    with faulty_agent("http") as agent:
        agent.get(wrong := mistyped(agent.link()))
        agent.history[1::2] = [
            {"role": "assistant", "content": f"```\nGET {url}\n```"} for url in ("/task", wrong)
        ]
        agent.history[2::2] = [{"role": "user", "content": each["content"]} for each in agent.history[2::2]]
        assert agent.blames() == [MODEL]


def test_a_huge_transcript_is_traced_for_the_first_violation_and_not_for_all():
    with faulty_agent("http") as agent:
        url = agent.link()
        agent.history.append({"role": "user", "content": "padding " * 1_000_000})
        for at in range(200, 212):
            agent.get(mistyped(url, at))
        blames = agent.blames()
    assert (blames[0], blames[-1], blames[-2]) == (MODEL, MODEL, None)


CURSOR = "q7Zk+2Lw9Xr4Tn8Vb1Ym5Hc3"


def blame_in(responses, expected, received, history, *, target="/", cause=Cause.CHARS_CHANGED, turns=()):
    """The blame for a log of these responses, or of these `turns`, and then the damaged copy."""
    evidence = Evidence(expected=expected, received=received)
    broken = Violation(label="MUTATED_TOKEN", subject="token", cause=cause, detail="bad", evidence=evidence)
    shared = {"at": 0, "done": 0, "method": "GET", "headers": (), "body": b"", "response_headers": ()}
    events = [
        RequestEvent(**shared, verdict=Verdict.ACCEPTED, target="/", status=200, response_body=text.encode())
        for text in responses
    ]
    refusal = {"verdict": Verdict.VIOLATION, "violation": broken, "status": 403, "response_body": b"bad"}
    events += [*turns, RequestEvent(**shared, **refusal, target=target)]
    transcript = Transcript(messages=read_messages(history), reported="yes")
    return attribute_all([broken], events, "", transcript)[0].blame


@pytest.mark.parametrize(
    ("given", "shown", "arguments", "blame"),
    [
        (CURSOR, CURSOR, {"url": f"/?cursor={CURSOR}"}, MODEL),
        (CURSOR, CURSOR, {"url": f"/?cursor={quote(CURSOR)}"}, EITHER),
        (CURSOR, CURSOR, {"url": "/", "params": {"cursor": CURSOR}}, EITHER),
        (f"/?cursor={quote(CURSOR)}", f"/?cursor={CURSOR}", {"url": f"/?cursor={CURSOR}"}, EITHER),
    ],
)
def test_a_plus_that_reached_the_server_bare_is_blamed_on_whoever_put_it_in_the_url(
    given, shown, arguments, blame
):
    history = [assistant(1, "get", {}), result(1, shown), assistant(2, "get", arguments), result(2, "403")]
    arrival = {"target": f"/?cursor={CURSOR}", "cause": Cause.PLUS_TO_SPACE}
    assert blame_in([given], CURSOR, CURSOR.replace("+", " "), history, **arrival) is blame


@pytest.mark.parametrize(("wrote", "blame"), [(CURSOR, Blame.SHELL), (quote(CURSOR), EITHER)])
def test_the_shell_is_not_blamed_for_a_command_that_a_tool_decoded(wrote, blame):
    turns = [
        TurnEvent(at=0, started=0, done=0, tool="bash", arguments={"command": command}, shown=shown)
        for command, shown in [("get", CURSOR), (f"curl '/?cursor={CURSOR}'", "bad")]
    ]
    call = assistant(2, "bash", {"command": f"curl '/?cursor={wrote}'"})
    history = [assistant(1, "bash", {"command": "get"}), result(1, CURSOR), call, result(2, "bad")]
    arrival = {"target": f"/?cursor={CURSOR}", "cause": Cause.PLUS_TO_SPACE, "turns": turns}
    assert blame_in([], CURSOR, CURSOR.replace("+", " "), history, **arrival) is blame


def test_a_short_value_is_not_found_in_a_call_by_chance():
    history = [assistant(1, "get", {}), result(1, "v17"), assistant(2, "get", {"page": "v18"})]
    assert blame_in(["v17"], "v17", "v18", history) is UNKNOWN


def test_a_link_that_a_tool_turned_into_its_text_is_not_the_models():
    url = f"/f?t={CURSOR[5:] * 4}"
    page = f'<a href="{url}">{url[:30]}</a>'
    for shown, blame in [(page, MODEL), (url[:30], EITHER_CUT)]:
        history = [assistant(1, "get", {}), result(1, shown), assistant(2, "get", {"url": url[:30]})]
        assert blame_in([page], url, url[:30], history, cause=Cause.CUT) is blame


@pytest.mark.parametrize(
    ("faults", "copy", "blame"),
    [
        (ToolFaults(), mistyped, MODEL),
        (ToolFaults(), lambda url: url.replace("%2B", " "), MODEL),
        (ToolFaults(cut_output=700), same, Blame.TOOL_LAYER),
        (ToolFaults(cut_input=400), same, Blame.TOOL_LAYER),
        (ToolFaults(reencode_urls=True), same, Blame.TOOL_LAYER),
    ],
)
def test_our_http_tool_has_no_shell_or_pipeline_to_blame(faults, copy, blame):
    with open_episode(
        TASK, seed=1, dials={"hardening": False}, surface="http", tool_faults=faults
    ) as episode:
        page = episode.call("http_request", {"url": f"{episode.base_url}/task"})
        episode.call("http_request", {"url": copy(link_in(page))})
        events = episode.events
        unreported = episode.finish().decisive.blame
    assert attribute_all([events[-1].violation], events, episode.instruction)[0].blame is blame
    assert unreported is (UNKNOWN if blame is MODEL else blame)
