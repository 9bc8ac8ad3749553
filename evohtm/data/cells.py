"""What a column of text means: numbers or categories. What could mean two things is an error."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from evohtm.data.settings import fold
from evohtm.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", ".")
"""What stands for no value among numbers. Among categories these are ordinary text."""
MISSING_SPELLINGS = [spelling for word in MISSING for spelling in (word, word.upper(), word.title(), "NaN")]
NUMBER_FORMS = {
    ".": re.compile(r"[-+]?(?=\.?\d)(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?=,?\d)(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?"),
    "plain.": re.compile(r"[-+]?(?=\.?\d)\d*\.?\d*(?:[eE][-+]?\d+)?"),
    "plain,": re.compile(r"[-+]?(?=,?\d)\d*,?\d*(?:[eE][-+]?\d+)?"),
}
"""By decimal mark, with thousands separators or without."""
TYPING_ERRORS = 0.1
"""Up to this share of a column, or in up to three spellings, text among numbers is a mistake rather than a code."""

_DECORATION = re.compile(r"[\s$€£¥%'’]")  # noqa: RUF001
_WITH_SUFFIX = re.compile(r"[-+]?\d[\d.,]*([a-zA-Zμ°/]{1,5}[23]?|;)")


def _bare(cell: str) -> str:
    """Return a number without currency signs and blanks, and with an accountant's (5) or 5- as -5."""
    text = _DECORATION.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    return re.sub(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", text) if text.endswith((")", "-")) else text


def is_number(cell: str) -> bool:
    return any(NUMBER_FORMS[mark].fullmatch(_bare(cell)) for mark in ".,")


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """Return the decimal mark that most of a table's numbers show."""
    readings = {
        cell: "".join(m for m in ".," if NUMBER_FORMS[m].fullmatch(_bare(cell)))
        for cell in cells
        if "." in cell or "," in cell
    }
    points, commas = (list(readings.values()).count(mark) for mark in ".,")
    doubtful = sorted(cell for cell, marks in readings.items() if marks == ".," and ("," in cell or delimiter == ";"))
    if doubtful and not points and not commas:
        raise InputError(f'{doubtful[0]!r} could be read two ways; set data.decimal to "." or ","')
    return "," if commas > points else "."


def as_text(column: pd.Series) -> pd.Series:
    """Return a column as categories of text without outer blanks, in which an empty cell is missing."""
    codes, distinct = pd.factorize(column)
    cells = distinct.tolist()
    tidy = [unicodedata.normalize("NFC", str(cell).strip()) or None for cell in cells]
    if tidy != cells:
        places, names = pd.factorize(np.array([*tidy, None], object))
        codes, tidy = places[codes], names.tolist()
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(tidy)), column.index, name=column.name)


def numbers(column: pd.Series, decimal: str) -> pd.Series | None:
    """Return a column as numbers, with NaN for the missing, or None if it holds text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if (values := _parse(column, decimal)) is None:
            return None
        column = pd.Series(np.append(values, np.nan)[column.cat.codes], column.index, name=column.name)
    elif column.dtype.kind == "M":
        return None
    column = column if column.dtype == float else column.astype(float)
    if (infinite := np.isinf(column.to_numpy())).any():
        raise fault(column, infinite, "is infinite; mend the cell or leave it empty")
    return column


def _parse(column: pd.Series, decimal: str) -> np.ndarray | None:
    """Return the number that each of a column's categories spells."""
    cells = column.cat.categories.tolist()
    if decimal == "." and "_" not in "".join(cells):
        with contextlib.suppress(ValueError):
            return np.array(cells, object).astype(float)
    bare = {cell: _bare(cell) for cell in cells if not is_missing(cell)}
    words = [
        cell
        for cell, text in bare.items()
        if not (NUMBER_FORMS["."].fullmatch(text) or NUMBER_FORMS[","].fullmatch(text))
    ]
    if len(words) > 20 and all(suffixes := [_WITH_SUFFIX.fullmatch(bare[cell]) for cell in words]):
        extra = "ends in a semicolon" if suffixes[0] and suffixes[0][1] == ";" else "has a unit"
        raise fault(column, column.isin(words), f"{extra}; remove that, or list the column in data.categorical")
    share = column.isin(words).sum() / max(1, column.isin(bare).sum())
    if share >= 0.5 or (share > TYPING_ERRORS and len(words) > 3):
        return None
    if words:
        remedy = "mend the cell, add it to data.missing, or list the column in data.categorical"
        raise fault(column, column.isin(words), f"is no number, unlike most of its column; {remedy}")
    if wrong := [cell for cell, text in bare.items() if not NUMBER_FORMS[decimal].fullmatch(text)]:
        raise fault(column, column.isin(wrong), f"is no number with the decimal mark {decimal!r}; see data.decimal")
    grouping = "," if decimal == "." else "."
    return np.array([float(bare.get(cell, "nan").replace(grouping, "").replace(decimal, ".")) for cell in cells])


def require_one_spelling(column: pd.Series) -> None:
    """Raise InputError at categories such as Cat, cat and "cat.", which may be three but are more likely one."""
    first: dict[str, str] = {}
    for name in column.dropna().unique():
        if (other := first.setdefault(fold(name).rstrip("."), name)) != name:
            remedy = "spell them alike, or list the column in data.categorical to keep them apart"
            raise fault(column, column == name, f"is nearly {other!r}; {remedy}")


def fault(column: pd.Series, faulty: pd.Series | np.ndarray, problem: str) -> InputError:
    """Return an error about the first faulty cell of a column."""
    first = int(np.argmax(faulty))
    cell = "" if pd.isna(column.iloc[first]) else str(column.iloc[first])
    return InputError(f"line {column.index[first]}, column {column.name!r}: {cell!r} {problem}")
