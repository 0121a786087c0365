"""What a run prints before it starts and after it ends."""

import shlex
from collections.abc import Collection, Iterable, Sequence

from rich.table import Table
from rich.text import Text

from contractbench.agents.llm.reply import PARSER_ADVICE
from contractbench.cli.console import notice, safe, stdout, table
from contractbench.cli.display.wording import one_line
from contractbench.episode.configuration import SurfaceKind
from contractbench.packs import TaskInfo, load_pack
from contractbench.results.record import Record
from contractbench.results.run_state import Spending
from contractbench.results.trace import ReplyWarning
from contractbench.runs.progress import PlanProgress, TaskProgress
from contractbench.runs.scheduler import Progress, Schedule


def tokens(spending: Spending) -> str:
    return "-" if spending.tokens is None else f"{spending.tokens:,}"


def dollars(spending: Spending) -> str:
    if spending.dollars is None:
        return "-" if spending.tokens is None else "unknown"
    return f"${spending.dollars:,.2f}" if spending.dollars >= 1 else f"${spending.dollars:.4f}"


def print_dials(tasks: Sequence[TaskInfo], asked: Iterable[str], changed: Collection[str]) -> None:
    for name in asked:
        having = [task.name for task in tasks if name in task.dials]
        if name not in changed:
            notice(f"{name} is set to its default, which changes nothing.")
        elif len(having) == len(tasks) > 1:
            notice(f"{name} applies to all {len(tasks)} selected tasks.")
        else:
            notice(f"{name} applies to {', '.join(having)}.")


def print_plan(tallies: Sequence[PlanProgress], schedule: Schedule) -> None:
    plan = tallies[0].plan
    pack = f"{plan.configuration.pack} {plan.configuration.pack_version}"
    tasks = ", ".join(dict.fromkeys(task for tally in tallies for task in tally.plan.tasks))
    stdout.print(safe(f"Pack {pack}, seed {plan.run_seed}, k = {plan.k}. Tasks: {tasks}.\n"))
    rows = table("Agent", ">Episodes", ">Stored", ">To play", ">Spent", "Sandbox", "Clock")
    for tally in tallies:
        size, configuration = tally.plan.size, tally.plan.configuration
        counts = [str(count) for count in (size, tally.kept, size - tally.kept)]
        settings = [configuration.sandbox, configuration.clock]
        rows.add_row(safe(tally.plan.title), *counts, dollars(tally.spending), *map(safe, settings))
    stdout.print(rows, "")
    for tally in tallies:
        where = f"{tally.plan.title}: configuration {tally.plan.configuration.key}, in {tally.store.folder}"
        stdout.print(safe(where, "dim"), soft_wrap=True)
    concurrency, workers = schedule.size(tallies)
    cap = "none" if schedule.max_cost is None else f"${schedule.max_cost:g}"
    stdout.print(f"Episodes at once: {concurrency}. Workers: {workers}. Cap on cost: {cap}.")
    stdout.print("The sandbox and the folder work, and no key is missing. Nothing was run.")


def print_outcome(progress: Progress, *, brief: bool = False) -> None:
    tallies = progress.tallies
    if not any(tally.scored or tally.errors or tally.spending for tally in tallies):
        return
    for tally in () if brief else tallies:
        if not tally.plan.configuration.retry and (failures := _failures(tally)).row_count:
            stdout.print(safe(f"{tally.plan.title}: what did not pass", "bold"), failures, "")
    stdout.print(_totals(tallies))
    for tally in tallies:
        _print_warnings(tally)
    if brief:
        return
    plan = tallies[0].plan
    configuration = plan.configuration
    sandboxes = " and ".join(sorted({tally.plan.configuration.sandbox for tally in tallies}))
    where = f"{sandboxes.replace('none', 'no')} sandbox"
    if configuration.surface is not SurfaceKind.SHELL:
        where = f"{configuration.surface} surface"
    lines = [
        f"Pack {configuration.pack} {configuration.pack_version}, seed {plan.run_seed}, "
        f"{configuration.clock} clock, {where}."
    ]
    if kept := sum(tally.kept for tally in tallies):
        lines.append(f"Episodes kept from an earlier run: {kept}.")
    if inexact := sum(tally.inexact for tally in tallies):
        lines.append(f"Episodes that the machine's speed may have changed: {inexact}.")
    lines.append(f"Next: contractbench report --results-dir {shlex.quote(str(plan.outdir))}")
    stdout.print(safe("\n" + "\n".join(lines), "dim"), soft_wrap=True)


def _print_warnings(tally: PlanProgress) -> None:
    def share(count: int) -> str:
        return f"{tally.plan.title}: in {count} of {tally.scored} episodes"

    if count := tally.warnings[ReplyWarning.UNPARSED_CALL]:
        notice(f"{share(count)} the server did not parse a tool call, so it was not run. {PARSER_ADVICE}")
    if count := tally.warnings[ReplyWarning.UNKNOWN_FINISH_REASON]:
        notice(
            f"{share(count)} a reply had an unknown finish reason, and was taken to be complete. "
            "The notes in each agent_trace.json name it."
        )


def _failures(tally: PlanProgress) -> Table:
    rows = table("Task", ">Passed", ">Reward", "What happened")
    for name, task in tally.tasks.items():
        if task.failure:
            reason = safe(one_line(task.failure.headline))
            passed, reward = f"{task.passed}/{task.scored}", f"{task.reward / task.scored:.2f}"
            rows.add_row(safe(name), passed, reward, _labels(task, task.failure) + reason)
        if task.error:
            label = Text.assemble(("error" + _times(task.errors), "red"), ": ")
            rows.add_row(safe(name), "-", "-", label + safe(one_line(task.error.error or "")))
    return rows


def _labels(task: TaskProgress, explained: Record) -> Text:
    """The task's labels, ending with that of the `explained` episode, whose explanation follows."""
    labels = sorted(task.labels.most_common(), key=lambda pair: pair[0] == explained.label)
    return Text.assemble(("\n".join(label + _times(count) for label, count in labels), "yellow"), ": ")


def _times(count: int) -> str:
    return f" ×{count}" if count > 1 else ""


def _cost(tally: PlanProgress) -> str:
    return ("≥ " if 0 < tally.priced < tally.scored else "") + dollars(tally.spending)


def _totals(tallies: Sequence[PlanProgress]) -> Table:
    paid = any(tally.spending for tally in tallies)
    money = (">Tokens", ">Cost") if paid else ()
    rows = table("Agent", ">Scored", ">Passed", ">Strict", ">Reward", ">Errors", *money)
    for tally in tallies:
        reward = sum(task.reward for task in tally.tasks.values())
        # A rate over the episodes that happened to be scored could be too high or too low.
        rated = tally.complete and load_pack(tally.plan.pack).manifest.track != "experimental"
        rate = f" ({100 * tally.passed / tally.scored:.3g}%)" if rated else ""
        rows.add_row(
            safe(tally.plan.title, "bold"),
            Text(f"{tally.scored} of {tally.plan.size}", "" if tally.complete else "yellow"),
            f"{tally.passed}{rate}",
            str(tally.strict),
            f"{reward / tally.scored:.3f}" if tally.complete else "-",
            Text(str(tally.errors), "red" if tally.errors else ""),
            *((tokens(tally.spending), _cost(tally)) if paid else ()),
        )
    return rows
