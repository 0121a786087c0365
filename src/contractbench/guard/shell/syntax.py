"""Read a POSIX shell command far enough to know each word, and the quotes around each place for a value.

`shlex` knows neither substitutions nor here-documents, and gives no positions.
"""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

SLOT = re.compile("\0([0-9]+)\0")
"""A numbered place for a value. No real command holds a NUL."""
EXPANSION = "\1"
"""Stands in a word for whatever a variable or a substitution will give."""

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*")
_REDIRECTION = re.compile(r"(?:[0-9]*|&)(<<<|<<-|<<|>>|>&|<&|>\||<>|<|>)(?!\()")
_BARE = re.compile(r"[^ \t\n;&|()<>'\"\\$`]+")
_PLAIN = re.compile(r"[^\"\\$`(){}']+")
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|[0-9@*#?$!-])", re.ASCII)
_LINE = re.compile(r"([^\n]*)\n?")
_DEEPEST = 30


class Unproved(Exception):
    """A value might not stay data. The message says where it stands, as in "inside backticks"."""


class Quoting(Enum):
    BARE = auto()
    SINGLE = auto()
    DOUBLE = auto()
    DOLLAR_SINGLE = auto()
    DOCUMENT = auto()
    """A here-document in which `$` expands."""
    VERBATIM = auto()
    """A quoted here-document."""


@dataclass
class Command:
    """A simple command. Its words have lost their quotes."""

    words: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """Here-documents and here-strings."""
    outputs: list[str] = field(default_factory=list)
    """The files that it is redirected to."""


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    """Those in substitutions too."""
    quoting: dict[int, Quoting] = field(default_factory=dict)
    delimiters: set[str] = field(default_factory=set)


def parse(source: str) -> Script:
    script = Script()
    _Reader(source, script, 0).commands(nested=False)
    script.commands = [command for command in script.commands if command != Command()]
    return script


def slots(text: str) -> list[int]:
    return [int(number) for number in SLOT.findall(text)]


def _unreadable(what: str) -> Unproved:
    return Unproved(f"in a command with {what}")


class _Reader:
    def __init__(self, text: str, script: Script, depth: int) -> None:
        self.text, self.script, self.depth, self.at = text, script, depth, 0

    def commands(self, nested: bool) -> None:
        """Read to the end of the text, or of a substitution."""
        command, parentheses, in_array = self._new_command(), 0, False
        documents: list[tuple[Command, str, bool, bool]] = []
        while True:
            self._match(_BLANKS)
            if self.at == len(self.text):
                if nested or documents:
                    raise _unreadable("an unclosed $( or here-document")
                return
            if self._take("#"):  # Quoted all the same, since an interactive zsh has no comments.
                end = self.text.find("\n", self.at)
                self._literal(len(self.text) if end < 0 else end, Quoting.BARE)
            elif self._take("\n"):
                for document in documents:
                    self._document(*document)
                command, documents = command if in_array else self._new_command(), []
            elif self._take("(("):
                self._arithmetic()
            elif found := self._match(_REDIRECTION):
                self._match(_BLANKS)
                start, word = self.at, self._word()
                if found[1] == "<<<":
                    command.inputs.append(word)
                elif "\0" in word:
                    raise Unproved("as the target of a redirection")
                elif found[1].startswith("<<"):
                    documents.append((command, word, self.text[start : self.at] != word, found[1] == "<<-"))
                elif ">" in found[1]:
                    command.outputs.append(word)
                if found[0].startswith("&"):  # To dash, this ends the command.
                    command = self._new_command()
            elif self._take("("):
                in_array, parentheses = self.text.endswith("=(", 0, self.at), parentheses + 1
                command = command if in_array else self._new_command()
            elif self._take(")"):
                if nested and not parentheses:
                    if documents:
                        raise _unreadable("an unclosed here-document")
                    return
                command, parentheses, in_array = self._new_command(), parentheses - 1, False
            elif self._take(";") or self._take("&") or self._take("|"):
                command = self._new_command()
            elif in_array and command.words:
                command.words.append(f"array={self._word()}")
            else:
                command.words.append(self._word())
                if nested and command.words[-1] == "case":  # Its patterns end in a lone parenthesis.
                    raise _unreadable("`case` inside $(...)")

    def _new_command(self) -> Command:
        self.script.commands.append(Command())
        return self.script.commands[-1]

    def _word(self) -> str:
        parts = []
        while True:
            if found := self._match(_BARE):
                parts.append(self._noted(found[0], Quoting.BARE))
            elif self._take("'"):
                parts.append(self._single(Quoting.SINGLE))
            elif self._take("$'"):
                parts.append(self._single(Quoting.DOLLAR_SINGLE))
            elif self._take('"'):
                parts.append(self._expanding('"', Quoting.DOUBLE))
            elif self._take("\\"):
                parts.append(self._escaped())
            elif self._take("<(") or self._take(">("):
                self._substitution()
                parts.append(EXPANSION)
            elif self.text.startswith(("$", "`"), self.at):
                parts.append(self._expansion())
            else:
                return "".join(parts)

    def _single(self, quoting: Quoting) -> str:
        if (end := self.text.find("'", self.at)) < 0:
            raise _unreadable("an unclosed quote")
        text = self._literal(end, quoting)
        self.at += 1
        if quoting is Quoting.SINGLE or "\\" not in text:
            return text
        # bash and dash disagree on \', and the start of a value could complete an escape.
        if (len(text) - len(text.rstrip("\\"))) % 2 or re.search(r"\\(?:[xuUc0-7]\w{0,7})?\0", text):
            raise _unreadable("such an escape in $'...'")
        return EXPANSION + text

    def _expanding(self, closing: str, quoting: Quoting) -> str:
        """The text up to a double quote or a brace, or with no `closing`, up to the end."""
        parts = []
        while not (self._take(closing) if closing else self.at == len(self.text)):
            if self.at == len(self.text) or (closing == "}" and self._take("'")):
                raise _unreadable("an unclosed quote, or a single quote in ${...}")
            if found := self._match(_PLAIN):
                parts.append(self._noted(found[0], quoting))
            elif self._take("\\"):
                kept = "" if self.text.startswith((*"$`\\\n", *closing), self.at) else "\\"
                parts.append(kept + self._escaped())
            elif self.text.startswith(("$", "`"), self.at):
                parts.append(self._expansion())
            elif closing == "}" and self._take('"'):
                self._expanding('"', quoting)
            else:
                parts.append(self._literal(self.at + 1, quoting))
        return "".join(parts)

    def _escaped(self) -> str:
        if self._take("\0"):
            raise Unproved("right after a backslash")
        return self._literal(min(self.at + 1, len(self.text)), Quoting.VERBATIM).strip("\n")

    def _expansion(self) -> str:
        start = self.at
        if self._take("$(("):
            self._arithmetic()
        elif self._take("$("):
            self._substitution()
        elif self._take("${"):
            self._deeper(1)
            self._expanding("}", Quoting.DOUBLE)
            self._deeper(-1)
            if "\0" in self.text[start : self.at] or self.text.endswith("@P}", 0, self.at):
                raise Unproved("inside ${...}")
        elif self._take("`"):
            self._backticks()
        elif self._take("$["):
            raise _unreadable("$[...]")
        else:
            named = self._match(_VARIABLE)
            self.at += not named
            if self._take("\0"):
                raise Unproved("right after a $ or a variable's name")
            return EXPANSION if named else "$"
        return EXPANSION

    def _substitution(self) -> None:
        self._deeper(1)
        self.commands(nested=True)
        self._deeper(-1)

    def _backticks(self) -> None:
        end = self.text.find("`", self.at)
        body = self.text[self.at : end]
        if end < 0 or "\0" in body or body.endswith("\\"):
            raise _unreadable("backticks, where $(...) would do")
        _Reader(body, self.script, self.depth + 1).commands(nested=False)
        self.at = end + 1

    def _arithmetic(self) -> None:
        start, unclosed = self.at, 2
        while unclosed and self.at < len(self.text):
            unclosed += {"(": 1, ")": -1}.get(self.text[self.at], 0)
            self.at += 1
        if unclosed or not self.text.endswith("))", 0, self.at) or "\0" in self.text[start : self.at]:
            raise Unproved("inside arithmetic")

    def _document(self, command: Command, delimiter: str, quoted: bool, indented: bool) -> None:
        lines: list[str] = []
        while True:
            found = self._match(_LINE)
            line = found[1].lstrip("\t" * indented) if found else ""
            continued = not quoted and lines and lines[-1].endswith("\\\n")
            if line == delimiter and not continued:
                break
            if self.at == len(self.text) or line == delimiter or line.startswith(f"{delimiter})"):
                raise _unreadable("a here-document whose end is unclear")
            lines.append(line + "\n")
        self.script.delimiters.add(delimiter)
        body = _Reader("".join(lines), self.script, self.depth + 1)
        command.inputs.append(
            self._noted(body.text, Quoting.VERBATIM) if quoted else body._expanding("", Quoting.DOCUMENT)
        )

    def _deeper(self, step: int) -> None:
        self.depth += step
        if self.depth > _DEEPEST:
            raise _unreadable("so many levels of nesting")

    def _literal(self, end: int, quoting: Quoting) -> str:
        text, self.at = self.text[self.at : end], end
        return self._noted(text, quoting)

    def _noted(self, text: str, quoting: Quoting) -> str:
        self.script.quoting |= dict.fromkeys(slots(text), quoting)
        return text

    def _take(self, text: str) -> bool:
        found = self.text.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found
