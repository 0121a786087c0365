"""The manual's pages as data: their fenced blocks, links and headings.

A block's language says how it is tested. `bash` and `python` blocks are run, in order. `sh` and `py` blocks
need a key, an installation or a person, and are only parsed. A block with `title="PATH"` is that file.
"""

import re
import shlex
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCE = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"(?:^|\| |uv run )(?:[A-Z_]+=\S+ )*contractbench (?=[a-z])", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    language: str
    title: str
    text: str

    @property
    def runnable(self):
        return self.language in ("bash", "python") and not self.title

    def commands(self):
        """The arguments of each `contractbench` command."""
        text = self.text.replace("\\\n", "")
        for start in _COMMAND.finditer(text):
            words = shlex.split(text[start.end() :].partition("\n")[0], comments=True)
            yield list(takewhile(lambda word: word not in (">", "|", "&&", "&"), words))


def blocks(page):
    return [Block(*parts) for parts in _FENCE.findall(page.read_text())]


def prose(page):
    return _FENCE.sub("", page.read_text())


def links(page):
    """The targets of links and pictures within the project."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    return [target for target in targets if not target.startswith("https://")]


def anchors(page):
    """The names that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def table_rows(page, first_column):
    """The rows of the tables whose header starts with this cell."""
    tables = [text for text in prose(page).split("\n\n") if text.startswith(f"| {first_column} |")]
    lines = [line for table in tables for line in table.splitlines()[2:]]
    return [[cell.strip() for cell in line.strip("|").split(" | ")] for line in lines]
