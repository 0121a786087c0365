"""`--format` and `--output`, for the commands that give their findings as a file."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from rich.text import Text

from contractbench.cli.console import notice, stdout
from contractbench.errors import UsageError
from contractbench.files import replace_files

_Format = TypeVar("_Format", bound=str)


def choose_format(
    format: _Format | None, output: Path | None, suffixes: Mapping[str, _Format], advice: str = ""
) -> _Format:
    """The format that was asked for, or else the one that the file's suffix suggests."""
    suffix = output.suffix.lower() if output else ""
    if not (format := format or suffixes.get(suffix)):
        known = ", ".join(filter(None, suffixes))
        raise UsageError(f"No format has the suffix {suffix}. Use one of {known}, or give --format.{advice}")
    if format == "html" and output is None and sys.stdout.isatty():
        raise UsageError("Name a file for the page, as in: --format html --output report.html")
    return format


def refuse_folder(output: Path | None) -> None:
    if output and output.is_dir():
        raise UsageError(f"{output} is a folder. Give --output the name of a file.")


def deliver(
    output: Path | None,
    text: Callable[[], str],
    styled: Callable[[], Text] | None,
    rescue: Callable[[], str] | None = None,
) -> None:
    """Write `text` to the file or to standard output, unless that is a terminal and it can be `styled`.

    If the file can't be written, `rescue` is printed, so that the work behind it is not lost.
    """
    if output is None:
        if styled and stdout.is_terminal:
            stdout.print(styled(), soft_wrap=True)
        else:
            sys.stdout.write(text())
        return
    content = text().encode()
    try:
        replace_files({output: content})
    except OSError as error:
        sys.stdout.write(rescue() if rescue else "")
        advice = "The findings are above." if rescue else "Choose another place."
        raise UsageError(f"Can't write {output}: {error.strerror}. {advice}") from None
    notice(f"Wrote {output}.")
