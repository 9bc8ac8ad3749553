"""Tables as CSV, JSON, Markdown, LaTeX and TOML. In each, users' text stays text."""

import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from evohtm.inputs import ROWS_KEY
from evohtm.outputs import one_line
from evohtm.results.numbers import show
from evohtm.results.summary import Summary
from evohtm.results.toml_text import toml_lines

FORMATS = ("csv", "json", "md", "tex", "toml")
_NEEDS_A_PACKAGE = re.compile("[«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų]|[^ -ſΑ-Ωα-ω–—‘’“”†•…‰€™←→∑−√∞≈≠≤≥]")  # noqa: RUF001


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Plain Python values, with None for what is missing."""
    columns = [column.astype(object).where(column.notna(), None).tolist() for _, column in table.items()]
    names = list(table.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def defuse(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@']|[\t\r]", cell) else cell

    safe = table.astype({name: object for name, column in table.items() if column.dtype.kind == "f"})
    for name in (name for name, column in table.items() if column.dtype.kind not in "biuf"):
        safe[name] = pd.Series([defuse(cell) for cell in table[name]], table.index, object)
    return safe.rename(columns=defuse).to_csv(index=False, lineterminator="\n")


def as_json(rows: list[dict[Any, Any]]) -> str:
    """An array with a record per line. pandas' own writer would round the numbers."""
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def as_toml(table: pd.DataFrame) -> str:
    return "\n".join(f"[[{ROWS_KEY}]]\n{toml_lines(row)}" for row in records(table))


def escape_markdown(text: str) -> str:
    """Underscores inside a word mean nothing to Markdown, and are left alone."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def escape_latex(text: str) -> str:
    """A character that LaTeX cannot set without a package is written as its code point."""
    plain = _NEEDS_A_PACKAGE.sub(lambda match: f"<U+{ord(match[0]):04X}>", unicodedata.normalize("NFC", one_line(text)))
    escaped = unicode_to_latex(plain, unknown_char_policy="unihex", unknown_char_warning=False)
    # After the line break that ends a row, [ and * would be read as its arguments.
    return re.sub(r"^[\[*]", r"{\g<0>}", escaped).replace("|", r"\textbar{}")


def _text_cells(table: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    cells = [["" if cell is None else escape(show(cell)) for cell in row.values()] for row in records(table)]
    return pd.DataFrame(cells, columns=[escape(name) for name in table.columns], dtype=object)


def as_markdown(table: pd.DataFrame) -> str:
    return _text_cells(table, escape_markdown).to_markdown(index=False, disable_numparse=len(table) > 0) + "\n"


def as_latex(table: pd.DataFrame) -> str:
    """A tabular that needs no package."""
    text = _text_cells(table, escape_latex).to_latex(index=False, escape=False)
    return re.sub(r"^\\(top|mid|bottom)rule$", r"\\hline", text, flags=re.MULTILINE)


def summary_as(kind: str, summary: Summary) -> str:
    """Laid out as the paper's Table 1, then the metrics."""
    write, escape = (as_markdown, escape_markdown) if kind == "md" else (as_latex, escape_latex)
    parts = [write(summary.parameters[["parameter", "value", "description"]]), write(summary.metrics)]
    return ("\n" if kind == "md" else "\n\\medskip\n").join([*parts, *(f"{escape(note)}\n" for note in summary.notes)])


def table_as(kind: str, table: pd.DataFrame) -> str:
    writers = {"csv": as_csv, "md": as_markdown, "tex": as_latex, "toml": as_toml}
    return as_json(records(table)) if kind == "json" else writers[kind](table)
