"""How to write a text inside each kind of quotes, so that the shell reads exactly that text."""

import re
import shlex

from contractbench.guard.shell.syntax import Quoting, Unproved

INERT = re.compile(r"\w[\w.+/=:%-]*", re.ASCII)
"""A text that means nothing to a shell, however often it is read."""


def shell_quoted(text: str, quoting: Quoting) -> str:
    match quoting:
        case Quoting.BARE:  # Digits could name a file descriptor, and a comma could split braces.
            return text if INERT.fullmatch(text) and not text.isdigit() else f"'{_in_single(text)}'"
        case Quoting.SINGLE:
            return _in_single(text)
        case Quoting.DOUBLE:  # No backslash protects a ! from an interactive shell.
            return f'"{shlex.quote(text)}"' if re.search(r'[$`"\\!]', text) else text
        case Quoting.DOCUMENT:
            return re.sub(r"[$`\\]", r"\\\g<0>", text)
        case Quoting.DOLLAR_SINGLE if re.search(r"['\\]", text):
            raise Unproved("inside $'...'")
        case _:
            return text


def _in_single(text: str) -> str:
    return text.replace("'", "'\\''")
