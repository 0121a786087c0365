"""`contractbench run`."""

from collections import defaultdict

from contractbench.cli.console import complain, notice
from contractbench.cli.constants import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_USAGE
from contractbench.cli.display.feasibility import require_feasible
from contractbench.cli.display.report_sections import print_findings
from contractbench.cli.display.run_progress import watching
from contractbench.cli.display.run_tables import print_dials, print_outcome, print_plan
from contractbench.cli.flags import RunFlags, Switch
from contractbench.diagnosis.wording import counted
from contractbench.runs.feedback_experiment import execute_with_retries, retry_plans
from contractbench.runs.scheduler import Progress, Stop, execute, survey


def run(
    *,
    flags: RunFlags | None = None,
    retry_with_feedback: Switch = False,
    allow_infeasible: Switch = False,
    dry_run: Switch = False,
    quiet: Switch = False,
    list_models: Switch = False,
    standalone: Switch = False,
) -> int:
    """Run agents on tasks and store the results. The same command again plays only what is missing.

    Parameters
    ----------
    retry_with_feedback
        Play each failed episode twice more on one fresh seed, told its label and told nothing, and compare.
    allow_infeasible
        Skip the check that the reference solution can pass under these dials, costs and time-out.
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
        from contractbench.cli.commands.models import models

        return models()
    flags = flags or RunFlags()
    earlier = flags.earlier([flags.outdir])
    tasks = flags.episode.playable(flags.selection.select(earlier))
    plans = flags.plans(tasks, earlier)
    print_dials(tasks, flags.episode.dials, plans[0].configuration.dials)
    if not allow_infeasible:
        require_feasible(plans)
    with flags.schedule.open(plans) as schedule:
        if dry_run:
            arms = survey(retry_plans(plans)) if retry_with_feedback and not flags.afresh else []
            print_plan([*survey(plans, flags.afresh), *(arm for arm in arms if arm.plan.size)], schedule)
            if retry_with_feedback:
                notice("Each further episode that fails adds two more.")
            return 0
        flags.start_afresh()
        with watching(quiet) as watch:
            progress = (execute_with_retries if retry_with_feedback else execute)(plans, schedule, watch)
    print_outcome(progress, brief=quiet)
    if retry_with_feedback and progress.stop is not Stop.INTERRUPTED:
        if all(tally.passed == tally.plan.size for tally in progress.tallies[: len(plans)]):
            notice("No episode failed, so there was nothing to try again.")
        else:
            print_findings(flags.outdir, progress, ["feedback"])
    return conclude(progress, flags.afresh)


def conclude(progress: Progress, afresh: bool) -> int:
    """Say which results are not new and why any are missing, and give the exit code."""
    _print_stale(progress)
    if (code := _explain_gaps(progress)) and afresh:
        notice("To go on with this run, leave out --afresh, which would start it once more.")
    return code


def _print_stale(progress: Progress) -> None:
    """A user's own agent keeps its name when its code changes, so a gate could pass on its old results."""
    by_agent = defaultdict(list)
    for tally in progress.tallies:
        by_agent[tally.plan.agent].append(tally)
    for agent, tallies in by_agent.items():
        kept, size = sum(each.kept for each in tallies), sum(each.plan.size for each in tallies)
        own = tallies[0].plan.configuration.conduct.external
        advice = "If the agent has changed since, add --afresh: it plays again, and keeps the old results."
        if kept == size and not tallies[0].plan.free:
            notice(
                f"Nothing was played for {agent}: an earlier run stored {counted(size, 'episode')}, and "
                f"these scores are that run's. {advice}"
            )
        elif own and (earlier := kept + sum(each.unasked for each in tallies)):
            notice(
                f"The results of {agent} include {counted(earlier, 'episode')} from an earlier run. {advice}"
            )


def _explain_gaps(progress: Progress) -> int:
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
