"""`contractbench bundle`."""

import datetime
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from contractbench.agents import load_environment
from contractbench.cli.commands.verify import print_unverified
from contractbench.cli.console import complain, notice, safe, stdout, table
from contractbench.cli.constants import DEFAULT_OUTDIR
from contractbench.errors import UsageError
from contractbench.results.bundle import Unverified, write_bundle
from contractbench.results.bundle_manifest import submitter_name


def bundle(
    results_dir: Path = DEFAULT_OUTDIR,
    *,
    output: Annotated[Path, Parameter(alias="-o")] = Path("contractbench-results.zip"),
    agent: Annotated[Sequence[str], Parameter(show_default=False)] = (),
    pack: Annotated[Sequence[str], Parameter(show_default=False)] = (),
    submitter: str | None = None,
    date: str | None = None,
) -> int:
    """Pack results into one archive, without keys or private paths, that `verify` and `report` read.

    Parameters
    ----------
    results_dir
        The results to pack.
    output
        The archive to write.
    agent
        Pack only this agent's episodes. May be given several times.
    pack
        The folder of a pack that is not installed, to verify its episodes with.
    submitter
        Who made these results, as a leaderboard should name them.
    date
        The date for a leaderboard to show, as YYYY-MM-DD or `today`.
    """
    try:
        name = None if submitter is None else submitter_name(submitter)
    except ValueError as error:
        raise UsageError(f"{error} Give another --submitter.") from error
    day = None if date is None else _read_date(date)
    load_environment()  # So that the keys in .env are redacted too.
    try:
        with _sigterm_interrupts():
            manifest, verification = write_bundle(results_dir, output, agent, pack, name, day)
    except Unverified as error:
        code = print_unverified(error.verification)
        complain("These results don't verify, so no bundle was written.")
        return code
    rows = table("Agent", "Pack", ">Tasks", ">Runs", ">Episodes", ">Passed", ">Errors", "Configuration")
    for entry in manifest.results:
        counts = map(str, (len(entry.tasks), entry.runs, entry.episodes, entry.passed, entry.errors))
        rows.add_row(
            safe(entry.agent), safe(f"{entry.pack} {entry.pack_version}"), *counts, entry.configuration_key
        )
    stdout.print(rows)
    stdout.print(
        safe(f"\nWrote and verified {output} ({output.stat().st_size / 1e6:.2f} MB)."), soft_wrap=True
    )
    if manifest.commit is None:
        notice("The bundle names the release but no commit, which is known only for a clone or a git URL.")
    uneven = any(entry.episodes < entry.runs * len(entry.tasks) for entry in manifest.results)
    if uneven or verification.errors or verification.unfinished:
        notice(
            "Some episodes are missing or have no score. Running the same `run` command again fills them in."
        )
    if any(
        entry.configuration.sandbox == "local" or entry.configuration.conduct.external
        for entry in manifest.results
    ):
        notice("An agent worked outside a sandbox, so its trace may quote your files. Read it first.")
    return 0


def _read_date(text: str) -> datetime.date:
    try:
        return datetime.date.today() if text == "today" else datetime.date.fromisoformat(text)
    except ValueError:
        raise UsageError(f"--date takes a day as YYYY-MM-DD, or `today`, and not {text!r}.") from None


@contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    """Like Ctrl-C, so that the draft is removed."""
    with ExitStack() as restore:
        with suppress(ValueError):  # Only the main thread may set a handler.
            earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
            restore.callback(signal.signal, signal.SIGTERM, earlier)
        yield
