"""Tables in LaTeX: a document that pdflatex compiles, or a fragment to include in a paper."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from contractbench.analysis.table import Chapter, Strong, Table, printable

_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,landscape,margin=15mm]{geometry}
\usepackage{array,booktabs,longtable}
\setlength{\parindent}{0pt}
\setlength{\LTleft}{0pt}
\setlength{\LTpost}{4pt}
\begin{document}
\small\raggedright"""

_SYMBOLS = (
    {each: f"\\{each}" for each in "&%#_"}
    # A row that starts with one of these would be read as an argument of the line break before it.
    | {each: f"{{{each}}}" for each in "[*"}
    | {each: rf"\texttt{{\char{ord(each)}}}" for each in '\\~"`'}
    | {each: f"${each}$" for each in "<>|"}
    | {"{": r"$\{$", "}": r"$\}$", "$": r"{\char36}", "^": r"\^{}", "–": r"\textendash{}", "−": "$-$"}
    | {"≥": r"$\geq$", "†": r"$\dagger$", "…": r"\ldots{}"}
)
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u0327": "c"}
_WRAP_AT = 45
_CHARACTERS_OF_A_PAGE, _CHARACTERS_OF_A_COLUMN, _PADDING = 155, 50, 3
_ROWS_OF_A_FLOAT, _WAITING_FLOATS = 35, 16


def latex(chapters: Sequence[Chapter]) -> str:
    lines = [_PREAMBLE]
    for chapter in chapters:
        lines += [
            "",
            rf"\section*{{{escape(chapter.title)}}}",
            *(rf"{escape(n)}\par" for n in chapter.notes),
        ]
        for table in (part for whole in chapter.tables for part in _split_columns(whole)):
            lines += ["", *_table(table)]
    return "\n".join([*lines, "", r"\end{document}", ""])


def latex_fragment(chapters: Sequence[Chapter]) -> str:
    """Each table as a float with a caption and a label. Floats, unlike longtable, work in two columns."""
    lines = [
        r"% For \input. It needs \usepackage{booktabs}, and graphicx to shrink the tables that are too wide."
    ]
    labels: Counter[str] = Counter()
    for chapter in chapters:
        for table in (part for whole in chapter.tables for part in _floats_of(whole)):
            label = "-".join(re.findall("[a-z0-9.]+", f"{chapter.title} {table.title}".lower()))
            labels[label] += 1
            more, suffix = (", continued", f":{labels[label]}") if labels[label] > 1 else ("", "")
            lines += ["", *_float(table, f"{table.title} ({chapter.title}){more}.", label + suffix)]
            if labels.total() % _WAITING_FLOATS == 0:
                lines.append(r"\clearpage")  # LaTeX can hold only so many floats that it has not placed.
        lines += [f"\n{escape(note)}" for note in chapter.notes]
    return "\n".join(lines) + "\n"


def _float(table: Table, caption: str, label: str) -> Iterator[str]:
    environment = (
        "table*" if sum(width + _PADDING for width in _widths(table)) > _CHARACTERS_OF_A_COLUMN else "table"
    )
    yield rf"\begin{{{environment}}}[tp]"
    yield r"\centering\small\providecommand{\resizebox}[3]{#3}"
    yield rf"\caption{{{escape(caption)}}}\label{{tab:{label}}}\smallskip"
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{{_columns(table, 'p{90mm}')}}}"
    yield from (r"\toprule", _row(table.header), r"\midrule", *map(_row, table.cells), r"\bottomrule")
    yield r"\end{tabular}}"
    if table.notes:
        yield rf"\par\smallskip{{\footnotesize\raggedright {escape(' '.join(table.notes))}\par}}"
    yield rf"\end{{{environment}}}"


def _floats_of(whole: Table) -> Iterator[Table]:
    """The table without its details, in parts that fit a page, since a float can't break."""
    kept = [column for column, title in enumerate(whole.header) if title not in whole.details]
    for table in _split_columns(_only(whole, kept)):
        starts = range(0, len(table.cells), _ROWS_OF_A_FLOAT // (3 if table.prose else 1))
        for start in starts:
            cells = table.cells[start : start + starts.step]
            yield replace(table, cells=cells, notes=table.notes if start == starts[-1] else [])


def _split_columns(table: Table) -> Iterator[Table]:
    """Split a wide table into parts that fit the page. Each repeats the first column, and a rank's agent."""
    widths = [min(width, _WRAP_AT) + _PADDING for width in _widths(table)]
    keys = [0, 1] if table.header[0] == "#" else [0]
    parts = [keys]
    for column in range(len(keys), len(widths)):
        if sum(widths[each] for each in [*parts[-1], column]) > _CHARACTERS_OF_A_PAGE:
            parts.append(keys)
        parts[-1] = [*parts[-1], column]
    for part in parts:
        yield replace(_only(table, part), notes=table.notes if part is parts[0] else [])


def _only(table: Table, columns: Sequence[int]) -> Table:
    header, *cells = ([row[column] for column in columns] for row in (table.header, *table.cells))
    return replace(table, header=header, cells=cells)


def _widths(table: Table) -> list[int]:
    return [max(map(len, column)) for column in zip(table.header, *table.cells, strict=True)]


def _columns(table: Table, wrapping: str) -> str:
    kinds = zip(table.numeric, _widths(table), strict=True)
    return "".join("r" if numeric else wrapping if width > _WRAP_AT else "l" for numeric, width in kinds)


def _table(table: Table) -> Iterator[str]:
    columns = _columns(table, r">{\raggedright\arraybackslash}p{65mm}")
    yield rf"\begin{{longtable}}{{{columns}}}"
    yield rf"\multicolumn{{{len(table.header)}}}{{@{{}}l}}{{\bfseries {escape(table.title)}}} \\[2pt]"
    yield from (r"\toprule", _row(table.header), r"\midrule", r"\endhead")
    yield from map(_row, table.cells)
    yield from (r"\bottomrule", r"\end{longtable}")
    yield from (rf"{{\footnotesize {escape(note)}\par}}" for note in table.notes)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"


def escape(text: str) -> str:
    escaped = "".join(_SYMBOLS.get(each) or _letter(each) for each in printable(text))
    escaped = re.sub("-(?=-)", "-{}", escaped)  # Or a run of hyphens would be set as a dash.
    return rf"\textbf{{{escaped}}}" if isinstance(text, Strong) else escaped


def _letter(character: str) -> str:
    """pdflatex fails on a character that its fonts lack, so write such a character as its code point."""
    if character.isascii():
        return character
    decomposed = unicodedata.normalize("NFD", character)
    base, mark = decomposed[0], decomposed[1:]
    if base.isascii() and base.isalpha() and mark in _ACCENTS:
        return rf"\{_ACCENTS[mark]}{{{base}}}"
    return f"(U+{ord(character):04X})"
