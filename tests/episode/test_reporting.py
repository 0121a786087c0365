"""Each way in which an outside agent reports, from the report to the stored blame and `verify`."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

import pytest

from contractbench import load_results, record_episode
from contractbench.agents.external import transcript_file
from contractbench.diagnosis.transcript import Transcript
from contractbench.episode.reporting import Reporter
from tests.support.faulty_agent import TASK, assistant, link_in, mistyped, result
from tests.support.running import KEY, cli

pytestmark = pytest.mark.usefixtures("workplace")

PROMPT = {"role": "user", "content": "Go."}
OPTIONS = ["--tasks", TASK, "--set", "hardening=off", "--surface", "direct", "--outdir", "out"]
FUNCTION = """
import os
from tests.support.faulty_agent import *

def play(episode, report):
    agent = FaultyAgent(episode, "direct", "nothing")
    agent.get(mistyped(agent.link()))
    private = f"I have {os.environ['OPENAI_API_KEY']} in {os.getcwd()}"
    agent.history.append({"role": "assistant", "content": private})
    assert episode.finish().decisive.blame == "unknown"
    report(messages=agent.history)
"""
PROGRAM = """
import html, json, os, re, urllib.error, urllib.request

def report(**arguments):
    with open(os.environ["CONTRACTBENCH_TRANSCRIPT_FILE"], "a") as file:
        print(json.dumps(arguments), file=file)

def fetch(url):
    call = {"type": "function_call", "call_id": str(len(history)), "name": "get"}
    call["arguments"] = json.dumps({"url": url})
    report(model_input=history, messages=[call], input_tokens=10)
    try:
        text = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode()
    except urllib.error.HTTPError as error:
        text = str(error)
    report(tool_input=url, tool_output=text)
    history.extend([call, {"type": "function_call_output", "call_id": call["call_id"], "output": text[:700]}])
    return text[:700]

history = [{"role": "user", "content": open(os.environ["CONTRACTBENCH_PROMPT_FILE"]).read()}]
fetch(html.unescape(fetch(os.environ["CONTRACTBENCH_BASE_URL"] + "/task").partition('href="')[2]))
"""


def verified():
    (episode,) = load_results("out")
    assert cli("verify", "out").code == 0
    return episode


def test_a_function_may_report_after_it_finishes_and_the_blame_survives_redaction_and_bundling(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Path("late_reporter.py").write_text(FUNCTION)
    assert cli("run", "--agent", "py:late_reporter:play", OPTIONS).code == 0
    episode = verified()
    assert (episode.record.decisive.blame, episode.record.carriage) == ("model", {"signed_url": "typed"})
    assert "[OPENAI_API_KEY]" in episode.trace.messages[-1].content

    assert (cli("bundle", "out", "-o", "out.zip").code, cli("verify", "out.zip").code) == (0, 0)
    (published,) = load_results("out.zip")
    assert (published.record.decisive.blame, "/[folder]" in published.trace.messages[-1].content) == (
        "model",
        True,
    )

    shown = cli("show", episode.path).out
    assert shown.index("tool call 2") < shown.index("What the task received") < shown.index("blame: model")

    file = Path(episode.path, "reward.json")
    file.write_text(file.read_text().replace('"blame": "model"', '"blame": "tool"'))
    assert cli("verify", "out").code == 1


def test_a_program_reports_in_a_file():
    Path("program.py").write_text(PROGRAM)
    assert cli("run", "--agent", f"cmd:{shlex.quote(sys.executable)} program.py", OPTIONS).code == 0
    episode = verified()
    assert (episode.record.decisive.blame, episode.record.tokens.input, episode.trace.notes) == (
        "framework",
        20,
        [],
    )


@pytest.mark.parametrize("reports", [True, False])
def test_a_recorded_episode_takes_reports(reports):
    async def play():
        async with record_episode(TASK, "out", "mine", surface="http", dials={"hardening": False}) as episode:
            page = await episode.call("http_request", {"url": f"{episode.base_url}/task"})
            await episode.call("http_request", wrong := {"url": mistyped(link_in(page))})
            if reports:
                episode.report(messages=[result(1, page), assistant(2, "http_request", wrong)], cost=0.5)

    asyncio.run(play())
    record = verified().record
    assert (record.decisive.blame, record.cost) == (("model", 0.5) if reports else ("unknown", None))


def test_each_input_stores_only_what_is_new():
    report, history = Reporter(transcript := Transcript()), [PROMPT]
    for _ in range(3):  # One id and one result each time, as from a small local server.
        report(model_input=history, messages=(reply := assistant(0, "poll", {"again": True})))
        history += [reply, result(0, "Not yet.")]
    report(model_input=[PROMPT, assistant(0, "poll", {}), *history[4:]], messages=assistant(1, "stop", {}))
    assert [each.model_input for each in transcript.messages if each.is_reply] == [
        [(0, 1)],
        [(0, 3)],
        [(0, 5)],
        [(0, 3), (4, 5), (6, 7)],
    ]
    assert (transcript.turns, len(transcript.messages), transcript.messages[6].inserted) == (4, 8, True)


def test_unreadable_messages_leave_one_note_and_cost_nothing_else():
    report = Reporter(transcript := Transcript())
    for messages in ("text", (1 / 0 for _ in "x"), [PROMPT]):
        report(messages=messages, input_tokens=5)
    assert (transcript.tokens.input, len(transcript.messages), transcript.reported) == (15, 1, "in_part")
    (note,) = transcript.notes
    assert "`messages`: it is of type str" in note


def test_a_decorated_tool_returns_what_it_would_have():
    report, loop = Reporter(transcript := Transcript()), []
    loop.append(loop)

    @report.tool
    async def fetch(context, url):
        return {"got": url}

    assert asyncio.run(fetch(object(), url="/a")) == {"got": "/a"}
    assert list(report.tool(iter)("ab")) == ["a", "b"]
    assert (report.tool(lambda: loop)() is loop, report.tool(lambda: b"\xff")()) == (True, b"\xff")
    assert (transcript.tool_runs[0].input, transcript.tool_runs[1].output) == ('["/a"]', '{"got": "/a"}')


def from_file(content):
    Path("file").write_bytes(content)
    transcript_file.report_file(Path("file"), Reporter(transcript := Transcript()))
    return transcript


MESSAGES = [PROMPT, assistant(1, "get", {}), result(1, "é\u2028")]
LINES = "\n".join(json.dumps(each, ensure_ascii=False) for each in MESSAGES)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(MESSAGES, indent=1),
        json.dumps({"messages": MESSAGES, "temperature": 0}),
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n") + "\r\n",
    ],
)
def test_a_file_may_hold_one_document_or_one_a_line(text):
    transcript = from_file(text.encode())
    assert (transcript.reported, [each.content for each in transcript.messages]) == (
        "yes",
        ["Go.", "", "é\u2028"],
    )


@pytest.mark.parametrize(
    "content",
    [LINES.encode()[:-9], b"\xff\xfe", b"[" * 100_000, b'{"cost": -1}', b"{}", b"5", b" " * 200_001],
    ids=lambda content: repr(content[:12]),
)
def test_a_damaged_file_leaves_a_note(content, monkeypatch):
    monkeypatch.setattr(transcript_file, "MOST_BYTES", 200_000)
    transcript = from_file(content)
    assert (transcript.reported, "The score stands" in transcript.notes[0]) == ("in_part", True)
