"""Tables as CSV, JSON, Markdown, LaTeX and TOML. In each, users' text stays text."""

import csv
import functools
import json
import re
import types
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from evohtm.inputs import NONE, ROWS_KEY, TEXT_MARK, parse_value
from evohtm.outputs import one_line, show
from evohtm.reporting.summary import Summary
from evohtm.toml_text import toml_lines, toml_value

FORMATS = ("csv", "json", "md", "tex", "toml")
_FORMULA = re.compile(r"(?![-+][\d.,]+([eE][-+]?\d+)?\Z)(\s*[-=+@']|[\t\r])")
"""What a spreadsheet would run. A signed number is harmless."""
_NEEDS_A_PACKAGE = re.compile("[«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų]|[^ -ſΑ-Ωα-ω–—‘’“”†•…‰€™←→∑−√∞≈≠≤≥]")  # noqa: RUF001


def _cells(column: pd.Series) -> list[Any]:
    return (column.astype(object).where(column.notna(), None) if column.hasnans else column).tolist()


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return plain Python values, with None for what is missing."""
    columns = {name: _cells(column) for name, column in table.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_csv(table: pd.DataFrame, typed: bool = True) -> str:
    """Return a table as CSV. Text that looks like a formula, or if `typed` like a number, gets a mark."""

    def spell(cell: Any) -> Any:
        if isinstance(cell, str):
            return TEXT_MARK + cell if _FORMULA.match(cell) or (typed and not_text(cell)) else cell
        return toml_value(cell) if isinstance(cell, list | dict) else cell

    def spelled(column: pd.Series) -> Iterable[Any]:
        if isinstance(column.dtype, pd.CategoricalDtype):
            return np.array([*map(spell, column.cat.categories.tolist()), None], object)[column.cat.codes].tolist()
        return _cells(column) if column.dtype.kind in "biuf" else map(spell, _cells(column))

    not_text = functools.cache(lambda text: parse_value(text) != text)
    columns = [[spell(name), *spelled(column)] for name, column in table.items()]
    lines: list[str] = []  # The writer quotes a carriage return only if it is to end lines with one.
    csv.writer(types.SimpleNamespace(write=lines.append)).writerows(zip(*columns, strict=True))
    return "".join(f"{line[:-2]}\n" for line in lines)


def as_json(rows: list[dict[Any, Any]]) -> str:
    """Return an array with a record per line. pandas' own writer would round the numbers."""
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def as_toml(table: pd.DataFrame) -> str:
    return "\n".join(f"[[{ROWS_KEY}]]\n{toml_lines(row)}" for row in records(table))


def escape_markdown(text: str) -> str:
    """Escape text for Markdown. Underscores inside a word mean nothing to it, and are left alone."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def escape_latex(text: str) -> str:
    """Escape text for LaTeX. A character that would need a package is written as its code point."""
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
    """Return a tabular that needs no package."""
    text = _text_cells(table, escape_latex).to_latex(index=False, escape=False)
    return re.sub(r"^\\(top|mid|bottom)rule$", r"\\hline", text, flags=re.MULTILINE)


def summary_as(kind: str, summary: Summary) -> str:
    """Return a summary as Markdown or LaTeX: laid out as the paper's Table 1, then the metrics."""
    write, escape = (as_markdown, escape_markdown) if kind == "md" else (as_latex, escape_latex)
    parts = [write(summary.parameters.filter(["parameter", "value", "description"])), write(summary.metrics)]
    parts += [write(summary.baselines)] if len(summary.baselines) else []
    return ("\n" if kind == "md" else "\n\\medskip\n").join([*parts, *(f"{escape(note)}\n" for note in summary.notes)])


def table_as(kind: str, table: pd.DataFrame, parameters: Collection[str] = ()) -> str:
    """Return records as text. Among `parameters`, None is a value, and NaN stands for an inactive gene."""
    for name in (name for name in parameters if kind != "json" and name in table and table[name].dtype == object):
        table = table.assign(
            **{name: pd.Series([NONE if cell is None else cell for cell in table[name]], dtype=object)}
        )
    writers = {"csv": as_csv, "md": as_markdown, "tex": as_latex, "toml": as_toml}
    return as_json(records(table)) if kind == "json" else writers[kind](table)
