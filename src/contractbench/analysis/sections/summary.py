"""Summary tables: the leaderboard, reliability and cost, and metrics."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from contractbench.analysis.groups import INCOMPLETE, Group
from contractbench.analysis.leaderboard import Leaderboard
from contractbench.analysis.table import (
    ABSENT,
    Row,
    Table,
    amount,
    decimal,
    dollars,
    interval_row,
    percent,
    rate,
    span,
)
from contractbench.analysis.tally import Tally, Total
from contractbench.contracts.clock import ClockKind
from contractbench.diagnosis.wording import counted

SCORE_COLUMNS = ("Episodes", "Errors", "Pass", "Partial", "Fail", "Mean reward", "Pass rate", "95% interval")
_STRICT = "Strict: passed with no violation on the way."
_LISTED_SEEDS = 3


def leaderboard(board: Leaderboard) -> Iterator[Table]:
    columns = {
        "Strict": [rate(group.tally, strict=True) for group in board.groups],
        **particulars(board),
        "Submitter": _filled([group.setup.submitter for group in board.groups]),
        "Date": _filled([_date(group) for group in board.groups]),
        "Not ranked": ["; ".join(board.objections(group)) for group in board.groups],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    table = Table("Leaderboard", ["#", "Agent", *SCORE_COLUMNS, *columns], notes=list(_notes(board)))
    table.details = ("Errors", "Pass", "Partial", "Fail")
    for group, *more in zip(board.groups, *columns.values(), strict=True):
        cells = [str(board.rank(group) or ABSENT), group.title, *score_cells(group.tally), *more]
        table.add(cells, group_row(board, group))
    yield table


def particulars(board: Leaderboard) -> dict[str, list[str]]:
    """The columns that qualify a rank, by title, with a cell for each group. Empty ones are left out."""
    groups = board.groups
    leads = {group: "yes" if lead.clear else "can't tell" for group, lead in board.leads.items()}
    columns: dict[str, Sequence[str | None]] = {
        "Ahead of next": [leads.get(group) for group in groups],
        "Surface": [group.surface for group in groups],
        "Seed": [_seeds(group) for group in groups] if board.same_instances is False else [],
    }
    return {title: _filled(cells) for title, cells in columns.items() if any(cells)}


def _filled(cells: Sequence[str | None]) -> list[str]:
    return [cell or ABSENT for cell in cells] if any(cells) else []


def _date(group: Group) -> str | None:
    return group.date.isoformat() if group.date else None


def _seeds(group: Group) -> str:
    seeds = [*map(str, group.run_seeds), *(["chosen"] if group.has_chosen_seeds else [])]
    more = len(seeds) - _LISTED_SEEDS
    return ", ".join(seeds[:_LISTED_SEEDS]) + (f" and {more} more" if more > 0 else "")


def _notes(board: Leaderboard) -> Iterator[str]:
    yield f"{counted(len(board.tasks), 'task')}. Intervals are clustered by task. {_STRICT}"
    test = "in a paired test on these tasks, corrected for all pairs"
    unclear = [
        (board.rank(group), board.rank(lead.over)) for group, lead in board.leads.items() if not lead.clear
    ]
    if neighbours := "; ".join(f"{a} and {b}" for a, b in unclear if a != b):
        yield f"Ranks that can't be told apart, {test}: {neighbours}."
    elif len(unclear) < len(board.leads):
        yield f"Each rank is ahead of the next, {test}."
    yield from provisos(board)


def provisos(board: Leaderboard) -> Iterator[str]:
    """What a reader must know before quoting a leaderboard's rates."""
    if board.same_instances is False:
        yield "The agents met different instances of the tasks, since their seeds or numbers of runs differ."
    if board.groups[0].setup.configuration is None:
        yield "Stored by the published runner, a different implementation, which records no configuration."
    if board.conditions:
        mixed = any(group.variant != board.conditions and not group.retry for group in board.groups)
        which = "The ranked ones" if mixed else "These"
        variant = ", ".join(board.conditions)
        yield f"{which} are variant results ({variant}), not comparable with standard ones."
    if any(group.deleted or group.replayed for group in board.groups):
        yield f"{INCOMPLETE} Stored episodes were deleted. Playing them again won't restore the rank."
    if any(group.gaps and not (group.deleted or group.replayed) for group in board.groups):
        yield (
            f"{INCOMPLETE} Incomplete: run the same command again to finish. With errors, the pass "
            "rate is given as bounds, from all of them failing to all of them passing."
        )
    for group in board.groups:
        if len(models := sorted({each.model for each in group.tally.outcomes if each.model})) > 1:
            yield f"{group.name}: the provider reported more than one model ({', '.join(models)})."
        inexact = sum(not each.clock_exact for each in group.tally.outcomes)
        if inexact and group.setup.configuration and group.setup.configuration.clock is ClockKind.VIRTUAL:
            yield f"{group.name}: the machine's speed may have changed {counted(inexact, 'episode')}."


def group_row(board: Leaderboard, group: Group) -> Row:
    setup, tally, lead = group.setup, group.tally, board.leads.get(group)
    scores = score_row(tally) | {"strict_pass_rate": tally.strict_rate} | _chance_row(tally, tally.depth or 1)
    if board.experimental:
        scores = {name: scores[name] if name in ("episodes", "scored", "errors") else None for name in scores}
    return {
        "group": group.name,
        "agent": setup.agent,
        "pack": setup.pack,
        "pack_version": setup.pack_version,
        "track": setup.track,
        "configuration_key": setup.key,
        "variant": ", ".join(group.variant) or None,
        "complete": not group.gaps,
        "rank": board.rank(group),
        "not_ranked": "; ".join(board.objections(group)) or None,
        "task_count": len(tally.tasks),
        "unplayed": group.unplayed,
        "replayed": group.replayed,
        **scores,
        **_usage_row(tally),
        "discarded_tokens": group.discarded_tokens,
        "discarded_cost": group.discarded_cost,
        "surface": group.surface,
        "submitter": setup.submitter,
        "date": _date(group),
        "run_seeds": " ".join(map(str, group.run_seeds)),
        "same_instances": board.same_instances,
        "next": lead and lead.over.name,
        "ahead_of_next": lead and lead.clear,
        "ahead_p_value": lead and lead.p_value,
    }


def score_row(tally: Tally) -> dict[str, float | None]:
    return count_row(tally) | interval_row("ci95", tally.interval) | interval_row("bounds", tally.bounds)


def count_row(tally: Tally) -> dict[str, float | None]:
    names = ("episodes", "scored", "errors", "passed", "partial", "failed", "mean_reward", "pass_rate")
    return {name: getattr(tally, name) for name in names}


def _chance_row(tally: Tally, k: int) -> dict[str, float | None]:
    return {"k": k, "pass_hat_k": tally.pass_hat(k), "pass_at_k": tally.pass_at(k)}


def _usage_row(tally: Tally) -> Row:
    totals = {"input_tokens": tally.input_tokens, "output_tokens": tally.output_tokens, "cost": tally.cost}
    complete = all(total.complete for total in totals.values())
    return {name: total.value for name, total in totals.items()} | {"usage_complete": complete}


def score_cells(tally: Tally) -> list[str]:
    counts = (tally.episodes, tally.errors, tally.passed, tally.partial, tally.failed)
    return [*map(str, counts), decimal(tally.mean_reward), rate(tally), span(tally.interval)]


def reliability(board: Leaderboard) -> Iterator[Table]:
    scores = [] if board.experimental else ["Strict", *(f"pass{sign}{k}" for k in board.ks for sign in "^@")]
    title = "Cost" if board.experimental else "Reliability and cost"
    table = Table(title, ["Agent", *scores, "Tokens in", "Tokens out", "Cost"])
    for group in board.groups:
        tally, row = group.tally, [group.title]
        if scores:
            row.append(percent(tally.strict_rate))
            row += [percent(chance(k)) for k in board.ks for chance in (tally.pass_hat, tally.pass_at)]
            table.data += [{"group": group.name, **_chance_row(tally, k)} for k in range(1, tally.depth + 1)]
        table.add([*row, amount(tally.input_tokens), amount(tally.output_tokens), dollars(tally.cost)])
    if scores:
        chances = " pass^k: k runs of a task all pass. pass@k: at least one does." if board.ks else ""
        table.notes.append(_STRICT + chances)
    if any(cell.startswith("≥") for row in table.cells for cell in row[1:]):
        table.notes.append("≥ leaves out episodes whose usage or price is unknown.")
    table.notes += [_discarded(each) for each in board.groups if each.discarded_tokens or each.discarded_cost]
    yield table


def _discarded(group: Group) -> str:
    spent = [counted(group.discarded_tokens, "token")] if group.discarded_tokens else []
    spent += [dollars(Total(group.discarded_cost, complete=True))] if group.discarded_cost else []
    return f"{group.name}: errored or interrupted episodes used another {' and '.join(spent)}."


def metrics(board: Leaderboard) -> Iterator[Table]:
    header = ["Agent", "Task", "Episodes", "Errors", "Metric", "Mean", "Reported by"]
    note = "Experimental tasks have no pass rate. Each mean is over the episodes that report the metric."
    table = Table("Metrics", header, notes=[note])
    for group in board.groups if board.experimental else ():
        for task, tally in group.tally.tasks.items():
            cells = [group.title, task, str(tally.episodes), str(tally.errors)]
            if not tally.metrics:
                table.add([*cells, ABSENT, ABSENT, "0"])
            for name, values in tally.metrics.items():
                mean, n = fmean(values), len(values)
                row: Row = {"group": group.name, "task": task, "metric": name, "mean": mean, "reported_by": n}
                table.add([*cells, name, decimal(mean), str(n)], row)
    yield table
