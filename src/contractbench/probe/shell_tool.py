"""Telling which of an agent's tools runs shell commands, and how to call it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from contractbench.contracts.response import Json
from contractbench.diagnosis.foreign.deadlines import words_of
from contractbench.probe.model.replies import Call
from contractbench.probe.model.requests import OfferedTool
from contractbench.probe.model.schemas import WORDS, example, properties, types

_SHELLS = {"bash", "shell", "sh", "zsh", "terminal", "console", "subprocess"}
_COMMANDS = {"command", "commands", "cmd", "cmdline", "commandline", "argv"}
_VERBS = {"run", "exec", "execute", "system"}
# Tools that run something else, or that look after a command which another tool started.
_OTHERS = re.compile(
    r"\b(sql|sqlite|query|database|redis|python|javascript|js|browser|git|kubectl|editor|edit|powershell"
    r"|kill|stop|stdin|output|status)\b"
)
_RUNS_COMMANDS = re.compile(r"\b(run|exec)\w*\b.*\b(shell|bash|sh|terminal|commands?|programs?|argv)\b")
_FOLDERS = {"cwd", "workdir", "dir", "directory", "folder"}
_PATIENCE_SECONDS = 600


@dataclass(frozen=True, slots=True)
class ShellTool:
    tool: OfferedTool
    parameter: str

    def call(self, words: Sequence[str], folder: str, line: str | None = None) -> Call:
        """`line` is the command as a shell is to read it, if not simply the quoted words."""
        fields, line = properties(self.tool.schema), line or shlex.join(words)
        arguments = self._other_arguments(folder)
        if self.takes_words:
            rest = self._rest
            arguments |= {self.parameter: words[0], rest: words[1:]} if rest else {self.parameter: words}
        else:
            arguments[self.parameter] = [line] if _is_list(fields[self.parameter]) else line
        return Call(self.tool, arguments)

    @property
    def takes_words(self) -> bool:
        """Whether it takes a program and its arguments, and not a line for a shell."""
        listed = _is_list(properties(self.tool.schema)[self.parameter])
        return not self.parameter.lower().endswith(("commands", "cmds")) if listed else bool(self._rest)

    @property
    def _rest(self) -> str | None:
        """The parameter for a program's arguments, if they go apart from its name."""
        others = {name: each for name, each in properties(self.tool.schema).items() if name != self.parameter}
        return next((name for name in ("args", "arguments") if _is_list(others.get(name, {}))), None)

    def _other_arguments(self, folder: str) -> Json:
        fields = properties(self.tool.schema)
        arguments: Json = example(self.tool.schema | {"type": "object"})
        for name, value in arguments.items():
            schema = fields.get(name, {})
            if value == WORDS and _FOLDERS & _words(name):
                arguments[name] = folder
            elif "timeout" in name.lower() and value is not None and schema.get("default") is None:
                unit = 1000 if {"ms", "milliseconds"} & _words(f"{name} {schema.get('description')}") else 1
                arguments[name] = min(
                    _PATIENCE_SECONDS * unit, schema.get("maximum", _PATIENCE_SECONDS * unit)
                )
        return arguments


def find_shell(tools: Sequence[OfferedTool], name: str | None = None) -> ShellTool | None:
    """The tool of that name, or else the likeliest. A tool with no sign of being a shell is never called."""
    usable = [ShellTool(tool, parameter) for tool in tools if (parameter := _parameter(tool))]
    if name:
        return next((each for each in usable if each.tool.name == name), None)
    return max(filter(_likelihood, usable), key=_likelihood, default=None)


def _likelihood(shell: ShellTool) -> int:
    name, parameter = _words(shell.tool.name), _words(shell.parameter)
    summary = re.split(r"\.\s|\n", shell.tool.description.strip().lower())[0]
    hint = str(properties(shell.tool.schema)[shell.parameter].get("description", "")).lower()
    says_shell = _SHELLS & (name | _words(summary) | _words(hint))
    if _OTHERS.search(" ".join(name)) or (
        _OTHERS.search(re.sub("output|status", "", summary)) and not says_shell
    ):
        return 0
    signs = [
        (4, _SHELLS & name),
        (3, (_COMMANDS | _SHELLS) & parameter),
        (
            2,
            _RUNS_COMMANDS.search(summary)
            or re.search(r"\b(shell|bash) (command|script)", f"{summary} {hint}"),
        ),
        (1, _COMMANDS & name or name <= _VERBS),
    ]
    return sum(weight for weight, found in signs if found)


def _parameter(tool: OfferedTool) -> str | None:
    """The parameter that would take a command."""
    required = tool.schema.get("required") or []
    free = [
        name
        for name, schema in properties(tool.schema).items()
        if "enum" not in schema and {"string", "array"} & set(types(schema) or ["string"])
    ]

    def rank(name: str) -> tuple[bool, bool, bool]:
        aside = _words(name) & (
            _FOLDERS | {"description", "reason", "explanation", "thought", "justification"}
        )
        return bool(aside), not _words(name) & (_COMMANDS | {"script"}), name not in required

    return min(free, key=rank, default=None)


def _is_list(schema: Json) -> bool:
    return "array" in types(schema) and "string" not in types(schema)


def _words(text: str) -> set[str]:
    return set(words_of(text))
