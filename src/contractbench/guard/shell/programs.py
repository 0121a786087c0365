"""Which program a command runs, and which of its words that program reads as code."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SHELLS = _names("sh bash dash ash ksh mksh zsh")
SQL_CLIENTS = _names("sqlite psql mysql mariadb duckdb mongosh")
INTERPRETERS = SQL_CLIENTS | _names("python pypy node nodejs deno bun ruby perl php lua awk gawk mawk jq yq")
REREADERS = _names(
    "alias at batch cmd crontab csh ed ex expect expr fish flock gdb let make osascript parallel powershell "
    "pwsh runuser screen script su tcsh tmux trap vi vim watch"
)
"""They read their words or their input again, by rules that we don't model."""
NAMERS = _names("declare export getopts local mapfile read readarray readonly typeset unset")
"""Their words name variables, and bash runs the subscript in a name."""
CLIENTS = _names("aria2c curl http https wget xh")
"""They send their arguments away, and print something else."""
_PLAIN = CLIENTS | _names("[ [[ cat cut echo for grep head printf tail tee test tr wc")
_WRAPPERS = _names(
    "builtin busybox chroot command doas env exec ionice nice nohup setsid stdbuf strace sudo time timeout "
    "xargs"
)
_STARTED = SHELLS | INTERPRETERS | CLIENTS | {"eval", "sed", "ssh"}
_KNOWN = _STARTED | _PLAIN | REREADERS | NAMERS
COMMON = (_KNOWN | _WRAPPERS) - _names(
    "[ [[ at batch expect for let make read screen script time watch"
) | _names(
    "aws az base cd chmod cp docker gcloud gh git gsutil kubectl ls mkdir mv npm npx openssl pip rm rsync "
    "scp sleep tar touch unzip uv"
)
"""A text that starts with one of these is a command, and hardly prose."""

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=")
_KEYWORDS = _names("! { } if then elif else while until do coproc")
_CODE_FLAG = re.compile(r"-[A-Za-z]{0,3}[ceEpr]|--(?:eval|print|expression|command|source)")
_FLAG_ARITY = {"--arg": 2, "--argjson": 2, "--rawfile": 2, "--slurpfile": 2, "-F": 1, "-W": 1, "-X": 1}
_TAKES_ANY_VALUE = re.compile(r"-[dHbu]|--(?:data[\w-]*|header|cookie|user|oauth2-bearer)")
_SSH_FLAG_WITH_VALUE = re.compile(r"-[A-Za-z]*[BbcDEeFIiJLlmOoPpQRSWw]")


def name_of(word: str) -> str:
    """A program's name with no folder and no version: `/usr/bin/python3.12` is `python`."""
    return word.rpartition("/")[2].removesuffix(".exe").rstrip("0123456789.")


def program_at(words: Sequence[str]) -> int:
    """The index of the word that names the program, past assignments and the likes of `sudo`."""
    wrapped = False
    for at, word in enumerate(words):
        name, before = name_of(word), words[at - 1] if at else ""
        if word in _KEYWORDS or ASSIGNMENT.match(word) or "function" in (word, before):
            continue
        if name in _WRAPPERS:
            wrapped = True
        elif name in _KNOWN or "\0" in word:
            return at
        elif not (wrapped and (re.match(r"[-0-9]", word) or before.startswith("-"))):
            # Any program may start another, as `docker exec` and `find -exec` do.
            for later in range(at + 1, len(words)):
                if name_of(words[later]) in _STARTED or words[later - 1] in ("-exec", "-execdir", "-ok"):
                    return later
            return at
    return len(words)


def shell_operand(arguments: Sequence[str]) -> tuple[str, int]:
    """A shell's one-letter options, and the index of its script or its file."""
    letters, at = "", 0
    while at < len(arguments) and re.fullmatch(r"[-+][\w-]*", arguments[at]):
        short = "" if arguments[at].startswith("--") else arguments[at][1:]
        letters, at = letters + short, at + 1 + short.endswith(("o", "O"))
    return letters, at


def remote_command_at(arguments: Sequence[str]) -> int:
    """The index of the first word after the options and the host of `ssh`."""
    at, hosts = 0, 0
    while at < len(arguments) and (arguments[at].startswith("-") or not hosts):
        hosts += not arguments[at].startswith("-")
        at += 1 + bool(_SSH_FLAG_WITH_VALUE.fullmatch(arguments[at]))
    return at


def possible_options(program: str, arguments: Sequence[str]) -> Iterator[str]:
    """The words that would be options if they started with a dash."""
    if program in ("echo", "for", "case", "[", "[[", "test"):
        return
    past_script = program == "printf" or program in SHELLS or program in ("python", "ruby")
    for before, word in pairwise(["", *arguments[: 1 if past_script else None]]):
        if word == "--":
            return
        if not (program == "curl" and _TAKES_ANY_VALUE.fullmatch(before)):
            yield word


def source_words(program: str, arguments: Sequence[str]) -> list[str] | None:
    """The words that an interpreter or `sed` may read as source, or None if it reads its input."""
    if program in SQL_CLIENTS:
        return [word for word in arguments if " " in word] or None
    if program in ("sed", "perl", "ruby"):  # They join any number of programs.
        flagged = [
            word
            for before, word in pairwise(["", *arguments])
            if re.fullmatch(r"-[A-Za-z]*e|--expression", before) or re.match("-e.|--expression=", word)
        ]
        if flagged:
            return flagged
    at = 0
    while at < len(arguments) and re.fullmatch(r"--?[\w.,:=-]+", arguments[at]):
        if program in ("node", "nodejs", "php", "python") and _CODE_FLAG.fullmatch(arguments[at]):
            return list(arguments[at + 1 : at + 2])
        at += 1 + _FLAG_ARITY.get(arguments[at], arguments[at] == "-v" and "awk" in program)
    at += arguments[at : at + 1] in (["eval"], ["run"])
    return None if at >= len(arguments) or arguments[at] in ("-", "/dev/stdin") else [arguments[at]]
