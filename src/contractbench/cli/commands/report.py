"""`contractbench report`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from contractbench.cli.console import complain, notice, stdout
from contractbench.cli.constants import DEFAULT_OUTDIR, EXIT_FAILED
from contractbench.cli.output import choose_format
from contractbench.errors import UsageError
from contractbench.files import replace_files

if TYPE_CHECKING:
    from contractbench.analysis.report import Report

Format = Literal["table", "markdown", "csv", "json", "latex", "html"]
_SUFFIXES: dict[str, Format] = {
    "": "table",
    ".txt": "table",
    ".md": "markdown",
    ".csv": "csv",
    ".json": "json",
    ".tex": "latex",
    ".html": "html",
}


def report(
    results_dir: Path = DEFAULT_OUTDIR,
    *,
    format: Format | None = None,
    output: Path | None = None,
    sections: Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)] = (),
    k: Annotated[tuple[int, ...], Parameter(consume_multiple=True, show_default=False)] = (),
    figures: Path | None = None,
    baselines: Annotated[bool, Parameter(show_default=False)] = False,
    min_pass_rate: float | None = None,
) -> int:
    """Summarise stored results as a table, a file or a web page.

    Parameters
    ----------
    results_dir
        A results folder, which is searched at every depth, or a bundle.
    format
        By default a table, or what the suffix of --output suggests.
    output
        The file to write, in place of standard output.
    sections
        The tables to give, or `all`: leaderboard, metrics, dials, breaking_points, contrasts, feedback,
        reliability, matrix, slices, labels, causes, blame, flips, tasks, carriage, error_causes.
    k
        The values of k for pass^k and pass@k. By default, the number of runs.
    figures
        A folder in which to write the figures, each as PDF, SVG and PNG.
    baselines
        Add the figures that the benchmark's authors published for their implementation.
    min_pass_rate
        Exit with 1 unless every agent reaches this rate, from 0 to 1. An error counts as no pass.
    """
    from contractbench.analysis.loading import Results, load_groups
    from contractbench.analysis.report import Report, choose_sections

    format = choose_format(format, output, _SUFFIXES, " For pictures, give --figures FOLDER.")
    if min_pass_rate is not None and not 0 <= min_pass_rate <= 1:
        raise UsageError(f"--min-pass-rate goes from 0 to 1, so 0.8 means 80%; got {min_pass_rate:g}.")
    if any(each < 1 for each in k):
        raise UsageError("--k must be at least 1.")

    alone = baselines and results_dir == DEFAULT_OUTDIR and not results_dir.exists()
    with nullcontext(Results(())) if alone else load_groups(results_dir) as results:
        made = Report(results, choose_sections(sections, format, results), k, baselines)
        shortfalls = [] if min_pass_rate is None else made.shortfalls(min_pass_rate)
        _deliver(made, format, output)
    if format == "table" and not sections and made.omitted:
        notice(f"Left out for length: {', '.join(made.omitted)}. Add `--sections all` to see them.")
    if figures:
        from contractbench.analysis.figures import write_figures

        with _writing(figures):
            notice(f"Wrote {len(write_figures(made.boards, figures))} files of figures to {figures}.")
    for complaint in (*results.problems, *shortfalls):
        complain(complaint)
    return EXIT_FAILED if results.problems or shortfalls else 0


def _deliver(made: "Report", format: Format, output: Path | None) -> None:
    from contractbench.analysis.formats.aligned import terminal

    if output:
        content = _render(made, format).encode()
        with _writing(output):
            replace_files({output: content})
        notice(f"Wrote {output}.")
    elif format == "table" and stdout.is_terminal:
        stdout.print(terminal(made.chapters()), soft_wrap=True)
    else:
        sys.stdout.write(_render(made, format))


def _render(made: "Report", format: Format) -> str:
    from contractbench.analysis.formats import aligned, data, latex

    match format:
        case "table":
            return aligned.terminal(made.chapters()).plain + "\n"
        case "markdown":
            return aligned.markdown(made.chapters())
        case "latex":
            return latex.latex(made.chapters())
        case "csv":
            return data.report_csv(made)
        case "json":
            return data.report_json(made)
        case "html":
            from contractbench.analysis.html.page import report_html

            return report_html(made)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Can't write {path}: {error.strerror}. Choose another place.") from error
