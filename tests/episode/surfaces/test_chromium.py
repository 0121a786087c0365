"""Finding a browser. Each test hides this machine's, and puts the real Chromium in one place."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.running import records

pytestmark = [pytest.mark.heavy, pytest.mark.needs("chromium"), pytest.mark.usefixtures("workplace")]


def install(path, script=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    real = f'PATH="{os.environ["PATH"]}" exec {shutil.which("chromium")} "$@"'
    Path(path).write_text(f"#!/bin/sh\n{script or real}\n")
    Path(path).chmod(0o755)


@pytest.fixture(autouse=True)
def places(workplace):
    for folder in ("bin", "home", "opt", "playwright"):
        Path(folder).mkdir()
    os.environ.pop("CONTRACTBENCH_CHROMIUM", None)
    os.environ["PLAYWRIGHT_BROWSERS_PATH"] = str(workplace / "playwright")


def run():
    """With `bin` as the PATH and `home` as the home, and the vendors' folders replaced by those in `opt`."""
    machine = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--tmpfs", "/opt"]
    for each in Path("/opt").glob("*"):  # Python may be there.
        if each.name not in ("google", "microsoft"):
            machine += ["--bind", each, each]
    for each in Path("opt").iterdir():
        machine += ["--bind", each, f"/opt/{each.name}"]
    if Path("/snap/bin").exists():
        machine += ["--tmpfs", "/snap/bin"]
    command = "-m contractbench run --agent oracle --pack browser --tasks browser-stale-view --outdir out"
    environment = os.environ | {"PATH": str(Path("bin").resolve()), "HOME": str(Path("home").resolve())}
    done = subprocess.run(
        [*machine, sys.executable, *command.split()], env=environment, capture_output=True, text=True
    )
    return done.returncode, " ".join(done.stderr.split())


def assert_plays():
    code, printed = run()
    assert (code, [record["reward"] for record in records("out").values()]) == (0, [1]), printed


def test_playwrights_own_chromium_is_found_even_behind_one_that_does_not_start():
    install("bin/chromium-browser", "exit 1")
    with sync_playwright() as playwright:
        install(playwright.chromium.executable_path)

    assert_plays()


@pytest.mark.parametrize(
    "place",
    [
        "opt/google/chrome/chrome",
        "opt/microsoft/msedge/msedge",
        "home/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ],
)
def test_a_browser_that_is_not_on_the_path_is_found(place):
    install(place)

    assert_plays()


def test_with_no_browser_the_run_stops_before_it_stores_anything():
    code, printed = run()

    assert (code, Path("out").exists()) == (2, False)
    assert "need Chromium, Chrome or Edge. Run `playwright install chromium`" in printed


def test_a_browser_that_does_not_start_is_quoted():
    install("opt/google/chrome/chrome", "echo 'libnss3.so: cannot open shared object file' >&2; exit 127")

    code, printed = run()

    assert code == 2
    assert "chrome does not start: libnss3.so: cannot open shared object file." in printed
