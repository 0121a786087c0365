"""`contractbench compare`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from contractbench.cli.console import complain, notice, stdout
from contractbench.cli.constants import DEFAULT_OUTDIR, EXIT_FAILED
from contractbench.errors import UsageError


def compare(
    a: str,
    b: str,
    /,
    *more: str,
    results_dir: Path = DEFAULT_OUTDIR,
    pack: str | None = None,
    format: Literal["table", "markdown", "json", "latex", "latex-fragment"] = "table",
    fail_on_regression: Annotated[bool, Parameter(show_default=False)] = False,
) -> int:
    """Compare agents in pairs, on the episodes that both played.

    Parameters
    ----------
    a
        The reference: a results folder, a bundle, or an agent in --results-dir.
    b
        The candidate, given in the same way.
    more
        Further candidates. Every pair is then compared, and the p-values are corrected for their number.
    results_dir
        The folder or bundle in which agents are looked up by name.
    pack
        The pack, or PACK@VERSION, to compare on, if the results hold several.
    format
        How to print the comparison.
    fail_on_regression
        Exit with 1 if a candidate is worse than A (p < 0.05), or errors or missing episodes could hide that.
    """
    from contractbench.analysis.comparison import compare_all, select_group
    from contractbench.analysis.formats.aligned import markdown, terminal
    from contractbench.analysis.formats.comparison import comparison_chapters, comparison_data
    from contractbench.analysis.formats.data import to_json
    from contractbench.analysis.formats.latex import latex, latex_fragment
    from contractbench.analysis.loading import Results, load_groups

    loaded: dict[Path, Results] = {}
    groups = []
    for source in (a, b, *more):
        is_path = os.path.exists(source)  # noqa: PTH110 (an agent's name may be too long for Path.exists)
        if not is_path and not results_dir.exists():
            raise UsageError(f"No folder or bundle is at {source}. If it is an agent, give --results-dir.")
        path = Path(source) if is_path else results_dir
        if path not in loaded:
            with load_groups(path) as loaded[path]:
                for problem in loaded[path].problems:
                    complain(problem)
                for sentence in (*loaded[path].removed, *loaded[path].disputes, *loaded[path].notes):
                    notice(sentence)
        groups.append(select_group(loaded[path].groups, source, None if is_path else source, pack))

    comparisons = compare_all(groups)
    if format == "table":
        stdout.print(terminal(comparison_chapters(comparisons)), soft_wrap=True)
    elif format == "json":
        sys.stdout.write(to_json(comparison_data(comparisons)))
    else:
        render = {"markdown": markdown, "latex": latex, "latex-fragment": latex_fragment}[format]
        sys.stdout.write(render(comparison_chapters(comparisons)))

    gated = comparisons[: len(groups) - 1] if fail_on_regression else []
    objections = dict.fromkeys(objection for each in gated for objection in each.objections())
    for objection in objections:
        complain(objection)
    return EXIT_FAILED if objections or any(results.problems for results in loaded.values()) else 0
