"""The package as a user installs it, outside the checkout."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = [pytest.mark.heavy, pytest.mark.needs("bwrap", "cc", "git")]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.needs("make")
def test_the_demo_ends_on_one_screen_that_names_the_report(tmp_path):
    demo = ["make", "-s", "-o", f"{sys.prefix}/.base", "demo", f"VENV={sys.prefix}", f"DEMO={tmp_path}"]
    *screen, last = run(*demo, cwd=ROOT).splitlines()[-23:]
    assert "core 1.1.0: 33 tasks" in screen
    assert (max(map(len, screen)) <= 80, " ".join(screen).count("Remedy:")) == (True, 3)
    assert Path(last.partition("Open ")[2]).read_text().lower().startswith("<!doctype html>")


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda _: f"git+file://{ROOT}"], ids=["wheel", "git"])
def test_it_runs_the_suite_and_reports_with_no_extra(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Or each command compiles it all again.
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run(
        "venv/bin/pip",
        "install",
        "--no-compile",
        "-c",
        ROOT / "constraints.txt",
        source(tmp_path),
        cwd=tmp_path,
    )
    command = tmp_path / "venv/bin/contractbench"

    run(command, "run", "--agent", "oracle", "--agent", "null", cwd=tmp_path)
    groups = json.loads(run(command, "report", "--format", "json", cwd=tmp_path))["groups"]
    assert {group["agent"]: group["passed"] for group in groups} == {"builtin/oracle": 33, "builtin/null": 0}
    run(command, "bundle", "--output", "bundles/mine.zip", cwd=tmp_path)
    assert run(command, "verify", "bundles", cwd=tmp_path) == "Verified: 66.\n"
    run(command, "report", "bundles", "--baselines", "--output", "report.html", cwd=tmp_path)
    run(command, "new", "mine", cwd=tmp_path)
    run(command, "check", "--pack", "mine", cwd=tmp_path)

    for extra, arguments in {
        "mcp": ["--pack", "mcp"],
        "browser": ["--pack", "browser"],
        "ray": ["--executor", "ray"],
    }.items():
        lacking = [command, "run", "--agent", "oracle", "--outdir", extra, *arguments]
        done = subprocess.run(lacking, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, f"[{extra}]" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
        if extra == "mcp":
            advice = shlex.split(done.stderr.partition("Run: pip ")[2])
            run("venv/bin/pip", *advice, "--no-compile", "-c", ROOT / "constraints.txt", cwd=tmp_path)
            run(*lacking, cwd=tmp_path)
