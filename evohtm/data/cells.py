"""What a column of text means: numbers, times or categories. What could mean two things is an error."""

import contextlib
import re
import unicodedata
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from evohtm.data.settings import fold
from evohtm.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", ".")
"""What stands for no value among numbers. Among labels and categories these are ordinary text."""

_DECORATION = re.compile(r"[\s$€£¥%'’]")  # noqa: RUF001
_NUMBER = re.compile(r"[-+]?(?=[.,]?\d)[\d.,]+(?:[eE][-+]?\d+)?")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*[a-zA-Zμ°/]{1,5}[23]?")
_WRITTEN_WITH = {
    ".": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?"),
}


class NumberReader:
    """Reads numbers with the decimal mark that is given, or that the table's numbers agree on."""

    def __init__(self, table: pd.DataFrame, decimal: str | None) -> None:
        self.table, self.decimal = table, decimal

    def read(self, column: pd.Series) -> pd.Series | None:
        """The column as numbers, with NaN for the missing. None if it is mostly text."""
        numbers = None
        if self.decimal != "," or pd.api.types.is_numeric_dtype(column):
            with contextlib.suppress(ValueError):
                numbers = column.astype(float) if column.dtype.kind != "M" else None
        if numbers is None or self._might_be_grouped(column):
            numbers = self._read_cell_by_cell(column.astype(str))
        if numbers is not None and np.isinf(numbers).any():
            raise _fault(column, np.isinf(numbers), "is infinite; mend the cell or leave it empty")
        return numbers

    def _might_be_grouped(self, column: pd.Series) -> bool:
        """Beside semicolons, 1.234 may well be a thousand and more."""
        return self.table.attrs.get("delimiter") == ";" and "." in "".join(column)

    def _read_cell_by_cell(self, column: pd.Series) -> pd.Series | None:
        cleaned = {cell: _clean(cell) for cell in column.unique() if cell.casefold() not in MISSING}
        others = [cell for cell, text in cleaned.items() if not _NUMBER.fullmatch(text)]
        if len(others) > 20 and all(_WITH_UNIT.fullmatch(cleaned[cell]) for cell in others):
            raise _fault(column, column.isin(others), "has a unit; remove it, or list the column in data.categorical")
        if others and 2 * column.isin(others).sum() >= column.isin(cleaned).sum():
            return None
        if others:
            remedy = "mend the cell, or list the column in data.categorical"
            raise _fault(column, column.isin(others), f"is no number, unlike most of its column; {remedy}")
        readable = {mark: [c for c, t in cleaned.items() if form.fullmatch(t)] for mark, form in _WRITTEN_WITH.items()}
        if not any(readable.values()) and cleaned:
            return None
        mark = self.decimal or self._decimal_mark(column, {m: set(cells) for m, cells in readable.items()})
        if wrong := cleaned.keys() - readable[mark]:
            raise _fault(column, column.isin(wrong), f"is no number with the decimal mark {mark!r}; see data.decimal")
        grouping = "," if mark == "." else "."
        values = {cell: float(text.replace(grouping, "").replace(mark, ".")) for cell, text in cleaned.items()}
        return column.map(values).astype(float)

    def _decimal_mark(self, column: pd.Series, readable: dict[str, set[str]]) -> str:
        if readable["."] != readable[","]:
            return max(readable, key=lambda mark: len(readable[mark]))
        marked = [cell for cell in readable["."] if "." in cell or "," in cell]
        if not marked:
            return "."
        # Cells such as 1,234 read both ways, so the other columns must decide.
        cells = {_clean(cell) for cell in self.table.head(1000).to_numpy().ravel()}
        readings = ([m for m, form in _WRITTEN_WITH.items() if form.fullmatch(cell)] for cell in cells)
        evidence = {marks[0] for marks in readings if len(marks) == 1}
        if len(evidence) == 1:
            return evidence.pop()
        if not evidence and self.table.attrs.get("delimiter") != ";" and "," not in "".join(marked):
            return "."
        raise _fault(column, column.isin(marked), 'could be read two ways; set data.decimal to "." or ","')


def _clean(cell: str) -> str:
    return _DECORATION.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")


def looks_like_times(column: pd.Series) -> bool:
    sample = column.head(100).astype(str)
    pattern = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}:\d{2}|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2}|[A-Za-z]{3,9} \d{1,2}, "
    return bool(sample.str.match(pattern).mean() > 0.8)


def time_ranks(column: pd.Series, numbers: NumberReader, date_format: str | None) -> np.ndarray:
    """Each row's place in time."""
    if column.dtype.kind in "iuM":
        readings = [column]
    elif date_format or looks_like_times(column) or (values := numbers.read(column)) is None:
        readings = _as_times(column, date_format)
    else:
        readings = [values]
    whole = [reading.rank(method="dense").to_numpy() for reading in readings if reading.notna().all()]
    if not whole:
        closest = min(readings, key=lambda reading: reading.isna().sum())
        raise _fault(column, closest.isna(), "is no time or number; mend the cell, or set data.date_format")
    if any((ranks != whole[0]).any() for ranks in whole):
        remedy = 'set data.date_format, such as "%d/%m/%Y"'
        raise _fault(column, whole[0] != whole[-1], f"could have the day or the month first; {remedy}")
    return whole[0]


def _as_times(column: pd.Series, date_format: str | None) -> list[pd.Series]:
    first = str(column.iloc[0])
    if date_format:
        formats = [date_format]
    elif re.match(r"\d{4}-\d\d-\d\d", first):
        formats = ["ISO8601"]
    elif re.fullmatch(r"\d+:\d\d:[\d.]+", first):
        return [pd.to_timedelta(column, errors="coerce")]
    else:
        with warnings.catch_warnings(action="ignore"):
            orders = (False,) if re.match(r"\d{4}", first) else (False, True)
            formats = [guess_datetime_format(first, dayfirst=dayfirst) or "%H:%M" for dayfirst in orders]
    try:
        return [pd.to_datetime(column, format=form, errors="coerce", utc=True) for form in formats]
    except ValueError as error:
        raise InputError(f"data.date_format: {error}") from None


def require_filled(column: pd.Series, role: str) -> pd.Series:
    if (empty := column.isna() | (column.astype(str) == "")).any():
        raise _fault(column, empty, f"is empty, and each row needs its {role}; fill the cell or remove the row")
    return column


def require_one_spelling(column: pd.Series) -> pd.Series:
    """Cat, cat and "cat." may be three categories, but are more likely one."""
    first: dict[str, str] = {}
    for name in column.dropna().unique():
        if (other := first.setdefault(fold(name).rstrip("."), name)) != name:
            remedy = "spell them alike, or list the column in data.categorical to keep them apart"
            raise _fault(column, column == name, f"is nearly {other!r}; {remedy}")
    return column


def _fault(column: pd.Series, faulty: pd.Series | np.ndarray, problem: str) -> InputError:
    first = int(np.argmax(faulty))
    return InputError(f"line {column.index[first]}, column {column.name!r}: {str(column.iloc[first])!r} {problem}")
