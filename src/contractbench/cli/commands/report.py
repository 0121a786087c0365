"""`contractbench report`."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter
from rich.text import Text

from contractbench.cli.console import complain, notice
from contractbench.cli.constants import DEFAULT_OUTDIR, EXIT_FAILED
from contractbench.cli.output import choose_format, deliver
from contractbench.errors import UsageError

if TYPE_CHECKING:
    from contractbench.analysis.report import Report

Format = Literal[
    "table", "brief", "markdown", "csv", "json", "latex", "latex-fragment", "latex-macros", "html", "junit"
]
_SUFFIXES: dict[str, Format] = {
    "": "table",
    ".txt": "table",
    ".md": "markdown",
    ".csv": "csv",
    ".json": "json",
    ".tex": "latex",
    ".html": "html",
    ".xml": "junit",
}


def report(
    results_dir: Annotated[Sequence[Path], Parameter(consume_multiple=1, show_default=False)] = (
        DEFAULT_OUTDIR,
    ),
    *,
    format: Format | None = None,
    output: Path | None = None,
    sections: Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)] = (),
    k: Annotated[tuple[int, ...], Parameter(consume_multiple=True, show_default=False)] = (),
    rank: str | None = None,
    figures: Path | None = None,
    baselines: Annotated[bool, Parameter(show_default=False)] = False,
    min_pass_rate: float | None = None,
    min_strict_rate: float | None = None,
) -> int:
    """Summarise stored results as a table, a file or a web page.

    Parameters
    ----------
    results_dir
        Any number of bundles and folders, which are searched at every depth, for bundles too. By default,
        results/harbor.
    format
        By default a table, or what the suffix of --output suggests. `brief` fits one screen.
    output
        The file to write, in place of standard output.
    sections
        The tables to give, or `all`: leaderboard, metrics, dials, breaking_points, contrasts, feedback,
        reliability, matrix, slices, labels, causes, blame, flips, tasks, carriage, error_causes.
    k
        The values of k for pass^k and pass@k. By default, the number of runs.
    rank
        The variant whose agents are ranked, as their names give it, such as surface=http; or `standard`.
    figures
        A folder in which to write the figures, each as PDF, SVG and PNG.
    baselines
        Add the figures that the benchmark's authors published for their implementation.
    min_pass_rate
        Exit with 1 unless every agent reaches this rate, from 0 to 1. An error counts as no pass.
    min_strict_rate
        The same for the strict rate: passes with no violation on the way.
    """
    from contractbench.analysis.gates import Gate
    from contractbench.analysis.loading import Results, load_groups
    from contractbench.analysis.report import Report, choose_sections, require_sections

    format = choose_format(format, output, _SUFFIXES, " For pictures, give --figures FOLDER.")
    asked = ((min_pass_rate, False), (min_strict_rate, True))
    gates = [Gate(rate, strict) for rate, strict in asked if rate is not None]
    require_sections(sections)
    if any(each < 1 for each in k):
        raise UsageError("--k must be at least 1.")

    alone = baselines and [*results_dir] == [DEFAULT_OUTDIR] and not DEFAULT_OUTDIR.exists()
    with nullcontext(Results(())) if alone else load_groups(*results_dir) as results:
        made = Report(results, choose_sections(sections, format, results), k, baselines, rank)
        shortfalls = list(dict.fromkeys(each for gate in gates for each in gate.shortfalls(made)))
        _deliver(_render(made, format, min_strict_rate is not None, shortfalls), output)
    for note in results.notes:
        notice(note)
    if format == "table" and not sections and made.omitted:
        notice(f"Left out for length: {', '.join(made.omitted)}. Add `--sections all` to see them.")
    if figures:
        from contractbench.analysis.figures import write_figures

        try:
            written = write_figures(made.boards, figures)
        except OSError as error:
            raise UsageError(f"Can't write {figures}: {error.strerror}. Choose another place.") from error
        notice(f"Wrote {len(written)} files of figures to {figures}.")
    for complaint in (*results.problems, *shortfalls):
        complain(complaint)
    return EXIT_FAILED if results.problems or shortfalls else 0


def _deliver(rendered: Text | str, output: Path | None) -> None:
    if isinstance(rendered, str):
        deliver(output, lambda: rendered, None)
    else:
        deliver(output, lambda: rendered.plain + "\n", lambda: rendered)


def _render(made: "Report", format: Format, strict: bool, shortfalls: Sequence[str]) -> Text | str:
    from contractbench.analysis.formats import aligned, brief, data, latex, macros
    from contractbench.analysis.gates import report_junit

    renderers: dict[Format, Callable[[], Text | str]] = {
        "table": lambda: aligned.terminal(made.chapters()),
        "brief": lambda: brief.brief(made),
        "markdown": lambda: aligned.markdown(made.chapters()),
        "csv": lambda: data.report_csv(made),
        "json": lambda: data.report_json(made),
        "latex": lambda: latex.latex(made.chapters()),
        "latex-fragment": lambda: latex.latex_fragment(made.chapters()),
        "latex-macros": lambda: macros.report_macros(made),
        "junit": lambda: report_junit(made, strict, shortfalls),
    }
    if format in renderers:
        return renderers[format]()
    from contractbench.analysis.html.page import report_html  # It loads the plotting stack.

    return report_html(made)
