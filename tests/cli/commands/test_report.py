import csv
import io
import json
import subprocess
from typing import get_args

import pytest
from markdown_it import MarkdownIt

from contractbench.analysis.published import baselines
from contractbench.analysis.sections import SECTIONS
from contractbench.cli.commands.report import Format, report
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.diagnosis.transcript import Tokens
from tests.support.results import CUT, EXPIRED, HOSTILE, command, store, store_published, store_runs

PUBLISHED = [
    ("gpt-4o", 36, 33, 0, 3, 0.917, 0.917),
    ("gpt-4o", 48, 4, 5, 39, 0.083, 0.144),
    ("gpt-5", 48, 41, 2, 5, 0.854, 0.879),
    ("gpt-5.1", 48, 22, 3, 23, 0.458, 0.490),
    ("gpt-5.2", 15, 12, 1, 2, 0.8, 0.813),
]


@pytest.fixture
def results(tmp_path):
    root = tmp_path / "results"
    usage = {"tokens": Tokens(input=1000, output=50), "cost": 0.25}
    store(root, "p/shaky", "timed", 0, 1, violations=[EXPIRED], suite="validity", tier="medium", **usage)
    store(root, "p/shaky", "timed", 1, 0, violations=[EXPIRED] * 2, suite="validity", tier="medium", **usage)
    store(root, "p/shaky", "exact", 0, 0.5, violations=[EXPIRED, CUT], suite="integrity", **usage)
    store(root, "p/shaky", "exact", 1, 0, violations=[CUT], suite="integrity", **usage)
    store_runs(root, "p/steady", {"timed": [1, 1], "exact": [0, 0]})
    return root


@pytest.fixture
def hostile(results):
    store(results, HOSTILE, f"[{HOSTILE}", 0, 0, family=HOSTILE, settings={"dials": {"x": HOSTILE}})
    store(results, "*", "a", 0, None, error=HOSTILE, settings={"pack": HOSTILE})
    return results


def as_json(capsys, *arguments):
    return json.loads(command(capsys, "report", "--format", "json", *arguments)[1])


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_json_gives_every_figure_of_a_group(results, capsys):
    steady, shaky = as_json(capsys, "--results-dir", results)["groups"]
    expected = {"agent": "p/shaky", "pack": "core", "episodes": 4, "scored": 4, "errors": 0, "rank": 2}
    expected |= {"passed": 1, "partial": 1, "failed": 2, "mean_reward": 0.375, "pass_rate": 0.25}
    expected |= {"strict_pass_rate": 0, "input_tokens": 4000, "output_tokens": 200, "cost": 1}
    expected |= {"k": 2, "pass_hat_k": 0, "pass_at_k": 0.5}
    assert {name: shaky[name] for name in expected} == expected
    assert shaky["ci95"][0] < 0.25 < shaky["ci95"][1]
    assert shaky["reliability"][0] == {"k": 1, "pass_hat_k": 0.25, "pass_at_k": 0.25}
    assert [(row["task"], row["rewards"], row["main_failure"]) for row in shaky["tasks"]] == [
        ("exact", [0.5, 0], "TRUNCATED (cut)"),
        ("timed", [1, 0], "EXPIRED_BEFORE_USE (expired)"),
    ]
    assert [row["task"] for row in shaky["flips"]] == ["timed"]
    assert (steady["cost"], steady["input_tokens"], steady["flips"]) == (None, None, [])


def test_data_has_the_remedy_of_each_cause_that_it_names(results, capsys):
    assert as_json(capsys, results)["remedies"] == {each: REMEDIES[each] for each in ("cut", "expired")}
    assert as_json(capsys, results, "--sections", "leaderboard")["remedies"] == {}
    _, out, _ = command(capsys, "report", results, "--format", "csv", "--sections", "causes", "tasks")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert list(rows[0])[-1] == "remedy"
    assert {(row["cause"] or row["main_failure"], row["remedy"]) for row in rows} == {
        ("cut", REMEDIES["cut"]),
        ("expired", REMEDIES["expired"]),
        ("TRUNCATED (cut)", REMEDIES["cut"]),
        ("EXPIRED_BEFORE_USE (expired)", REMEDIES["expired"]),
        ("OTHER", ""),
        ("", ""),
    }


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
@pytest.mark.parametrize(("section", "times"), [("causes", 1), ("flips", 1), ("all", 1), ("labels", 0)])
def test_a_cause_that_is_shown_has_its_remedy_once(results, capsys, format, section, times):
    store_published(results, "p/theirs", "old", 0, 0, ["REVOKED_TOKEN"])
    _, out, _ = command(capsys, "report", results, "--format", format, "--sections", section)
    assert " ".join(out.split()).count(REMEDIES["expired"]) == times


def test_remedies_fit_a_narrow_terminal(tmp_path, capsys):
    store(
        tmp_path,
        "a/b",
        "task",
        0,
        0,
        violations=[CUT.model_copy(update={"cause": each}) for each in REMEDIES],
    )
    remedies = command(capsys, "report", tmp_path)[1].partition("\nRemedies\n")[2]
    assert max(map(len, remedies.splitlines())) <= 80
    assert all(f"{cause} {remedy}" in " ".join(remedies.split()) for cause, remedy in REMEDIES.items())


def test_a_name_that_stood_for_two_models_is_pointed_out(tmp_path, capsys):
    for run, model in enumerate(["m-june", "m-may"]):
        store(tmp_path, "p/m", "a", run, 1, model=model)
    assert (
        "p/m: the provider reported more than one model (m-june, m-may)"
        in command(capsys, "report", tmp_path)[1]
    )


def test_the_terminal_shows_every_table(results, capsys):
    code, out, _ = command(capsys, "report", "--results-dir", results, "--k", 2, 3)
    assert code == 0
    assert {
        "p/shaky 0.0% 0.0% 50.0% – – 4,000 200 $1.00",
        "exact 0/2 0/2 p/shaky",
        "timed 2/2 1/2 p/steady",
        "Agent medium hard",
        "p/shaky 50.0% 0.0%",
        "p/shaky TRUNCATED integrity 2 66.7% 2 33.3%",
        "p/shaky EXPIRED_BEFORE_USE expired 1 33.3% 4 66.7%",
        "p/shaky timed 1/2 1.00 0.00 EXPIRED_BEFORE_USE (expired)",
        "timed 1.00 1.00 2/2 [34.2, 100.0] 1.000",
    } <= set(words(out))


def test_one_pass_and_three_errors_is_no_perfect_score(tmp_path, capsys):
    store(tmp_path, "m", "a", 0, 1, cost=2)
    store_runs(tmp_path, "m", {"b": [None], "c": [None], "d": [None]})
    _, out, _ = command(capsys, "report", tmp_path)
    for phrase in ("1 of 4 scored", "25% to 100%", "incomplete", "The provider answered 503.", "≥ $2.00"):
        assert phrase in out
    [group] = as_json(capsys, tmp_path)["groups"]
    assert (group["complete"], group["rank"], group["bounds"], group["failed"]) == (False, None, [0.25, 1], 0)
    assert group["ci95"][0] < 0.25
    assert group["reliability"] == []


@pytest.mark.parametrize("format", get_args(Format))
def test_a_damaged_file_is_named_and_the_rest_reported(tmp_path, capsys, format):
    store(tmp_path, "p/survivor", "a", 0, None)
    file = store(tmp_path, "p/survivor", "b", 0, 1) / "reward.json"
    file.write_text("{")
    code, out, err = command(capsys, "report", tmp_path, "--format", format, "--sections", "all")
    assert code == 1
    assert "p/survivor" in out
    assert str(file) in err


def test_an_experimental_pack_has_metrics_and_no_pass_rate(tmp_path, capsys):
    pack = {"settings": {"pack": "experimental"}, "track": "experimental"}
    store(tmp_path, "m", "leak", 0, 1, metrics={"finished": 1, "no_leak": 1}, **pack)
    store(tmp_path, "m", "leak", 1, 0, metrics={"finished": 0}, **pack)
    _, out, _ = command(capsys, "report", tmp_path, "--sections", "all")
    assert {"m leak 2 0 finished 0.500 2", "m leak 2 0 no_leak 1.000 1"} <= set(words(out))
    assert "%" not in out
    [group] = as_json(capsys, tmp_path)["groups"]
    assert (group["pass_rate"], group["ci95"], group["rank"], len(group["metrics"])) == (None, None, None, 2)
    assert command(capsys, "report", tmp_path, "--min-pass-rate", 0)[0] == 2


def summary(name, row):
    counts = [row[each] for each in ("episodes", "passed", "partial", "failed")]
    return name, *counts, round(row["pass_rate"], 3), round(row["mean_reward"], 3)


def test_the_published_rewards_give_the_published_table(tmp_path, capsys):
    for (phase, model), outcomes in baselines().items():
        for each in outcomes:
            store_published(tmp_path / f"phase{phase}", model, each.task, each.run, each.reward)
    document = as_json(capsys, tmp_path, "--baselines")
    assert {summary(group["agent"], group) for group in document["groups"]} == set(PUBLISHED)
    assert [summary(row["model"], row) for row in document["baselines"]["rows"]] == PUBLISHED


def test_baselines_are_credited_and_need_no_results(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, _ = command(capsys, "report", "--baselines")
    assert code == 0
    assert "Wang et al." in out
    assert "different implementation" in out
    assert "print a mean reward of 0.886 for gpt-5, where their rows give 0.879" in out
    assert {"Claude Opus 4.6 77.8%", "Llama-3.3-70B-Instruct 7.1%"} <= set(words(out))
    headline = as_json(capsys, "--baselines")["published_leaderboard"]
    assert (len(headline["rows"]), headline["rows"][1]["pass_rate"]) == (20, 0.748)
    assert "Wang et al." in headline["note"]


def test_a_brief_report_explains_the_main_failure_and_keeps_the_warnings(results, capsys):
    store(results, "p/other", "timed", 0, None, run_seed=7)
    out = command(capsys, "report", results, "--format", "brief")[1]
    assert {"p/shaky 25.0% 0.0% TRUNCATED (cut)", "p/shaky on exact"} <= set(words(out))
    for phrase in (REMEDIES["cut"], "p/other has no rank: incomplete", "met different instances"):
        assert phrase in " ".join(out.split())


@pytest.mark.parametrize(
    ("rewards", "code"),
    [
        ({"a": [1, 1], "b": [1, 0]}, 0),
        ({"a": [1, 1], "b": [1, None]}, 0),
        ({"a": [1, 1], "b": [0.9, 0.9]}, 1),
        ({"a": [1, 1], "b": [None, None]}, 1),
        ({"a": [1] * 9, "b": [0]}, 1),
    ],
)
def test_the_gate_passes_only_a_rate_that_is_certain(tmp_path, capsys, rewards, code):
    store_runs(tmp_path, "m", rewards)
    returned, _, err = command(capsys, "report", tmp_path, "--min-pass-rate", 0.75)
    assert (returned, "50.0% is below 75.0%" in err) == (code, bool(code))


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--min-pass-rate", "80"], "0.8 means 80%"),
        (["--min-pass-rate", "nan"], "from 0 to 1"),
        (["--k", "0"], "at least 1"),
        (["--sections", "lables"], "'labels'"),
        (["--sections", "labels", "results"], "section 'results'"),
        (["--output", "paper.pdf"], "--figures"),
        (["--output", "."], "Can't write"),
    ],
)
def test_wrong_usage_says_what_to_do(results, capsys, arguments, advice):
    code, _, err = command(capsys, "report", results, *arguments)
    assert code == 2
    assert advice in err


def test_the_help_names_every_section():
    assert all(name in report.__doc__ for name in SECTIONS)


@pytest.mark.parametrize("format", ["table", "brief"])
def test_hostile_text_is_inert_in_a_terminal(hostile, capsys, format):
    _, out, _ = command(capsys, "report", hostile, "--sections", "all", "--format", format)
    assert "[bold]x[/]" in out
    assert r"\x1b[2J\u202e" in out
    assert all(line.isprintable() for line in out.split("\n"))


def test_csv_is_one_rectangle_without_formulas(hostile, capsys):
    _, out, _ = command(capsys, "report", hostile, "--format", "csv", "--sections", "all", "--baselines")
    header, *rows = csv.reader(io.StringIO(out))
    assert {len(row) for row in rows} == {len(header)}
    assert {"leaderboard", "tasks", "causes", "baselines"} <= {row[0] for row in rows}
    assert any(cell.startswith("'=cmd()") for row in rows for cell in row)
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row)


def test_markdown_renders_as_tables_of_text(hostile, capsys):
    _, out, _ = command(capsys, "report", hostile, "--format", "markdown")
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(out)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    assert any(child.content.startswith(HOSTILE.partition("\x1b")[0]) for child in inline)
    assert sum(token.type == "table_open" for token in tokens) == out.count("\n### ")


@pytest.mark.needs("pdflatex")
def test_latex_compiles_whatever_the_names(hostile, tmp_path, capsys):
    assert command(capsys, "report", hostile, "--baselines", "--output", tmp_path / "new" / "r.tex")[0] == 0
    compiler = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "r.tex"]
    done = subprocess.run(compiler, cwd=tmp_path / "new", capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Missing character" not in (tmp_path / "new" / "r.log").read_text(errors="replace")


@pytest.mark.needs("pdflatex")
@pytest.mark.parametrize(
    ("agents", "name"), [(24, "model"), (4, "a-model-with-quite-a-long-name-of-its-own")]
)
def test_latex_tables_fit_the_page(tmp_path, capsys, agents, name):
    for agent in range(agents):
        store_runs(tmp_path, f"lab/{name}-{agent}", {"signed-request-canonicalization": [agent % 2] * 10})
    command(capsys, "report", tmp_path, "--sections", "matrix", "--output", tmp_path / "r.tex")
    subprocess.run(
        ["pdflatex", "-interaction=batchmode", "r.tex"], cwd=tmp_path, capture_output=True, check=True
    )
    assert "Overfull" not in (tmp_path / "r.log").read_text()
    assert (tmp_path / "r.tex").read_text().count("/10") == agents


@pytest.mark.heavy
def test_figures_come_in_three_formats(results, tmp_path, capsys):
    store(results, HOSTILE, "$\\frac{$", 0, 0, cost=1)
    assert command(capsys, "report", results, "--figures", tmp_path / "figures")[0] == 0
    for name in ("ranking", "heatmap", "failures", "axes", "cost"):
        for suffix, magic in (("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")):
            assert (tmp_path / "figures" / f"core-1.0.0-{name}.{suffix}").read_bytes().startswith(magic)
        svg = (tmp_path / "figures" / f"core-1.0.0-{name}.svg").read_text()
        assert "p/shaky" in svg
        assert "<script" not in svg


def test_second_attempts_are_neither_incomplete_nor_gated(tmp_path, capsys):
    store_runs(tmp_path, "m", {"a": [1, 0, 0], "b": [1, 1, 0]})
    store_runs(tmp_path, "m", {"a": [0, 0], "b": [0]}, settings={"retry": "control"})
    code, out, _ = command(capsys, "report", tmp_path, "--min-pass-rate", 0.5)
    assert code == 0
    assert "m (retry=control)" in out
    assert "incomplete" not in out
