import argparse
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from typing import Any

from survey.frameworks import FRAMEWORKS, Framework
from survey.isolation import probe_in_isolation
from survey.page import HISTORY_CALLS, RESULTS, WAIT_SECONDS, written_pages

_PATIENT = ("--timeout", "120")
# Most of a probe is spent in its long wait.
_AT_ONCE = 3


def _survey(framework: Framework, programs: list[Path]) -> dict[str, Any]:
    slow = ["--wait", str(WAIT_SECONDS), "--history", str(HISTORY_CALLS)]
    found = {"version": framework.version, "date": str(date.today())}
    found["shell"] = probe_in_isolation(framework.command, programs, [*_PATIENT, *slow])
    if framework.has_mcp:
        found["mcp"] = probe_in_isolation([*framework.command, "mcp"], programs, [*_PATIENT, "--tool", "mcp"])
    print(f"Probed {framework.name}.", file=sys.stderr)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m survey", description="Probe well-known frameworks.")
    parser.add_argument("cache", type=Path, help="the folder to install them into")
    keys = [framework.key for framework in FRAMEWORKS]
    parser.add_argument("--only", nargs="+", choices=keys, default=keys, help="keep the others' results")
    given = parser.parse_args()
    chosen = [framework for framework in FRAMEWORKS if framework.key in given.only]
    node = shutil.which("node")
    if any(framework.from_npm for framework in chosen) and not (node and shutil.which("npm")):
        raise SystemExit("Some of the frameworks come from npm. Install Node.js, and try again.")
    programs = [
        [each.install(given.cache.resolve()), *([Path(node).parent] if node and each.from_npm else [])]
        for each in chosen
    ]
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        results |= zip([each.key for each in chosen], pool.map(_survey, chosen, programs), strict=True)
    RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
    for page, text in written_pages(results).items():
        page.write_text(text, encoding="utf-8")
        print(f"Wrote {page}.", file=sys.stderr)


if __name__ == "__main__":
    main()
