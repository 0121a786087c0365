"""Second attempts at failed episodes: one told the label, one told nothing, on the same fresh instance."""

from collections.abc import Sequence
from dataclasses import replace

from contractbench.contracts.seeds import retry_seed
from contractbench.runs.plan import Plan
from contractbench.runs.scheduler import Progress, Schedule, Watcher, execute, survey

ARMS = ("feedback", "control")


def retry_plans(plans: Sequence[Plan]) -> list[Plan]:
    """Both arms for each plan, covering the failures that are stored so far."""
    arms = []
    for plan in plans:
        failures = {
            (record.task_id, record.run_id): record.label
            for record in plan.store().records()
            if record.label and not record.success and plan.covers(record.task_id, record.run_id)
        }
        arms += [
            replace(
                plan,
                run_seed=retry_seed(plan.run_seed),
                configuration=plan.configuration.model_copy(update={"retry": arm}),
                outdir=plan.outdir / f"retry={arm}",
                part=f"retry={arm}",
                failures=failures,
            )
            for arm in ARMS
        ]
    return arms


def execute_with_retries(plans: Sequence[Plan], schedule: Schedule, watch: Watcher | None = None) -> Progress:
    """Play the first attempts, then the second ones. One cap on cost holds for both."""
    earlier = survey(retry_plans(plans))
    first = execute(plans, replace(schedule, other_plans=earlier), watch)
    if first.stop:
        return replace(first, tallies=[*first.tallies, *(tally for tally in earlier if tally.plan.size)])
    arms = [plan for plan in retry_plans(plans) if plan.size]
    second = execute(arms, replace(schedule, other_plans=first.tallies), watch)
    return replace(second, tallies=[*first.tallies, *second.tallies])
