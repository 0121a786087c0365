"""`contractbench sweep`."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from contractbench.cli.commands.run import conclude
from contractbench.cli.console import notice, safe, stdout
from contractbench.cli.display.feasibility import feasible_part
from contractbench.cli.display.halts import print_halts
from contractbench.cli.display.report_sections import print_findings
from contractbench.cli.display.run_progress import watching
from contractbench.cli.display.run_tables import print_dials, print_outcome, print_plan
from contractbench.cli.flags import WHAT, RunFlags, Switch, assignments
from contractbench.episode.spec import changed_dials
from contractbench.errors import UsageError
from contractbench.runs.climbing import climb
from contractbench.runs.scheduler import Stop, execute, survey
from contractbench.runs.sweep import Grid, point_folders, repeating_a_run


def sweep(
    *,
    dial: Annotated[Sequence[str], Parameter(group=WHAT, consume_multiple=1, show_default=False)] = (),
    flags: RunFlags | None = None,
    stop_early: Switch = False,
    fixed_lifetimes: Switch = False,
    allow_infeasible: Switch = False,
    dry_run: Switch = False,
    quiet: Switch = False,
) -> int:
    """Run a grid of dial values on the same seeds, and find where an agent breaks. The same command resumes.

    Parameters
    ----------
    dial
        NAME=VALUE,VALUE,... or NAME=FIRST..LAST. Several make a grid. Tasks that lack one are left out.
    stop_early
        In a sweep of a level, play the lowest first, and skip the rest for an agent that has plainly failed.
    fixed_lifetimes
        In a sweep of a length, don't stretch lifetimes and the time limit to match the typing time.
    allow_infeasible
        Skip the check that the reference solution can pass each point, and play them all.
    dry_run
        Print the plan and check the keys, the sandbox and the grid. Nothing is paid for or written.
    quiet
        Print only the totals and the breaking points or paired differences.
    """
    flags = flags or RunFlags()
    asked, fixed = _read_dials(dial), flags.episode.dials
    for name in asked.keys() & fixed.keys():
        raise UsageError(f"{name} is given to both --dial and --set. Leave one out.")
    earlier = flags.earlier(point_folders(flags.outdir))
    selected = flags.episode.playable(flags.selection.select(earlier))
    grid = Grid.of(asked, selected)
    climbed = _dial_to_climb(grid) if stop_early else None
    stretch = grid.lengthens and not fixed_lifetimes
    plans = grid.plans(flags.plans(grid.tasks, earlier), fixed, stretch=stretch)
    survey(plans, flags.afresh)  # A folder that can't be used is refused before the slow check of the grid.

    if lacking := len(selected) - len(grid.tasks):
        swept = ", ".join(task.name for task in grid.tasks)
        notice(f"Sweeping {swept}. Tasks left out for lack of {' or '.join(grid.dials)}: {lacking}.")
    print_dials(grid.tasks, fixed, changed_dials(grid.tasks, fixed))
    for plan in repeating_a_run(plans):
        notice(
            f"{plan.title} has the configuration of the run in {flags.outdir}, so a report of that folder "
            "pools the two. Give the sweep its own --outdir to keep them apart."
        )
    if stretch:
        notice("Lifetimes and time limits are stretched to match the typing time; see --fixed-lifetimes.")
    if not allow_infeasible:
        plans = feasible_part(plans)

    with flags.schedule.open(plans) as schedule:
        if dry_run:
            print_plan(survey(plans, flags.afresh), schedule)
            if climbed:
                notice("That is the most: --stop-early skips the levels above an agent's plain failure.")
            return 0
        flags.start_afresh()
        with watching(quiet) as watch:
            if climbed:
                progress, halts = climb(plans, climbed, schedule, watch)
            else:
                progress, halts = execute(plans, schedule, watch), []
    print_outcome(progress, brief=True)
    if progress.stop is not Stop.INTERRUPTED:
        # Levels that an earlier command played above a halt count here, as they do in a report.
        stored = [*progress.tallies, *(tally for halt in halts for tally in halt.above)]
        sections = [*([] if quiet else ["dials"]), "breaking_points", "contrasts"]
        print_findings(flags.outdir, replace(progress, tallies=stored), sections)
    print_halts(halts)
    if not quiet and any(tally.scored for tally in progress.tallies):
        command = f"contractbench report --results-dir {shlex.quote(str(flags.outdir))} --output report.html"
        stdout.print(safe(f"\nNext: {command}", "dim"), soft_wrap=True)
    return conclude(progress, flags.afresh)


def _dial_to_climb(grid: Grid) -> str:
    if grid.level_dial:
        return grid.level_dial
    task = grid.tasks[0]
    if task.level_dial:
        advice = f"Add --dial {task.level_dial}=FIRST..LAST"
    else:
        advice = f"{task.name} has none. Choose a pack whose pack.toml names a level_dial"
    raise UsageError(f"--stop-early needs a sweep of a level. {advice}, or leave the flag out.")


def _read_dials(arguments: Sequence[str]) -> dict[str, list[str]]:
    if not arguments:
        raise UsageError(
            "Say what to vary, as in --dial payload_bytes=256,1024,4096. "
            "`contractbench tasks NAME` lists a task's dials."
        )
    return {
        name: [value.strip() for value in values.split(",")]
        for name, values in assignments(arguments, "--dial").items()
    }
