"""Users' rows and data frames as the arrays that a pipeline takes."""

import datetime
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from evohtm.errors import InputError
from evohtm.models.streams.pipeline import Rows

CLOCK_CHANGE = 3600
"""Time may step back by so many seconds, as when summer time ends."""
LARGEST = 1e100
_EPOCH = datetime.datetime(1970, 1, 1)
_NO_CATEGORIES = np.empty((1, 0), np.int64)


def category_codes(columns: Sequence[pd.Series], rows: int) -> np.ndarray:
    """Return a table with an integer for each cell that follows from its text alone, and 0 for an empty one."""
    codes = np.empty((rows, len(columns)), np.int64)
    for number, column in enumerate(columns):
        places, names = pd.factorize(column)
        codes[:, number] = np.array([*map(_code, names), 0])[places]
    return codes


def _code(name: Any) -> int:
    return 0 if pd.isna(name) else 1 + zlib.crc32(str(name).encode(errors="replace"))


def seconds(times: Any) -> np.ndarray:
    """Return dates as seconds since 1970. Those with a time zone count in UTC."""
    return (
        (pd.DatetimeIndex(pd.to_datetime(times, utc=True, format="ISO8601")) - pd.Timestamp(0, tz="UTC"))
        / pd.Timedelta(seconds=1)
    ).to_numpy(float, copy=True)


def _second(time: Any) -> float:
    """Return what `seconds` does for one time, many times as fast. A number is a count of seconds already."""
    if time is None:
        return math.nan
    try:
        if isinstance(time, str | np.datetime64):
            time = datetime.datetime.fromisoformat(str(time))
        if isinstance(time, datetime.date) and not isinstance(time, datetime.datetime):
            time = datetime.datetime.combine(time, datetime.time())
        if isinstance(time, datetime.datetime):
            time = time.timestamp() if time.tzinfo or type(time) is pd.Timestamp else (time - _EPOCH).total_seconds()
        if math.isfinite(time):
            return float(time)
    except TypeError, ValueError:
        pass
    raise InputError(f"{time!r} is no time; give a datetime, text such as 2024-01-31 12:00, or seconds since 1970")


@dataclass
class Columns:
    """The names of a stream's columns, which its first row or frame settles."""

    numbers: list[str] | None = None
    categories: list[str] | None = None

    def row(self, value: Any, time: Any) -> Rows:
        """Convert one row: a number, a list of numbers, or a dict of numbers and text."""
        codes = _NO_CATEGORIES
        if isinstance(value, Mapping | pd.Series):
            value = {str(name): cell for name, cell in value.items()}
            numbers, categories = self._settle({name: not isinstance(cell, str) for name, cell in value.items()})
            codes = np.array([[_code(value[name]) for name in categories]], np.int64)
            value = [value[name] for name in numbers]
        return Rows(np.array([_second(time)]), _numbers([value], 1), codes)

    def frame(self, data: Any, times: Any) -> Rows:
        """Convert a frame, a series or an array. Without `times`, its column or index of dates gives them."""
        table = pd.DataFrame(data).rename(columns=str)
        dates = [name for name, kind in table.dtypes.items() if kind.kind == "M"]
        if times is None and len(dates) > 1:
            raise InputError(f"the columns {dates} all hold dates; name one as `times`")
        if isinstance(times := dates[0] if times is None and dates else times, str):
            if times not in table:
                raise InputError(f"times: there is no column {times!r}")
            table, times = table.drop(columns=times), table[times]
        elif times is None and isinstance(table.index, pd.DatetimeIndex):
            times = table.index
        numbers, categories = self._settle({str(n): k.kind in "biuf" for n, k in table.dtypes.items() if k.kind != "M"})
        for name in categories:
            if (first := table[name].dropna().head(1).astype(str)).str.match(r"\d+[-/.]\d+[-/.]\d+").any():
                raise InputError(f"the column {name!r} holds text such as {first.iloc[0]}; name it as `times`")
        codes = category_codes([table[name] for name in categories], len(table))
        values = _numbers(table[numbers].replace({pd.NA: np.nan}), len(table))
        return Rows(_times(times, len(table)), values, codes)

    def _settle(self, numeric: Mapping[str, bool]) -> tuple[list[str], list[str]]:
        if self.numbers is None or self.categories is None:
            if not any(numeric.values()):
                raise InputError("a row needs a number")
            self.numbers, self.categories = ([n for n in numeric if numeric[n] == wanted] for wanted in (True, False))
        if missing := [name for name in (*self.numbers, *self.categories) if name not in numeric]:
            raise InputError(f"the column {missing[0]!r}, which earlier rows had, is missing")
        return self.numbers, self.categories


def _numbers(values: Any, rows: int) -> np.ndarray:
    try:
        numbers = np.array(values, float, order="C").reshape(rows, -1 if rows else 1)
    except (TypeError, ValueError) as error:
        raise InputError(f"a value must be a number, or None or NaN if it is missing: {error}") from None
    if not numbers.shape[1] or any(abs(number) > LARGEST for number in numbers.ravel().tolist()):
        raise InputError(f"a row needs a number, and none may be infinite or beyond {LARGEST:g}")
    return numbers


def _times(times: Any, rows: int) -> np.ndarray:
    if times is None:
        return np.full(rows, np.nan)
    try:
        found = np.array(times, float) if rows and isinstance(next(iter(times)), Real) else seconds(times)
    except ValueError:
        raise InputError(
            "times must be written as in 2024-01-31 12:00; convert others with pandas.to_datetime"
        ) from None
    if found.shape != (rows,) or not np.isfinite(found).all():
        raise InputError("every row needs one time")
    return found
