"""Write report.png: run the scripted agents, make their HTML report, and photograph its top.

Needs the `browser` extra and Chromium on the PATH.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from contractbench.cli import main as contractbench

AGENTS = [
    "oracle",
    *(f"scripted/{flaw}" for flaw in ("cutter", "dawdler", "impatient", "reencoder", "typist")),
]
WIDTH = 1380


def photograph(report: Path, picture: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1200}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        bottom = page.locator(".card:has(.heat)").evaluate("card => card.getBoundingClientRect().bottom")
        page.screenshot(path=picture, clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom + 13})


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.html"
        run = ["run", "--agent", *AGENTS, "--k", "3", "--outdir", folder, "--quiet"]
        if code := contractbench(run) or contractbench(["report", folder, "--output", str(report)]):
            return code
        photograph(report, Path(__file__).with_name("report.png"))
    return 0


if __name__ == "__main__":
    sys.exit(main())
