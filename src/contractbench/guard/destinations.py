"""Guess what a string in a tool's arguments is for, from its key, its neighbours and its first words."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from contractbench.diagnosis.foreign.deadlines import words_of
from contractbench.guard.shell.filling import is_shell_file, is_source_file
from contractbench.guard.shell.programs import ASSIGNMENT, COMMON, name_of
from contractbench.guard.walking import JsonPlace

_SHELL_KEYS = frozenset(
    {"command", "commands", "cmd", "cmds", "cmdline", "commandline", "script", "shell", "bash", "sh"}
    | {"keystrokes", "argv"}
)
_SOURCE_KEYS = frozenset({"code", "source", "python", "javascript", "js", "sql", "expression"})
_DATA_KEYS = frozenset(
    {"url", "uri", "href", "link", "header", "headers", "authorization", "cookie", "cookies", "token", "body"}
    | {"json", "form", "payload", "query", "env", "name", "path", "title", "description", "message"}
    | {"comment", "answer", "summary", "thought"}
)
_CONTENT_KEYS = frozenset({"content", "contents", "text", "str", "string", "data"})
_PATH_KEYS = ("path", "file_path", "filePath", "filepath", "filename", "file_name", "file", "name")
_PROGRAM_KEYS = ("command", "cmd", "program", "executable")

_FIRST_WORD = re.compile(r"(?:\s|#[^\n]*+|[({!] ?)*+([^\s;]*)")
_PROGRAM = re.compile(r"""[a-z_./~$"][\w./~${}"+-]*(?:\(\)\{?)?|\[\[?""")
_SHELL_SYNTAX = re.compile(r"\s--?[A-Za-z]|&&|\s[|>]|\$[({A-Za-z]|<<|; *(?:do|then)\b|\A\S*/")
_PROSE = re.compile(
    r"(?<!\S)(?:a|an|and|are|at|for|from|here|in|is|it|of|on|or|please|see|the|then|this|to|use|with|your|="
    r"|after|again|as|be|before|but|by|link|my|not|now|our|that|url|visit|was|we|you)[,:.]?(?!\S)"
)


class Destination(Enum):
    DATA = auto()
    SHELL = auto()
    SOURCE = auto()


def destination(text: str, place: JsonPlace, shown: bool) -> Destination:
    """`text` has slots for its handles. If `shown`, the model was given exactly this text."""
    if _last_word(place.key) in _SHELL_KEYS or (place.key == "args" and program_beside(place)):
        return Destination.SHELL
    if path := file_written(place):
        if shown or "old" in place.key.lower():
            return Destination.DATA
        if is_shell_file(path, text):
            return Destination.SHELL
        return Destination.SOURCE if is_source_file(path) else Destination.DATA
    if is_data(place) or (shown and "\n" in text.strip()):
        return Destination.DATA
    first = found[1] if (found := _FIRST_WORD.match(text)) else ""
    spaced = len(text.split(maxsplit=1)) > 1
    if spaced and name_of(first) in COMMON and "://" not in first and not re.match(r"\s*\S+ = ", text):
        return Destination.SHELL
    if _last_word(place.key) in _SOURCE_KEYS and (spaced or "(" in text):
        in_shell = place.siblings.get("language") in ("bash", "sh", "shell")
        return Destination.SHELL if in_shell else Destination.SOURCE
    spaced = spaced or re.fullmatch(r"[A-Z_]+=[^&]*", text) is not None  # Or an assignment alone.
    if shown or not spaced or not (_PROGRAM.fullmatch(first) or ASSIGNMENT.match(first)):
        return Destination.DATA
    is_prose = _last_word(place.key) in _CONTENT_KEYS or _PROSE.search(text)
    return Destination.SHELL if _SHELL_SYNTAX.search(text) or not is_prose else Destination.DATA


def names_a_command(document: str) -> bool:
    """Whether some key in this JSON text does."""
    return any(_last_word(key) in _SHELL_KEYS for key in set(re.findall(r'"([\w-]{1,40})\\*"\s*:', document)))


def is_argv(items: Sequence[Any], place: JsonPlace, shell: bool | None) -> bool:
    if shell is False or not items or not all(isinstance(item, str) for item in items):
        return False
    if place.key == "args" and program_beside(place):
        return True
    if " " in items[0] or place.key in ("commands", "cmds"):
        return False
    if shell or _last_word(place.key) in _SHELL_KEYS:
        return True
    return not is_data(place) and "://" not in items[0] and name_of(items[0]) in COMMON


def program_beside(place: JsonPlace) -> str:
    """The program that `args` are for."""
    return _beside(place, _PROGRAM_KEYS) if place.key == "args" else ""


def file_written(place: JsonPlace) -> str:
    """The path of the file that this is the content of."""
    is_content = _last_word(place.key) in _CONTENT_KEYS and {"url", "method"}.isdisjoint(place.siblings)
    return _beside(place, _PATH_KEYS) if is_content else ""


def is_data(place: JsonPlace) -> bool:
    return any(_last_word(key) in _DATA_KEYS for key in (place.key, *place.outer_keys))


def _beside(place: JsonPlace, keys: Sequence[str]) -> str:
    return next((item for key in keys if isinstance(item := place.siblings.get(key), str)), "")


def _last_word(key: str) -> str:
    return "".join([word for word in words_of(key) if word != "line"][-1:])
