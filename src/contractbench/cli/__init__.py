"""The command line. The command `NAME` is the function `NAME` in `commands/NAME.py`."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence

from contractbench.cli.constants import EXIT_BROKEN_PIPE, EXIT_INTERRUPTED, EXIT_USAGE
from contractbench.version import __version__

JOBS = {
    "Score an agent": {
        "run": "Run agents on tasks and store the results. The same command resumes.",
        "sweep": "Run a grid of dial values and find where an agent breaks.",
        "serve": "Offer episodes to an outside client, over HTTP or MCP.",
        "play": "Attempt one episode yourself, a command at a time.",
    },
    "Probe a framework, audit traces, guard values (none needs a key)": {
        "probe": "Find what an agent's framework does to values.",
        "audit": "Find damaged and late values in any agent's traces.",
        "guard": "Keep an MCP server's long tokens and URLs out of the model's hands.",
    },
    "Read and publish results": {
        "report": "Summarise stored results as a table, a file or a web page.",
        "show": "Print a stored episode as a timeline, with its verdict.",
        "compare": "Compare agents in pairs, on the episodes that both played.",
        "bundle": "Pack results into one archive that anyone can verify.",
        "verify": "Score stored episodes again from their logs.",
    },
    "Write tasks, or run them elsewhere": {
        "new": "Write a new pack with one working task.",
        "check": "Prove that tasks are solvable, and that their scoring is sound.",
        "export": "Write the tasks in another framework's format.",
        "collect": "Turn a Harbor job into a results folder.",
    },
    "Look around": {
        "tasks": "List the tasks, or the dials of some.",
        "models": "List the model aliases and the keys that they need.",
        "doctor": "Check what this machine can do, and say how to add the rest.",
    },
}
COMMANDS = {name: summary for commands in JOBS.values() for name, summary in commands.items()}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code."""
    if arguments is None:
        _collect_garbage_seldom()
        _print_any_character()
    try:
        code = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return EXIT_BROKEN_PIPE
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        _drop_output()
        print(f"error: Can't write: {error.strerror}. Make room, and try again.", file=sys.stderr)
        return EXIT_USAGE
    return code


def _drop_output() -> None:
    """Python flushes once more as it exits, and would complain again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_any_character() -> None:
    """Windows gives a pipe or a file its legacy code page, which lacks characters that reports use."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding != "utf-8":
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def _collect_garbage_seldom() -> None:
    """Imports make long-lived objects. Collecting garbage among them is a quarter of start-up."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _dispatch(arguments: list[str]) -> int:
    # Importing the parser alone takes twenty times Python's start-up, so these two do without it.
    if not arguments or arguments[0] in ("--help", "-h"):
        print(_overview())
        return 0
    if arguments[0] == "--version":
        print(__version__)
        return 0

    from contractbench.cli.parsing import invoke

    return invoke(arguments[0], arguments[1:], COMMANDS)


def _overview() -> str:
    jobs = "\n\n".join(
        "\n".join([f"{job}:", *(f"  {name:<9}{summary}" for name, summary in commands.items())])
        for job, commands in JOBS.items()
    )
    return f"""\
Usage: contractbench COMMAND [OPTIONS]

Does an LLM agent use tokens, signed URLs and cursors in time and byte for byte?

{jobs}

`contractbench COMMAND --help` lists a command's options; `--version` prints the release.
Exit codes: 0 done, 1 an episode errored or a check failed, 2 wrong usage or set-up, 130 interrupted."""
