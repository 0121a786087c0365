"""The fragment and the macros, in a paper."""

import re
import subprocess

import pytest

from tests.support.results import CUT, HOSTILE, command, store, store_runs

pytestmark = pytest.mark.needs("pdflatex")


def compile_paper(folder, preamble, body, options=""):
    """The exit code and the log."""
    paper = rf"\documentclass[{options}]{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(paper)
    compiler = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-no-shell-escape", "paper.tex"]
    code = subprocess.run(compiler, cwd=folder, capture_output=True).returncode
    return code, (folder / "paper.log").read_text(errors="replace")


@pytest.fixture
def results(tmp_path):
    root = tmp_path / "results"
    store_runs(root, "lab/model-5.2", {"a": [1, 1], "b": [1, 0]}, violations=[CUT])
    store_runs(root, "lab/model-5.2", {"a": [1, None]}, settings={"dials": {"ttl_scale": 0.5}})
    for name in (HOSTILE, f"#{HOSTILE[1:]}"):
        store_runs(root / name[0], name, {"a": [0, 0], HOSTILE: [0, 0]}, settings={"timeout": 5})
    return root


def write(capsys, results, format, *more):
    output = results.parent / "made.tex"
    assert command(capsys, "report", results, "--format", format, "--output", output, *more)[0] == 0
    return output.read_text()


@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_a_fragment_fits_a_paper(results, tmp_path, capsys, options):
    fragment = write(capsys, results, "latex-fragment", "--baselines")
    labels = re.findall(r"\\label\{(.*?)\}", fragment)
    assert labels[0] == "tab:core-1.0.0-leaderboard"
    assert len(set(labels)) == len(labels) == 4
    code, log = compile_paper(tmp_path, r"\usepackage{booktabs,graphicx}", r"Text.\input{made}", options)
    assert code == 0, log[-2000:]
    assert not re.search("Overfull|Float too large|Missing character", log)


def test_a_fragment_of_many_long_tables_needs_only_booktabs(results, tmp_path, capsys):
    for agent in range(30):
        store_runs(results, f"m{agent}", {f"task-{n}": [n % 2] for n in range(45 if agent < 2 else 1)})
    write(capsys, results, "latex-fragment", "--sections", "all")
    code, log = compile_paper(tmp_path, r"\usepackage{booktabs}", r"\input{made}")
    assert code == 0, log[-2000:]
    assert "Float too large" not in log


def test_macros_give_the_figures_by_the_names_in_the_report(results, tmp_path, capsys):
    keys = re.findall(
        r"^\\contractbenchset(\{.*?\}\{.*?\})\{", write(capsys, results, "latex-macros"), re.MULTILINE
    )
    assert len(set(keys)) == len(keys)
    asked = ["pass-rate", "strict-rate", "rank", "task/b", "pass-hat-2"]
    body = "".join(rf"\typeout{{is \contractbench{{lab/model-5.2}}{{{each}}}}}" for each in asked)
    body += r"\section{\contractbench{lab/model-5.2 (ttl_scale=0.5)}{pass-rate}}"
    code, log = compile_paper(
        tmp_path, r"\input{made}", body + " ".join(rf"\contractbench{key}" for key in keys)
    )
    assert code == 0, log[-2000:]
    assert re.findall("^is (.*)", log, re.MULTILINE) == [r"75.0\%", r"0.0\%", "1", "1/2", r"50.0\%"]
    assert r"{pass-rate}{50\% to 100\%$\dagger$}" in (tmp_path / "made.tex").read_text()


def test_a_figure_that_is_not_there_stops_the_compilation(results, tmp_path, capsys):
    store(results, "lab/model-5.2", "a", 0, 1, settings={"pack": "field"})
    write(capsys, results, "latex-macros")
    assert (
        compile_paper(tmp_path, r"\input{made}", r"\contractbench{field@1.0.0/lab/model-5.2}{rank}")[0] == 0
    )
    code, log = compile_paper(tmp_path, r"\input{made}", r"\contractbench{lab/model-5.2}{rank}")
    assert (code, "No figure rank for lab/model-5.2" in log) == (1, True)


def test_a_wide_leaderboard_fits_the_page_and_each_part_names_the_agents(tmp_path, capsys):
    for seed, name in enumerate(["a-model-with-quite-a-long-name-of-its-own", "b"]):
        store_runs(tmp_path / "results", f"lab/{name}", {"a": [1, None][: seed + 1]}, run_seed=2**52 + seed)
    document = write(capsys, tmp_path / "results", "latex", "--sections", "leaderboard")
    assert document.count(r"\# & Agent") == document.count(r"\begin{longtable}") == 2
    subprocess.run(
        ["pdflatex", "-interaction=batchmode", "made.tex"], cwd=tmp_path, capture_output=True, check=True
    )
    assert "Overfull" not in (tmp_path / "made.log").read_text()
