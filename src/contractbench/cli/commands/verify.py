"""`contractbench verify`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from contractbench.cli.console import complain, notice, safe, stdout
from contractbench.cli.constants import DEFAULT_OUTDIR, EXIT_FAILED, EXIT_USAGE
from contractbench.results.verify import Verification, verify_results


def verify(
    results: Annotated[
        Sequence[Path], Parameter(alias="--results-dir", consume_multiple=1, show_default=False)
    ] = (DEFAULT_OUTDIR,),
    *,
    pack: Annotated[Sequence[str], Parameter(show_default=False)] = (),
) -> int:
    """Score stored episodes again from their seeds, logs and outputs. None of their commands is run.

    This proves that the scores follow from the logs. It can't prove which model made them.

    Parameters
    ----------
    results
        Any number of results folders, episodes' folders, bundles and folders of bundles. By default,
        results/harbor.
    pack
        The folder of a pack that is not installed. May be given several times.
    """
    verification = verify_results(results, pack)
    code = print_unverified(verification)
    counts = {
        "Verified": verification.verified,
        "Disagree or can't be read": len(verification.mismatches),
        "Not checked": verification.refusals.total(),
        "Errors, which have no score": verification.errors,
        "Copies, counted once": verification.copies,
    }
    summary = " ".join(f"{name}: {count}." for name, count in counts.items() if count or name == "Verified")
    stdout.print(safe(summary, "bold green" if verification.sound else "bold red"))
    if verification.chosen_seeds:
        notice(f"Episodes whose seed was chosen, not derived from a run's: {verification.chosen_seeds}.")
    if verification.other_diagnosis:
        notice(
            f"Episodes from another version of the diagnosis: {verification.other_diagnosis}. "
            "Their rewards and labels were checked, and their causes were not."
        )
    for sentence in (*verification.unfinished, *verification.notes):
        notice(sentence)
    return code


def print_unverified(verification: Verification) -> int:
    """Name everything that did not verify, and give the exit code."""
    for mismatch in verification.mismatches:
        stdout.print(safe(mismatch.place, "bold"), soft_wrap=True)
        for problem in mismatch.problems:
            stdout.print(safe(f"  {problem}"), soft_wrap=True)
    for refusal in verification.refusals:
        complain(refusal)
    return EXIT_FAILED if verification.mismatches else EXIT_USAGE if verification.refusals else 0
