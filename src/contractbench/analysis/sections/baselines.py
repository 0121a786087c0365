"""The figures that the benchmark's authors published, in tables of their own."""

from contractbench.analysis import published
from contractbench.analysis.sections.summary import SCORE_COLUMNS, score_cells, score_row
from contractbench.analysis.table import Row, Table, decimal, percent
from contractbench.analysis.tally import Tally

_CAVEAT = (
    "They come from a different implementation, on the wall clock, and are not comparable with results of "
    "this one."
)
_PRINTED_MEANS = {(2, "gpt-5"): 0.886}
"""By phase and model, where the authors print a mean reward that their rows don't give."""


def baselines() -> dict[str, Table]:
    return {"baselines": _rewards(), "published_leaderboard": _leaderboard()}


def _rewards() -> Table:
    credit = (
        f"Rewards reported by {published.SOURCE}. {_CAVEAT} Phase 1 is 12 tasks before hardening, phase 2 is "
        "16 hardened tasks, and phase 3 is 15 added tasks."
    )
    table = Table("Published baselines", ["Phase", "Model", *SCORE_COLUMNS], notes=[credit])
    for (phase, model), outcomes in published.baselines().items():
        tally = Tally(outcomes)
        row: Row = {"phase": phase, "model": model, **score_row(tally), "source": published.SOURCE}
        printed = _PRINTED_MEANS.get((phase, model))
        table.add([str(phase), model, *score_cells(tally)], {**row, "printed_mean_reward": printed})
        if printed:
            table.notes.append(
                f"The authors print a mean reward of {decimal(printed)} for {model}, where their rows give "
                f"{decimal(tally.mean_reward)}."
            )
    return table


def _leaderboard() -> Table:
    credit = f"Success rates reported by {published.SOURCE}, on 33 tasks with 3 runs of each. {_CAVEAT}"
    table = Table("Published leaderboard", ["Model", "Success rate"], notes=[credit])
    for model, rate in published.success_rates().items():
        table.add([model, percent(rate)], {"model": model, "pass_rate": rate, "source": published.SOURCE})
    return table
