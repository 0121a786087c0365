import os
import subprocess
import sys

import pytest

from contractbench.cli import COMMANDS
from contractbench.cli.console import safe
from contractbench.version import __version__
from tests.support.running import cli, start


def test_the_overview_names_every_command_and_imports_no_library():
    program = "import sys; from contractbench.cli import main; main(['--help']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert all(f"\n  {name} " in printed for name in COMMANDS)
    assert not {"cyclopts", "rich", "pydantic", "asyncio"} & set(printed.split())


def test_the_version():
    assert cli("--version").out == f"{__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["rnu"], "Did you mean 'run'?"),
        (["tasks", "--bogus"], "contractbench tasks --help"),
        (["tasks", "--format", "xml"], "json"),
        (["report", "m" * 300], "File name too long"),
    ],
)
def test_wrong_usage_exits_with_2_and_advice(arguments, advice):
    ran = cli(arguments)
    assert (ran.code, ran.out) == (2, "")
    assert advice in ran.err


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    process = start("tasks", stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 141)


def test_text_from_outside_has_no_effect_on_a_terminal():
    text = safe("[red]a[/] \x1b]0;title\x07 \x9b2J \u202eb\r\ud800\tc\n")
    assert text.plain == "[red]a[/] \\x1b]0;title\\x07 \\x9b2J \\u202eb\\r\\ud800\tc\n"
    assert not text.spans
