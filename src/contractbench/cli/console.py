"""The two consoles that commands print to, and how to print text that we did not write."""

import re
import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPED_WIDTH = 160


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def _console(*, errors: bool) -> Console:
    piped = not (sys.stderr if errors else sys.stdout).isatty()
    return _Console(stderr=errors, highlight=False, emoji=False, width=_PIPED_WIDTH if piped else None)


stdout = _console(errors=False)
stderr = _console(errors=True)


def printable(text: str) -> str:
    """Spell out terminal escapes, direction overrides and other controls; tabs and line feeds stay."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def safe(text: str, style: str = "") -> Text:
    """Text from a model or a file, as a renderable in which neither markup nor escapes have any effect."""
    return Text(printable(text), style=style)


def table(*headers: str) -> Table:
    """A table in the house style. A header that starts with `>` is aligned right; the last column wraps."""
    rows = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        title, last = header.removeprefix(">"), header is headers[-1]
        rows.add_column(
            title, justify="left" if title == header else "right", overflow="fold", no_wrap=not last
        )
    return rows


def notice(message: str) -> None:
    stderr.print(Text.assemble(("note: ", "yellow"), safe(message)), soft_wrap=True)


def complain(message: str) -> None:
    stderr.print(Text.assemble(("error: ", "bold red"), safe(message)), soft_wrap=True)
