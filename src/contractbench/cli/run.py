"""`contractbench run`."""

from contractbench.cli import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_USAGE
from contractbench.cli.console import complain, notice
from contractbench.cli.flags import RunFlags, Switch
from contractbench.cli.run_progress import watching
from contractbench.cli.run_tables import print_dials, print_outcome, print_plan
from contractbench.runs.execute import Progress, Stop, execute, survey


def run(
    *,
    flags: RunFlags | None = None,
    dry_run: Switch = False,
    quiet: Switch = False,
    list_models: Switch = False,
    standalone: Switch = False,
) -> int:
    """Run agents on tasks and store the results. The same command again plays only what is missing.

    Parameters
    ----------
    dry_run
        Print the plan and check the keys, the sandbox and the folder. Nothing is paid for or written.
    quiet
        Print only the totals.
    list_models
        The same as `contractbench models`.
    standalone
        Has no effect. The published scripts take it.
    """
    if list_models:
        from contractbench.cli.models import models

        return models()
    flags = flags or RunFlags()
    tasks = flags.selection.select()
    plans = flags.plans(tasks)
    print_dials(tasks, flags.episode.conditions().dials, plans[0].configuration.dials)
    with flags.schedule.open(plans) as schedule:
        if dry_run:
            print_plan(survey(plans), schedule)
            return 0
        with watching(quiet) as watch:
            progress = execute(plans, schedule, watch)
    print_outcome(progress, brief=quiet)
    return conclude(progress)


def conclude(progress: Progress) -> int:
    """Say why episodes are missing, if any are, and give the exit code."""
    match progress.stop:
        case Stop.INTERRUPTED:
            notice("Interrupted. Finished episodes are kept, and the same command plays the rest.")
            return EXIT_INTERRUPTED
        case Stop.REFUSED:
            complain(progress.reason)
            return EXIT_USAGE
        case Stop.WORKERS_LOST:
            complain(f"{progress.reason} Finished episodes are kept, and the same command plays the rest.")
            return EXIT_FAILED
        case Stop.BUDGET:
            notice(f"Stopped early. {progress.reason}")
            return EXIT_FAILED
    if errors := sum(tally.errors for tally in progress.tallies):
        notice(f"Errors have no score. The same command tries again ({errors} to go).")
        return EXIT_FAILED
    return 0
