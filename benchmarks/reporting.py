"""`report` over many episodes."""

import io
import json
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from itertools import cycle, islice
from pathlib import Path

from benchmarks.commands import run
from benchmarks.figure import Bench, Figure
from benchmarks.timing import interleaved, seconds
from contractbench.cli import main

_AGENTS = ("oracle", "scripted/dawdler", "scripted/cutter")


def report(bench: Bench) -> Iterator[Figure]:
    """`report` over 10,000 episodes, against parsing their `reward.json` files. Start-up is left out."""
    count, results = bench.size(10_000, 6), bench.scratch / "many"
    _multiply(run(bench, "--agent", *_AGENTS)[1], results, count)

    def parse() -> None:
        for file in results.glob("*/*/*/reward.json"):
            json.loads(file.read_bytes())

    if (
        counted := sum(group["episodes"] for group in json.loads(_report(results, "json"))["groups"])
    ) != count:
        raise RuntimeError(f"The report counts {counted} episodes of {count}.")
    ours, theirs = interleaved(
        bench.size(5), lambda: seconds(_report, results, "table"), lambda: seconds(parse)
    )
    yield Figure(f"report on {count:,} episodes, against parsing them", "s", ours, theirs, at_most=5)


def _report(results: Path, format: str) -> str:
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as complaints:
        if main(["report", str(results), "--format", format]):
            raise RuntimeError(f"The report failed: {complaints.getvalue()}")
    return printed.getvalue()


def _multiply(played: Path, results: Path, count: int) -> None:
    """Store real episodes, passed and failed, over and over as further runs."""
    originals = sorted(played.glob("*/run_0/*/"))
    for number, original in enumerate(islice(cycle(originals), count)):
        run_id = number // len(originals)
        copy = results / original.parents[1].name / f"run_{run_id}" / original.name
        (copy / "output").mkdir(parents=True)
        for file in original.iterdir():
            if file.name == "reward.json":
                record = json.loads(file.read_bytes()) | {"run_id": run_id}
                (copy / file.name).write_text(json.dumps(record, indent=1))
            elif file.is_file():
                (copy / file.name).hardlink_to(file)
