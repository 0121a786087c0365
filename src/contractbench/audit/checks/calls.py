"""A tool call as an audit sees it: what it sends, where to, and when."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from pydantic import JsonValue

from contractbench.audit.checks.answers import Answer
from contractbench.diagnosis.foreign.deadlines import words_of
from contractbench.diagnosis.transcript import CODE_ARGUMENTS, WrittenCall

_LOCAL_TOOLS = frozenset(
    {"edit", "editor", "patch", "grep", "glob", "ls", "think", "todo", "todos", "plan", "notebook", "memory"}
)
_FILE_VERBS = frozenset({"read", "write", "view", "create", "replace", "insert", "save", "append", "open"})
_FILE_ARGUMENTS = frozenset({"path", "file_path", "filePath", "filename", "file", "target_file"})
_PROSE_ARGUMENTS = frozenset(
    {"content", "text", "message", "description", "summary", "prompt", "thought", "reason", "answer", "title"}
    | {"note", "notes", "comment", "pattern", "query", "q", "search", "explanation", "justification", "path"}
    | {"result", "subject", "name", "patch", "diff", "old", "new", "string", "str", "filename", "workdir"}
)

_CLIENT = re.compile(r"\b(?:curl|wget|https?|httpx|requests|urllib|fetch|axios|Invoke-\w+|gh api|grpcurl)\b")
_WRITES_A_FILE = re.compile(
    r"\b(?:cat|tee)\b[^\n|;&]{0,200}<<|<<[^\n]{0,40}(?:>|\btee\b)|\b(?:sed|perl) [^\n|]{0,40}-\w*i\b"
    r"|apply_patch|\bgit (?:apply|commit)|\.(?:replace|write|write_text)\("
    r"|\b(?:echo|printf)\b[^|;&]{0,2000}>(?!&)"
)
_LOOKING = "cd|grep|rg|ag|find|ls|cat|sed|awk|head|tail|wc|nl|sort|git grep|git log"
_ONLY_LOOKS = re.compile(rf"(?:(?:{_LOOKING})\b[^|;&<`$\n]*+[|;& ]*+)++")
_SENTENCE = re.compile(r"(?<!\S)(?:[A-Za-z]{1,20}[,:.]? ){3}")
_WRITING_VERBS = frozenset({"update", "set", "save", "put", "patch", "post", "create", "write", "edit"})
_SENDS_DATA = re.compile(r"\b(?:PUT|PATCH|POST)\b| (?:-d|--data|--json)")
_SLEEP = re.compile(r"\bsleep[ (]([0-9]{1,6}(?:\.[0-9]+)?)([mh]?)")
_JOINT = re.compile(r"""\\\r?\n|(["'])\s*(?:\+\s*)?[bfr]?\1""")
_WAITS = re.compile(r"sleep|Sleep|setTimeout|--retry|\bwait\b")
_ADDRESS = re.compile(r"(?:https?://([^\s/\"'?]+)|\b(localhost:[0-9]+))(/[^\s\"'?#]{0,300})?")


class Role(Enum):
    SENT = auto()
    """An argument of an API, or a command that makes a request."""
    RUN = auto()
    """Any other command."""
    WRITTEN = auto()
    """Prose, a search or a file's text, where a value may be shortened or changed on purpose."""


class Field(NamedTuple):
    name: str
    text: str
    role: Role
    is_code: bool = False

    @property
    def may_carry_values(self) -> bool:
        """Whether it makes a request with variables, pipes or a program, which hide what is sent."""
        return self.is_code and any(each in self.text for each in "$|(") and bool(_CLIENT.search(self.text))

    def joins(self, value: str) -> bool:
        """Whether its code puts the value together, from adjacent strings or continued lines."""
        return self.is_code and value in _without_joints(self.text) and value not in self.text


class Call:
    def __init__(self, written: WrittenCall, made: float | None, done: float | None) -> None:
        self.written, self.made = written, made
        self.done = done
        """When its result came. A request reaches its server between the two times."""
        names = tuple(written.arguments) if type(written.arguments) is dict else ()
        self.is_local = _is_local(written.tool, names)
        """Whether its tool only works on files."""
        self.fields = [] if self.is_local else list(self._fields())
        self._answer: Answer | None = None

    @property
    def answer(self) -> Answer:
        self._answer = self._answer or Answer(self.written.result)
        return self._answer

    @cached_property
    def waits(self) -> bool:
        return any(field.is_code and _WAITS.search(field.text) for field in self.fields)

    @cached_property
    def target(self) -> tuple[str, str] | None:
        """The host and path of its request, or else the tool and its arguments. None for other commands."""
        sent = [field for field in self.fields if field.role is Role.SENT]
        if found := next(filter(None, (_ADDRESS.search(field.text) for field in sent)), None):
            return found[1] or found[2], found[3] or "/"
        if self.is_local or (not sent and self.written.is_code):
            return None
        return self.written.tool, "\n".join(field.text for field in self.fields)

    @property
    def sleeps(self) -> float:
        """The seconds that its commands say that they wait."""
        found = (each for field in self.fields if field.is_code for each in _SLEEP.findall(field.text))
        return sum(float(number) * {"m": 60, "h": 3600}.get(unit, 1) for number, unit in found)

    @property
    def writes(self) -> bool:
        commands = (each.text for each in self.fields if each.is_code)
        named = not _WRITING_VERBS.isdisjoint(words_of(self.written.tool))
        return (
            named
            or not {"PUT", "PATCH", "POST"}.isdisjoint(self._methods())
            or any(map(_SENDS_DATA.search, commands))
        )

    def stores(self, field: Field) -> bool:
        """Whether it is the body of a PUT or a PATCH, which a server keeps whether it is right or not."""
        return next(self._methods(), "") in ("PUT", "PATCH") and field.text.lstrip().startswith("{")

    def _methods(self) -> Iterator[str]:
        return (each.text.upper() for each in self.fields if each.name == "method")

    def _fields(self) -> Iterator[Field]:
        pending: list[tuple[str, JsonValue]] = [("", self.written.arguments)]
        while pending:
            name, value = pending.pop()
            if name in CODE_ARGUMENTS or (not name and type(value) is str):
                code = " ".join(map(str, value)) if isinstance(value, list) else str(value)
                # An OAuth `code` is no program.
                if name != "code" or " " in code or "(" in code:
                    if not _ONLY_LOOKS.fullmatch(code):
                        yield Field(name, code, self._role_of_code(code), is_code=True)
                    continue
            if isinstance(value, dict):
                pending += reversed(value.items())
            elif isinstance(value, list):
                pending += ((name, item) for item in reversed(value))
            elif value is not None:
                text = str(value)
                is_sentence = " " in text and text[0] not in "{[<" and _SENTENCE.search(text)
                # A browser's tool takes what it types as `text`.
                is_prose = is_sentence or (_is_prose_argument(name) and (name != "text" or " " in text))
                yield Field(name, text, Role.WRITTEN if is_prose else Role.SENT)

    def _role_of_code(self, code: str) -> Role:
        # A fenced block in a reply may be an example that nobody ran.
        if self.written.tool == "text":
            return Role.WRITTEN
        if any(sign in code for sign in (">", "<<", "sed ", "perl ", "patch", "git ", "(")) and (
            _WRITES_A_FILE.search(code)
        ):
            return Role.WRITTEN
        return Role.SENT if _CLIENT.search(code) else Role.RUN


@lru_cache(1)
def _without_joints(code: str) -> str:
    return _JOINT.sub("", code)


@lru_cache(1024)
def _is_local(tool: str, arguments: tuple[str, ...]) -> bool:
    if any(words_of(name)[-1:] in (["token"], ["cursor"], ["url"]) for name in arguments):
        return False
    words, has_file = words_of(tool), not _FILE_ARGUMENTS.isdisjoint(arguments)
    on_files = not _FILE_VERBS.isdisjoint(words) and (has_file or "file" in words)
    # An MCP server's `edit_page` or `patch_order` calls an API.
    return on_files or (not _LOCAL_TOOLS.isdisjoint(words) and (has_file or not _names_a_thing(words)))


def _names_a_thing(words: list[str]) -> bool:
    return not (_LOCAL_TOOLS | _FILE_VERBS | {"apply", "multi", "update", "str", "file", "tool"}) >= {*words}


@lru_cache(1024)
def _is_prose_argument(name: str) -> bool:
    words = words_of(name)
    return bool(words) and words[-1] in _PROSE_ARGUMENTS
