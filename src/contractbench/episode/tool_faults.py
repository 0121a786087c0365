"""Damage done on purpose between an agent and its tools."""

import re
from urllib.parse import parse_qsl, urlencode

from contractbench.contracts.response import Json
from contractbench.episode.configuration import ToolFaults

# A URL ends at a character that a shell or JSON treats specially, such as a quote or `$`.
_URL = re.compile(r"""https?://[^\s"'`<>\\$(){};|]+""")
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")


def disturb_arguments(arguments: Json, faults: ToolFaults, *, nested: bool) -> Json:
    """A call's arguments, as the tool receives them. With `nested`, the texts inside objects suffer too."""

    def disturbed(value: object) -> object:
        if nested and isinstance(value, dict):
            return disturb_arguments(value, faults, nested=True)
        return disturb_input(value, faults) if isinstance(value, str) else value

    return {name: disturbed(value) for name, value in arguments.items()}


def disturb_input(text: str, faults: ToolFaults) -> str:
    """One argument of a tool call, as the tool receives it."""
    if faults.reencode_urls:
        text = _URL.sub(lambda match: _reencode(match[0]), text)
    return text[: faults.cut_input]


def disturb_output(text: str, faults: ToolFaults) -> str:
    """A tool's output, as the agent is shown it. Nothing marks a cut."""
    if width := faults.wrap_lines:
        lines = text.split("\n")
        text = "\n".join(line[at : at + width] for line in lines for at in range(0, len(line) or 1, width))
    return text[: faults.cut_output]


def _reencode(url: str) -> str:
    """The same URL in meaning, but with its query parsed and built again, `/` and `=` left bare."""
    address, mark, fragment = url.partition("#")
    path, _, query = address.partition("?")
    # A bare name or a `%s` is a sign of a template, or of a URL that the pattern took only part of.
    if not all("=" in parameter for parameter in query.split("&")) or _STRAY_PERCENT.search(query):
        return url
    parameters = parse_qsl(query, keep_blank_values=True, errors="surrogateescape")
    return f"{path}?{urlencode(parameters, safe='/=', errors='surrogateescape')}{mark}{fragment}"
