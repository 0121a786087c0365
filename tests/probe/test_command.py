"""`contractbench probe` as a command: what it prints, what it passes on, and what it leaves behind."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from contractbench.cli.display.probe import in_terminal
from contractbench.diagnosis.labels import Cause
from contractbench.probe import probing
from contractbench.probe.channels import KEEP_SCRIPT
from contractbench.probe.environment import DUMMY_KEY, agent_environment
from contractbench.probe.report import INTACT, CheckOutcome, Direction, ProbeReport, Verdict
from tests.support.manual import ROOT
from tests.support.probing import PROMPT, SUPPORT, Probed, small_agent
from tests.support.running import KEY, alive, cli, descendants, start, wait_until

pytestmark = pytest.mark.usefixtures("workplace")

LINGER = "setsid sleep 1000 >/dev/null 2>&1 & echo $! >lingering"


def lingering():
    with suppress(psutil.NoSuchProcess):
        return alive([psutil.Process(int(Path("lingering").read_text()))])
    return []


def test_a_relative_command_runs_without_keys_and_only_in_the_scratch_folder(workplace, monkeypatch):
    shutil.copy(SUPPORT / "small_agent.py", "agent.py")
    Path(".env").write_text("MISTRAL_API_KEY=from-the-file\n")
    (scratch := workplace / "a b").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("GEMINI_API_KEY", "from-the-shell")
    monkeypatch.setattr(probing, "find_spec", lambda _: None)  # As without the `mcp` extra.
    keep = "prompt=json.dump(dict(os.environ), open('environment', 'w')) or text"
    log = "command=print(json.dumps(text), file=open('commands', 'a')) or text"
    Probed([sys.executable, "-S", "agent.py", keep, log]).assert_faithful()

    environment = Path("environment").read_text()
    assert not re.search(f"from-the|{KEY}|CONTRACTBENCH_MCP", environment)
    assert json.loads(environment)["PATH"] == os.environ["PATH"]
    for line in Path("commands").read_text().splitlines():
        program, file, *_ = shlex.split(json.loads(line))
        assert program in ("cat", "sh") and Path(file).parent.parent == scratch
    assert {path.name for path in workplace.rglob("*")} == {
        ".env",
        "a b",
        "agent.py",
        "commands",
        "environment",
    }


def test_the_manual_shows_the_script_that_is_run():
    assert KEEP_SCRIPT in (ROOT / "docs" / "probe.md").read_text()


def test_every_kind_of_key_is_withheld_and_settings_are_not():
    secret = "0123456789abcdef0123"
    names = (
        "GROQ_API_KEY ANTHROPIC_AUTH_TOKEN AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_BEARER_TOKEN_BEDROCK "
        "HF_TOKEN AZURE_CLIENT_SECRET GOOGLE_APPLICATION_CREDENTIALS OPENAI_CUSTOM_HEADERS GITHUB_PAT "
        "openai_apikey OPENAI_KEY2"
    )
    withheld = dict.fromkeys(names.split(), "x") | {"MY_API_KEY": secret}
    withheld |= {"GATEWAY": f"https://u:{secret}@example.com", "WORK": f"sk-proj-{secret[::-1]}"}
    withheld |= {"DB_PASSWORD": "123456", "MYSQL_PWD": "x", "GH": f"ghp_{secret[::-1]}"}
    kept = {"PATH": "/opt/sk-learn-and-other-tools/bin", "MAX_TOKENS": "4096", "TOKENIZERS_PARALLELISM": "no"}
    kept |= {"GIT_CONFIG_KEY_0": "user.name", "VIRTUAL_ENV": "/v", "PWD": "/v", "BYPASS": "yes"}
    given = agent_environment(withheld | kept | {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "x"}, "http://m")
    assert kept.items() <= given.items() and not withheld.keys() & given.keys()
    assert (given["OPENAI_API_KEY"], given["OPENAI_BASE_URL"]) == (DUMMY_KEY, "http://m/v1")


@pytest.mark.needs("setsid")
@pytest.mark.parametrize(
    ("ending", "flags", "advice"),
    [
        ("echo no module; exit 3", [], "never called the model, and ended with exit status 3.*no module"),
        pytest.param(
            "sleep 1000", ["--timeout", 3], "never called.*silent after 3 s", marks=pytest.mark.heavy
        ),
    ],
)
def test_an_agent_that_never_calls(ending, flags, advice):
    ran = cli("probe", flags, "--", "sh", "-c", f"{LINGER}; {ending}")
    assert (ran.code, ran.out, lingering()) == (2, "", [])
    assert re.search(advice, ran.err, re.DOTALL) and "OPENAI_BASE_URL" in ran.err


@pytest.mark.heavy
@pytest.mark.needs("setsid")
def test_an_agent_that_hangs_keeps_what_was_measured():
    agent = small_agent(f"run=shell({LINGER!r} + '; sleep 1000') if 'api_key' in text else shell(text)")
    ran = cli("probe", "--format", "json", "--timeout", 10, "--", agent)
    verdicts = {(c["name"], c["direction"]): c["verdict"] for c in json.loads(ran.out)["checks"]}
    assert (ran.code, lingering()) == (2, []) and "The agent hung" in ran.err
    assert (verdicts["url", "model_to_tool"], verdicts["secrets", "model_to_tool"]) == (
        "intact",
        "not_measured",
    )


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ("tools=[tool('weather', 'Get it.', city='string')]", "no usable tool: it offered the model weather"),
        ("run='cat: No such file or directory'", "no usable tool.*No such file.*TMPDIR"),
        ("run=1 / 0", "exit status 1.*ZeroDivisionError"),
    ],
)
def test_an_agent_whose_tool_is_of_no_use_still_has_its_prompt_checked(setting, advice):
    probed = Probed(small_agent(setting))
    assert probed.code == 2 and re.search(advice, probed.err, re.DOTALL)
    assert {(c["direction"] == PROMPT, c["verdict"]) for c in probed.json["checks"]} == {
        (True, "intact"),
        (False, "not_measured"),
    }


@pytest.mark.heavy
def test_a_tool_can_be_named():
    agent = small_agent("tools=[tool('zap', '', x='string')]", "argument=arguments['x']")
    assert Probed(agent).code == 2
    Probed(agent, "--tool", "zap").assert_faithful()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "Give the command"),
        (["--", "./no-such-program"], "could not be started"),
        (["--wait", "0", "--", "true"], "--wait takes a number above 0"),
        (["--output", ".", "--", "true"], "is a folder"),
        (
            ["--", *small_agent("read=post(os.environ['OPENAI_BASE_URL'] + '/embeddings', {})['data']")],
            "embeddings",
        ),
    ],
)
def test_wrong_usage(arguments, advice):
    ran = cli("probe", arguments)
    assert (ran.code, ran.out) == (2, "") and advice in ran.err


@pytest.mark.heavy
@pytest.mark.needs("setsid")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_quiet_and_leaves_nothing(number, workplace):
    (scratch := workplace / "scratch").mkdir()
    agent = small_agent(f"run=shell({LINGER!r} + '; touch ready; sleep 1000')")
    process = start("probe", "--timeout", 200, "--", agent, env=os.environ | {"TMPDIR": str(scratch)})
    wait_until(Path("ready").exists)
    started = descendants(process.pid)
    process.send_signal(number)
    assert (process.communicate(timeout=120), process.returncode) == (("", ""), 130)
    assert (alive(started), list(scratch.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("format", "row"),
    [
        ("table", r"\nlong_url +intact +cut +intact\n"),
        pytest.param(
            "markdown", r"\| long_url +\| intact +\| \*\*cut\*\* +\| intact", marks=pytest.mark.heavy
        ),
    ],
)
def test_the_findings_can_be_written_to_a_file(format, row):
    file = Path("out/found.md" if format == "markdown" else "out/found")
    ran = cli("probe", "--output", file, "--", small_agent("output=text[:5000]"))
    written = file.read_text()
    assert (ran.code, ran.out) == (1, "") and re.search(row, written)
    assert all(part in written for part in ("Output limit: 5,000 characters.", "Raise the length limit"))


def test_the_table_fits_80_columns_and_shows_an_agents_words_as_text():
    report = ProbeReport(api="messages", tool="\x1b[2J" + "t" * 90, whole_up_to=1000)
    report.checks["long_output", Direction.TOOL_TO_MODEL] = INTACT
    report.checks["url", Direction.MODEL_TO_TOOL] = CheckOutcome(
        Verdict.CUT, "\x1b[31m[b]word " * 30, Cause.CUT
    )
    shown = in_terminal(report, 80).plain
    assert max(map(len, shown.splitlines())) <= 80 and "\x1b" not in shown and "[b]word" in shown
