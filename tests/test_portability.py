"""The commands in a Python that lacks what Windows lacks."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from contractbench import load_results
from tests.released.interface import HERE
from tests.support.running import TASK

pytestmark = pytest.mark.usefixtures("workplace")

LIKE_WINDOWS = """
import asyncio, multiprocessing.resource_tracker, os, signal, socket, sys
# These ask for the platform by name, which is still Linux.
import anyio._backends._asyncio, filelock, mcp, platformdirs

for module in ("fcntl", "resource", "termios", "pwd", "grp", "readline", "posix"):
    sys.modules[module] = None
for owner, names in {
    os: "killpg setsid getuid geteuid O_NOFOLLOW O_DIRECTORY EX_TEMPFAIL",
    signal: "SIGHUP SIGTTIN SIGUSR1 SIGCONT",
    asyncio: "open_unix_connection start_unix_server",
    asyncio.SelectorEventLoop: "add_signal_handler remove_signal_handler",
}.items():
    for name in names.split():
        delattr(owner, name)

from contractbench import portability
portability.WINDOWS = True
from contractbench.cli import main

for command in sys.argv[1:]:
    sys.argv[1:] = command.split()
    print(f"\\n<{main()}>", flush=True)
"""


def start(*commands, **options):
    """With the code page that Windows gives to a pipe, and no text file opened in its default encoding."""
    strict = ["-X", "warn_default_encoding", "-W", "always::EncodingWarning"]
    return subprocess.Popen(
        [sys.executable, *strict, "-c", LIKE_WINDOWS, *commands],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        **options,
    )


def outcomes(*commands):
    output = start(*commands, stdin=subprocess.DEVNULL).communicate()[0]
    assert "Traceback" not in output and not re.search(r"contractbench/.*EncodingWarning", output), output
    parts = re.split(r"\n<(\d+)>\n", output)
    return dict(zip(commands, zip(map(int, parts[1::2]), parts[:-1:2], strict=True), strict=True))


@pytest.mark.heavy
def test_what_needs_no_shell_works():
    shutil.unpack_archive(HERE / "results.zip", "old")
    ran = outcomes(
        *("--help", "tasks", "models", "verify old", "report old", "bundle old -o old.zip", "new mine"),
        f"show old.zip/core/builtin__oracle/run_0/{TASK}",
        "compare oracle scripted/impatient --results-dir old/core",
        "run --agent oracle null --pack mcp --tasks mcp-expiring-handle --workers 2 --outdir out",
        "verify out",
        "serve --mcp --pack mcp --outdir served",
        "run --agent oracle --surface http --outdir http",
        "run --agent oracle --surface direct --outdir direct",
    )
    assert {command: output for command, (code, output) in ran.items() if code} == {}
    assert ("†" in ran["report old"][1], ran["verify out"][1].strip()) == (True, "Verified: 2.")
    assert [sum(each.record.strict for each in load_results(name)) for name in ("http", "direct")] == [23, 23]


def test_the_rest_says_to_use_wsl():
    ran = outcomes(
        *("run --agent oracle", "run --agent oracle --sandbox docker", "run --agent cmd:true --pack mcp"),
        *(f"sweep --agent oracle --tasks {TASK} --dial ttl_scale=1,2", f"play {TASK}", "serve --mcp"),
        *(f"check {TASK}", "doctor"),
    )
    assert {
        command: output for command, (code, output) in ran.items() if not code or "WSL" not in output
    } == {}


def test_a_task_is_served_over_http_and_its_output_is_read():
    with start(f"serve {TASK} --output files --outdir out", stdin=subprocess.PIPE) as server:
        address = next(
            found[1] for line in server.stdout if (found := re.search(r"Serving at (\S+)\.", line))
        )
        with urlopen(f"{address}/api/status") as response:
            assert "available" in json.load(response)
        Path("files/report.json").write_text("{}")
        server.communicate("\n")
    (episode,) = load_results("out")
    assert (len(episode.events), episode.outputs) == (1, {"report.json": b"{}"})
