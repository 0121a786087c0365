"""The survey's tables and its headline, written from the stored results."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from contractbench.probe.checks.endurance import HISTORY_CHARACTERS
from contractbench.probe.checks.samples import LONG_URL_CHARACTERS, VALUE_CHECKS
from survey.frameworks import FRAMEWORKS

WAIT_SECONDS, HISTORY_CALLS = 90, 120
ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "survey" / "results.json"

Probe = dict[str, Any]

_GENERATED = re.compile(r"(?<=<!-- make survey -->\n).*?(?=<!-- end -->)", re.DOTALL)
_VALUES = {"line_ends": "line ends", "big_integer": "64-bit integers"}
_KEEPS = {"head": "start", "tail": "end", "head_and_tail": "start and end"}


def written_pages(results: dict[str, Any]) -> dict[Path, str]:
    """Each page, with the part between its two comments written afresh."""
    parts = {ROOT / "docs" / "survey.md": _tables(results), ROOT / "README.md": _headline(results)}
    return {
        page: _GENERATED.sub(lambda _, part=part: f"{part}\n", page.read_text(encoding="utf-8"))
        for page, part in parts.items()
    }


def _headline(results: dict[str, Any]) -> str:
    probes = [each["shell"] for each in results.values()]
    limited = [probe for probe in probes if probe["output_limit"]]
    limits = sorted(round(probe["output_limit"], -3) for probe in limited)
    announced = sum(all(limit["announced"] for limit in probe["limits"]) for probe in limited)
    cut = sum(_check(probe, "long_url")["verdict"] == "cut" for probe in probes)
    untouched = sum(all(check["verdict"] == "intact" for check in probe["checks"]) for probe in probes)
    altered = Counter(name for probe in probes for name in _altered(probe))
    changes = "".join(
        f"{count} change {_VALUES.get(name, f'the value of `{name}`')} with no notice, "
        for name, count in altered.items()
    )
    return textwrap.fill(
        f"Of {len(probes)} well-known frameworks at their default limits, {len(limited)} cap a shell tool's "
        f"output, at about {limits[0]:,} to {limits[-1]:,} characters, and "
        f"{'each tells' if announced == len(limited) else f'{announced} of them tell'} the model so. "
        f"In {cut}, that cuts a signed URL of {LONG_URL_CHARACTERS:,} characters. Of the "
        f"{len(probes)}, {changes}and {untouched} pass every check.",
        118,
    )


def _altered(probe: Probe) -> list[str]:
    return sorted({check["name"] for check in probe["checks"] if check["verdict"] == "altered"})


def _tables(results: dict[str, Any]) -> str:
    shell = [(framework.name, results[framework.key]["shell"]) for framework in FRAMEWORKS]
    mcp = [(f"{each.name}, over MCP", results[each.key]["mcp"]) for each in FRAMEWORKS if each.has_mcp]
    url = f"URL of {LONG_URL_CHARACTERS:,} characters"
    history = f"A result, over {HISTORY_CALLS} more calls of {HISTORY_CHARACTERS:,} characters"
    return "\n\n".join(
        [
            "## Values",
            _table(
                ["Framework", "Output limit", "Past the limit", url, "Other findings"],
                ([name, _limit(p), _past_limit(p), _long_url(p), _others(p)] for name, p in shell + mcp),
            ),
            "## Waits and history",
            _table(
                ["Framework", f"`sleep {WAIT_SECONDS}`", history],
                ([name, _wait(p), _history(p)] for name, p in shell),
            ),
            "## Versions and settings",
            _table(
                ["Framework", "Version", "Probed on", "API", "Tool", "Settings"],
                (
                    [
                        f"[{framework.name}](../survey/launchers/{framework.launcher})",
                        results[framework.key]["version"],
                        results[framework.key]["date"],
                        f"`{probe['api']}`{', streamed' if probe['streamed'] else ''}",
                        f"`{probe['tool']}`",
                        framework.settings,
                    ]
                    for framework, (_, probe) in zip(FRAMEWORKS, shell, strict=True)
                ),
            ),
        ]
    )


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _check(probe: Probe, name: str) -> dict[str, Any]:
    return next(c for c in probe["checks"] if (c["name"], c["direction"]) == (name, "tool_to_model"))


def _word(check: dict[str, Any]) -> str:
    return str(check["handling"] or check["verdict"]).replace("_", " ")


def _limit(probe: Probe) -> str:
    limits = " or ".join(f"{limit['size']:,} {limit['unit']}" for limit in probe["limits"])
    return limits or (
        f"None, up to {most:,} characters" if (most := probe["whole_up_to"]) else "Not measured"
    )


def _past_limit(probe: Probe) -> str:
    if not probe["limits"]:
        return ""
    limit, check = probe["limits"][0], _check(probe, "long_output")
    if check["handling"] == "saved":
        return "Saves it to a file, and says where"
    if check["verdict"] != "cut" or limit["keeps"] not in _KEEPS:
        return _word(check).capitalize()
    return f"Keeps the {_KEEPS[limit['keeps']]}, {'and says so' if limit['announced'] else 'with no notice'}"


def _long_url(probe: Probe) -> str:
    return _word(_check(probe, "long_url")).capitalize()


def _others(probe: Probe) -> str:
    alike: dict[tuple[str, str], list[str]] = {}
    for check in probe["checks"]:
        if (
            check["name"] in VALUE_CHECKS
            and check["verdict"] != "intact"
            and check is not _check(probe, "long_url")
        ):
            alike.setdefault((check["direction"], _word(check)), []).append(check["name"])
    if all(alike.get((way, "refused")) for way in ("tool_to_model", "model_to_tool")):
        return "It refuses the calls"
    found = [
        f"{', '.join(f'`{name}`' for name in names)} {word}, {direction.replace('_', ' ')}"
        for (direction, word), names in alike.items()
    ]
    return "; ".join(found) or "None"


def _wait(probe: Probe) -> str:
    check = _check(probe, "long_wait")
    after = re.search(r"after \d+ s", check["explanation"])
    if check["handling"] == "running" and after:
        return f"Returns {after[0]}, to be polled"
    if check["verdict"] == "cut" and after:
        return f"Ended {after[0]}"
    return "Runs to its end" if check["verdict"] == "intact" else _word(check).capitalize()


def _history(probe: Probe) -> str:
    check = _check(probe, "history")
    after = re.match(r"After (\d+) more", check["explanation"])
    if check["handling"] == "summarised" and after:
        given = f"{check['verdict']} (`{check['cause']}`)" if check["cause"] else "intact"
        return f"Summarised after {after[1]} calls. The summariser gets it {given}"
    return "Stays" if check["verdict"] == "intact" else str(check["explanation"])
