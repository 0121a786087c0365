"""A stand-in for a model: it follows the reference solution, and makes one mistake in retyping a value."""

import json
import random
import re
import shlex
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from contractbench.episode.episode import AsyncEpisode

Slip = Callable[[str, random.Random], str]

_SHORTEST = 12
_CHANCE = 0.3
_VALUE = r"[\w.~+/%:-]{12,}=*"


def _at(value: str, chance: random.Random) -> int:
    """Any place in a token, or in the query of a URL."""
    return chance.randrange(value.find("?") + 1, len(value) - 1)


def _edit(change: Callable[[str, int, random.Random], str]) -> Slip:
    return lambda value, chance: change(value, _at(value, chance), chance)


def _kept(value: str, chance: random.Random) -> int:
    return value.find("?") + 1 + chance.randint(4, max(4, min(len(value) // 3, 60)))


def _with_query(change: Callable[[str], str]) -> Slip:
    return lambda value, _: re.sub(r"(?<=\?).*", lambda query: change(query[0]), value)


SLIPS: dict[str, Slip] = {
    "change": _edit(
        lambda value, at, chance: value[:at] + chance.choice("0123456789abcdef") + value[at + 1 :]
    ),
    "drop": _edit(lambda value, at, chance: value[:at] + value[at + chance.randint(1, 3) :]),
    "repeat": _edit(lambda value, at, chance: value[: at + chance.randint(1, 3)] + value[at:]),
    "swap": _edit(lambda value, at, _: value[:at] + value[at + 1] + value[at] + value[at + 2 :]),
    "cut": lambda value, chance: value[: max(_at(value, chance), len(value) // 2)],
    "elide the middle": lambda value, chance: f"{value[: _kept(value, chance)]}...{value[-4:]}",
    "elide the end": lambda value, chance: f"{value[: _kept(value, chance) + 2]}...",
    "mask": lambda value, chance: f"{value[: _kept(value, chance)]}********{value[-4:]}",
    "lower case": lambda value, _: value.lower(),
    "Base64 alphabet": lambda value, _: (
        value if "?" in value else value.translate(str.maketrans("+/-_", "-_+/"))
    ),
    "Base64 padding": lambda value, _: re.sub("(=|%3D)+($|(?=&))", "", value),
    "plus to space": lambda value, _: value.replace("+", "%20" if "?" in value else " ").replace(
        "%2B", "%20"
    ),
    "HTML entity": _with_query(lambda query: query.replace("&", "&amp;")),
    "percent-decode": _with_query(unquote),
    "encode twice": _with_query(lambda query: quote(query, safe="=&")),
    "reorder": _with_query(lambda query: "&".join(reversed(query.split("&")))),
    "rebuild": _with_query(lambda query: urlencode(parse_qsl(query), safe="/=")),
    "round": lambda value, _: str(int(float(value))) if value.isdigit() else value,
}
STALE = "keep the old value"


class Slipping:
    """Stands between a solution and its episode. In a sandbox, it writes each request as a curl command."""

    surface = "http"

    def __init__(self, episode: AsyncEpisode, slip: str | None, chance: random.Random) -> None:
        self._episode, self._slip, self._chance = episode, slip, chance
        self._first_sent: dict[str, str] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._episode, name)

    async def call(self, tool: str, raw: str) -> str:
        arguments = json.loads(raw)
        if tool == "http_request" and self._slip:
            self._make_a_mistake(arguments)
        if self._episode.surface == "http":
            return await self._episode.call(tool, arguments)
        if tool == "write_file":
            path = shlex.quote(f"{self._episode.output_dir}/{arguments['path']}")
            return await self._episode.bash(f"printf %s {shlex.quote(arguments['content'])} > {path}")
        words = ["curl", "-sSig", "-X", arguments["method"], arguments["url"]]
        for name, value in arguments.get("headers", {}).items():
            words += ["-H", f"{name}: {value}"]
        words += ["--data-raw", arguments["body"]] if "body" in arguments else []
        return (await self._episode.bash(shlex.join(words))).replace("\r\n", "\n")

    def _make_a_mistake(self, arguments: dict[str, Any]) -> None:
        headers = arguments.get("headers", {})
        if self._slip == STALE:
            headers |= {name: self._first_sent.setdefault(name, value) for name, value in headers.items()}
            return
        url = arguments["url"]
        places = [(arguments, "url", url if "?" in url else url.rpartition("/")[2])]
        texts = [(headers, name) for name in headers if name != "Content-Type"] + [(arguments, "body")]
        places += [
            (home, key, value) for home, key in texts for value in re.findall(_VALUE, home.get(key, ""))
        ]
        for home, key, value in self._chance.sample(places, len(places)):
            if len(value.rpartition("?")[2]) < _SHORTEST:
                continue
            copy = SLIPS[str(self._slip)](value, self._chance)
            if copy != value and self._chance.random() < _CHANCE:
                home[key], self._slip = home[key].replace(value, copy), None
                return
