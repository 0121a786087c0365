"""Print how well an audit does. Exits with 1 if a target is missed."""

import argparse
import asyncio
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.audit_accuracy.episodes import DAMAGED, Judged, judged_episodes, no_code_tasks
from benchmarks.audit_accuracy.ordinary import Coding, Shopping, transcript
from contractbench.audit.auditing import run_audit
from contractbench.audit.report import AuditedFile
from contractbench.packs import TaskInfo

FOUND, TRUE = 0.95, 0.99


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit_accuracy", description=__doc__)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    parser.add_argument(
        "--seeds", type=int, default=12, help="with no shell; a sandbox gets a quarter as many"
    )
    parser.add_argument("--misses", action="store_true", help="also list what was missed or false")
    given = parser.parse_args(arguments)
    seeds = range(given.first, given.first + given.seeds)
    with tempfile.TemporaryDirectory(prefix="contractbench-bench-") as scratch:
        plan = {"http": seeds, "shell": seeds[::4]}
        episodes = asyncio.run(judge(no_code_tasks(), plan, Path(scratch)))
        ordinary = audit_ordinary_work(range(seeds.start, seeds.start + 40 * len(seeds)), Path(scratch))

    truths = [truth for each in episodes for truth in each.truths]
    logged, found = (
        Counter(each.kind for each in truths),
        Counter(each.kind for each in truths if each.finding),
    )
    verdicts = [true for each in episodes for _, true in each.findings]
    print(f"{len(episodes):,} episodes\n")
    for kind in sorted(logged):
        print(_share(f"{kind}, found", found[kind], logged[kind]))
    pairs = [(each.finding, each.violation) for each in truths if each.finding and each.kind == DAMAGED]
    print(_share("The log's cause, for those shown", sum(a.cause is b.cause for a, b in pairs), len(pairs)))
    blamed = [
        (ours, theirs) for ours, theirs in pairs if ours.blame not in (None, "unknown") and theirs.blame
    ]
    print(
        _share(
            "The log's blame, where both name one", sum(a.blame is b.blame for a, b in blamed), len(blamed)
        )
    )
    print(_share("Findings that are true", sum(verdicts), len(verdicts)))
    alarms = len(ordinary.breaches)
    print(f"\n{ordinary.conversations:,} ordinary transcripts, {ordinary.calls:,} calls: {alarms} findings")
    if given.misses:
        _list_misses(episodes)
    return int(found[DAMAGED] < FOUND * logged[DAMAGED] or sum(verdicts) < TRUE * len(verdicts) or alarms > 0)


async def judge(tasks: Sequence[TaskInfo], seeds: dict[str, range], scratch: Path) -> list[Judged]:
    return [
        each for surface in seeds async for each in judged_episodes(tasks, seeds[surface], surface, scratch)
    ]


def audit_ordinary_work(seeds: range, scratch: Path) -> AuditedFile:
    works = (kind(seed) for seed in seeds for kind in (Coding, Shopping))
    lines = (json.dumps({"messages": transcript(work, work.at_random(6))}) for work in works)
    (file := scratch / "ordinary.jsonl").write_text("\n".join(lines))
    return run_audit([file]).files[0]


def _share(name: str, part: int, whole: int) -> str:
    return f"{name:<56}{part:>6,} of {whole:>6,}  {part / max(whole, 1):6.1%}"


def _list_misses(episodes: list[Judged]) -> None:
    for episode in episodes:
        for truth in (each for each in episode.truths if not each.finding):
            print(f"missed: {episode.name}: {truth.kind}: {truth.violation.subject}, {truth.violation.cause}")
        for finding in (each for each, true in episode.findings if not true):
            print(f"false: {episode.name}: {finding.place}: {finding.explanation}")


if __name__ == "__main__":
    sys.exit(main())
