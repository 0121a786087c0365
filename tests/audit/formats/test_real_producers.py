"""Traces that the real programs write during the test. Each has a clean run, and one with a miscopy."""

import subprocess
import sys
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from contractbench.audit.auditing import run_audit
from survey.frameworks import FRAMEWORKS
from survey.isolation import run_in_isolation
from tests.support import harbor, trace_producers
from tests.support.trace_samples import MISCOPIED, TOKEN

ROOT = Path(__file__).parents[3]
OPENTELEMETRY = ("opentelemetry-sdk==1.46.2", "opentelemetry-exporter-otlp-proto-common==1.46.2")


def check(folder, form, count, blame="model"):
    clean, miscopied = (run_audit([folder / name]).files for name in trace_producers.USES)
    assert [(file.format, file.problem, file.conversations) for file in clean + miscopied] == [
        (form, None, 1)
    ] * (2 * count)
    for file in clean + miscopied:
        assert file.uses == 1 and not [note for note in file.unchecked if note.startswith("Left out")]
    assert [file.breaches for file in clean] == [[]] * count
    for file in miscopied:
        assert [(each.expected, each.received, each.blame) for each in file.breaches] == [
            (TOKEN, MISCOPIED, blame)
        ]


def produce_in_isolation(producer, folder, programs):
    python = ["env", f"PYTHONPATH={ROOT}:{ROOT / 'src'}:{programs}", sys.executable]
    command = [*python, "-m", trace_producers.__name__, producer, str(folder)]
    ran = run_in_isolation(command, [programs], writable=[folder])
    assert ran.returncode == 0, ran.stdout + ran.stderr


def surveyed(key):
    framework = next(each for each in FRAMEWORKS if each.key == key)
    return framework.install(user_cache_path("contractbench") / "survey")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("producer", "form", "files"),
    [
        ("chat_completions", "messages", 2),
        ("responses", "messages", 2),
        ("anthropic_messages", "messages", 2),
        ("pydantic_ai_messages", "messages", 1),
        ("inspect_logs", "Inspect", 3),
    ],
)
def test_what_a_library_writes(tmp_path, monkeypatch, producer, form, files):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    trace_producers.produce(getattr(trace_producers, producer), tmp_path)
    check(tmp_path, form, files)


@pytest.mark.heavy
@pytest.mark.needs("chromium")
def test_a_browsers_har(tmp_path):
    trace_producers.playwright(tmp_path)
    check(tmp_path, "HAR", 1, blame="unknown")


@pytest.mark.slow
@pytest.mark.needs("bwrap")
def test_the_opentelemetry_sdks_spans(tmp_path):
    packages = harbor.CACHE / "+".join(OPENTELEMETRY).replace("==", "-") / "packages"
    if not packages.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-qt", packages, *OPENTELEMETRY], check=True)
    produce_in_isolation("opentelemetry", tmp_path, packages)
    check(tmp_path, "OpenTelemetry", 2)

    (bare := tmp_path / "bare").mkdir()
    produce_in_isolation("opentelemetry_without_content", bare, packages)
    assert ["content capture" in " ".join(file.unchecked) for file in run_audit([bare]).files] == [True] * 4


@pytest.mark.slow
@pytest.mark.needs("bwrap", "npm")
def test_codexs_rollout_and_events(tmp_path):
    produce_in_isolation("codex", tmp_path, surveyed("codex"))
    for events in tmp_path.glob("*/events.jsonl"):
        (file,) = run_audit([events]).files
        assert not file.breaches and "Give the rollout" in file.unchecked[0]
        events.unlink()
    check(tmp_path, "Codex CLI", 1)


@pytest.mark.slow
@pytest.mark.needs("bwrap")
def test_mini_swe_agents_trajectory_and_harbors_atif_of_it(tmp_path):
    produce_in_isolation("mini_swe_agent", tmp_path, surveyed("mini-swe-agent"))
    check(tmp_path, "messages", 1)

    convert = (
        "import sys, pathlib\n"
        "from harbor.agents.installed.mini_swe_agent import convert_and_save_trajectory\n"
        "for file in map(pathlib.Path, sys.argv[1:]): convert_and_save_trajectory(file, file, 'any')"
    )
    quiet = ["env", "-u", "PYTHONPATH", "HARBOR_TELEMETRY=0", "LITELLM_LOCAL_MODEL_COST_MAP=True"]
    command = [*quiet, "python", "-c", convert, *map(str, tmp_path.glob("*/*.json"))]
    ran = run_in_isolation(command, [harbor.install() / "bin"], writable=[tmp_path])
    assert ran.returncode == 0, ran.stderr
    check(tmp_path, "ATIF", 1)
