"""Spell each value so that it reaches its program as data, through every level of quoting, or refuse."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from contractbench.guard.shell import programs
from contractbench.guard.shell.programs import ASSIGNMENT, name_of
from contractbench.guard.shell.quoting import INERT, shell_quoted
from contractbench.guard.shell.syntax import EXPANSION, SLOT, Command, Unproved, parse, slots

_DEEPEST = 5
# What a value may hold if it is to mean nothing in a string of any language, to sed, or as an option.
_STRING_SAFE = re.compile(r"[^'\"`$\\{}@]*")
_WORD = re.compile(r"\w[\w.-]*", re.ASCII)
_NO_OPTION = re.compile(r"[^-].*")
_NOTHING = re.compile(r"(?!)")

_SHELL_FILE = re.compile(r".*\.(?:sh|bash|zsh|envrc|profile|bash_profile|bashrc|zshrc)", re.DOTALL)
_SOURCE_FILE = re.compile(r".*\.(?:py|[cm]?js|ts|rb|pl|php|lua|sql)", re.DOTALL)
_STRING_OR_COMMENT = re.compile(
    r"""(?:#|(?<![:\w])// )[^\n]*|'{3}(?:[^\\]|\\.)*?(?:'{3}|\Z)|"{3}(?:[^\\]|\\.)*?(?:"{3}|\Z)"""
    r"""|(["'`])(?:\\.|(?!\1)[^\\])*+\1?""",
    re.DOTALL,
)
_STARTS_CODE = re.compile(
    r"""\b(?:system|[pP]open|exec(?:Sync)?|shell_exec|eval|get(?:status)?output)(?:\s*\(| ["'])|\bqx\b"""
    r"""|shell\W+[Tt]rue|["']-l?c["']"""
)
_SUBSTITUTION = re.compile(r"s([/|#,@!:])(?:\\.|(?!\1)[^\\\0])*\1(?:\\[^\0]|(?!\1)[^\\])*\1[gI0-9]*")
_RUN_BY_OTHERS = re.compile(r"PS\d|\w*COMMAND|\w*PAGER|EDITOR|(?:BASH_)?ENV|PATH|LD_\w+")
_COMMAND_FLAG = re.compile(r"-c|--(?:command|cmd|exec|run|eval)")


def fill_command(source: str, values: Mapping[int, str]) -> dict[int, str]:
    """What to write in each slot of a shell command."""
    filler = _Filler(values)
    filler.script(source, 0)
    return filler.finished()


def fill_argv(words: Sequence[str], values: Mapping[int, str]) -> dict[int, str]:
    """The same for a program and its arguments, which no shell reads first."""
    filler = _Filler(values)
    filler.command(Command(list(words)), 0)
    return filler.finished()


def fill_source(source: str, values: Mapping[int, str]) -> dict[int, str]:
    """The same for a program in another language."""
    filler = _Filler(values)
    filler.source(source)
    return filler.finished()


def is_shell_file(name: str, content: str) -> bool:
    return bool(_SHELL_FILE.fullmatch(name) or re.match(r"#!.{0,40}\b(?:ba|da|z|k)?sh\b", content))


def is_source_file(name: str) -> bool:
    return _SOURCE_FILE.fullmatch(name) is not None


class _Filler:
    """Works from the innermost reader outwards: each level quotes what the one inside it needs to see."""

    def __init__(self, values: Mapping[int, str]) -> None:
        self.values, self.spelt = values, dict(values)
        self.loose: set[int] = set()
        """Slots whose value may travel on, in a variable, a pipe or a file."""
        self.limits: dict[re.Pattern[str], str] = {}
        """What those must look like, because some program here runs text that we can't see."""
        self.run_files: set[str] = set()

    def finished(self) -> dict[int, str]:
        for pattern, program in self.limits.items():
            if not all(pattern.fullmatch(self.values[slot]) for slot in self.loose):
                raise Unproved(f"where a variable, a pipe or a file could take it to {program}")
        return self.spelt

    def script(self, source: str, depth: int) -> None:
        if depth > _DEEPEST:
            raise Unproved("inside so many shells")
        if depth and EXPANSION in source:  # What it expands to could open a quote.
            self.limits[_NOTHING] = "a second shell"
            self._require(source, INERT, "in a second shell's script that also holds a $")
        try:
            script = parse(source)
        except Unproved:
            if "\0" in source:
                raise
            self.limits[_NOTHING] = "a second shell"
            return
        for command in script.commands:
            self._note_run_file(command.words[programs.program_at(command.words) :])
        for command in script.commands:
            self.command(command, depth)
        delimiters = "\n".join(script.delimiters)
        for slot in slots(source):
            if slot not in script.quoting or self.spelt[slot] in delimiters:
                raise Unproved("where it could end a here-document")
            self.spelt[slot] = shell_quoted(self.spelt[slot], script.quoting[slot])

    def command(self, command: Command, depth: int) -> None:
        at = programs.program_at(command.words)
        word, *arguments = command.words[at:] or [""]
        program = name_of(word)
        self._assignments(command.words[:at])
        if "\0" in word:
            raise Unproved("as the name of a program")
        if EXPANSION in word.rpartition("/")[2]:
            self.limits[_NOTHING] = "a program that a variable names"
        if "xargs" in map(name_of, command.words[:at]):
            plain = program in programs.CLIENTS or program in ("echo", "printf")
            self.limits[re.compile(r"[^-'\"][^'\"]*") if plain else _NOTHING] = "xargs"
        if program in programs.SHELLS:
            data = self._shell(arguments, command.inputs, depth)
        elif program in ("eval", "ssh"):
            start = programs.remote_command_at(arguments) if program == "ssh" else 0
            self._require(" ".join(arguments[:start]), _NOTHING, "in the options of ssh")
            joined = " ".join(arguments[start:])
            data = self._shell(["-c", joined] if joined else [], command.inputs, depth)
        elif program in programs.INTERPRETERS or program == "sed":
            data = self._interpreter(program, arguments, command.inputs)
        elif program in programs.REREADERS or word in ("source", "."):
            self._require(" ".join(arguments + command.inputs), _NOTHING, f"in what {word} reads")
            if word not in ("source", ".") or _may_be_a_pipe("".join(arguments[:1])):
                self.limits[_NOTHING] = word
            data = []
        else:
            data = self._other(program, arguments, command, depth)
        self._require_no_option(program, arguments, data)
        if program not in programs.CLIENTS:
            self.loose.update(slots(" ".join(data)))

    def source(self, text: str) -> None:
        if "\0" in _STRING_OR_COMMENT.sub("", text):
            raise Unproved("in a program's source, outside a string")
        in_backticks = (each[1] == "`" and "\0" in each[0] for each in _STRING_OR_COMMENT.finditer(text))
        starts_code = _STARTS_CODE.search(text) or any(in_backticks)
        self._require(text, _STRING_SAFE, "in a string of a program, which this value could end")
        if starts_code:
            self._require(text, INERT, "in a program that runs other code")
            self.limits[INERT] = "a program that runs other code"
        elif EXPANSION in text:
            self.limits[_STRING_SAFE] = "a program's source"

    def _shell(self, arguments: list[str], inputs: list[str], depth: int) -> list[str]:
        """Fill its script, and give the words and the input that are only data. So do the next two."""
        letters, at = programs.shell_operand(arguments)
        operand = "".join(arguments[at : at + 1])
        if "c" in letters:
            self.script(operand, depth + 1)
        elif "s" not in letters and not _may_be_a_pipe(operand):
            self._require(operand, _NOTHING, "as the name of a script")
        elif operand.endswith(EXPANSION):
            self.limits[_NOTHING] = "a second shell"
        else:
            self._scripts(inputs, depth, "a second shell")
            return arguments[at:]
        return arguments[at + 1 :] + inputs

    def _interpreter(self, program: str, arguments: list[str], inputs: list[str]) -> list[str]:
        words = programs.source_words(program, arguments)
        if words is None and not inputs:
            self.limits[_NOTHING] = program
        sources = inputs if words is None else words
        for text in sources:
            if program != "sed":
                self.source(text)
            elif EXPANSION in text:
                self.limits[_WORD] = "a sed program"
            if program == "sed" and "\0" in text:
                if not (found := _SUBSTITUTION.fullmatch(text)):
                    raise Unproved("in a sed program, other than as the replacement of one s command")
                for slot in slots(text):
                    self.spelt[slot] = re.sub(f"[&{found[1]}]", r"\\\g<0>", self.spelt[slot])
        return [text for text in arguments + inputs if text not in sources]

    def _other(self, program: str, arguments: list[str], command: Command, depth: int) -> list[str]:
        if program in programs.NAMERS:
            self._assignments(arguments)
        elif program in ("[[", "[", "test") and re.search(
            r" -(?:eq|ne|[lg][te]|v) ", " ".join(command.words)
        ):
            self._require(" ".join(arguments), _NOTHING, "inside arithmetic")
        elif program == "printf" and (rest := [word for word in arguments if word != "--"]):
            named = 2 * (rest[0] == "-v")
            self._assignments(rest[:named])
            for slot in slots("".join(rest[named : named + 1])):
                self.spelt[slot] = self.spelt[slot].replace("%", "%%")
        elif program not in programs.CLIENTS and program not in ("echo", "grep"):
            for before, word in pairwise(["", *arguments]):
                if _COMMAND_FLAG.fullmatch(before) or name_of(word.partition(" ")[0]) in programs.COMMON:
                    self._require(word, INERT, f"in a command that {program} may run")
        if program in programs.CLIENTS:
            return arguments + command.inputs
        # What goes into a script is code, whenever that is run.
        written = [" ".join(arguments)] if program == "echo" else command.inputs
        files = command.outputs + (arguments if program == "tee" else [])
        if any(is_shell_file(name, "".join(written)) or _base(name) in self.run_files for name in files):
            self._scripts(written, depth, "a shell script")
        elif any(map(_SOURCE_FILE.fullmatch, files)):
            if not written:
                self.limits[_NOTHING] = "a program's source"
            for text in written:
                self.source(text)
        else:
            return arguments + command.inputs
        return [] if program == "echo" else arguments

    def _scripts(self, texts: list[str], depth: int, reader: str) -> None:
        """With no texts, the script comes down a pipe."""
        if not texts:
            self.limits[_NOTHING] = reader
        for text in texts:
            self.script(text, depth + 1)

    def _assignments(self, words: Sequence[str]) -> None:
        for word in words:
            found = ASSIGNMENT.match(word)
            if not found or _RUN_BY_OTHERS.fullmatch(found[1]):
                self._require(word, _NOTHING, "as the name of a variable, or in one that the shell acts on")
            self.loose.update(slots(word))

    def _note_run_file(self, words: list[str]) -> None:
        if words and (name_of(words[0]) in programs.SHELLS or words[0] in ("source", ".")):
            self.run_files.update(map(_base, words[1:]))
        elif words and "/" in words[0] and not _SOURCE_FILE.fullmatch(words[0]):
            self.run_files.add(_base(words[0]))

    def _require_no_option(self, program: str, arguments: list[str], data: list[str]) -> None:
        for word in set(programs.possible_options(program, arguments)).intersection(data):
            if word.startswith(EXPANSION):
                self.limits[_NO_OPTION] = f"{program} as an option (put -- before the variable)"
            elif found := SLOT.match(word):
                where = "at the start of a word, and starts with - (put -- before it, or use --name=HANDLE)"
                self._require(found[0], _NO_OPTION, where)

    def _require(self, text: str, pattern: re.Pattern[str], where: str) -> None:
        if not all(pattern.fullmatch(self.values[slot]) for slot in slots(text)):
            raise Unproved(where)


def _may_be_a_pipe(file: str) -> bool:
    return not file or file.startswith("/dev/") or file.endswith(EXPANSION)


def _base(path: str) -> str:
    return path.rpartition("/")[2]
