"""Dates and times as people write them. What could mean two things is an error."""

import itertools
import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from evohtm.data.cells import fault, numbers
from evohtm.errors import InputError
from evohtm.models.streams.rows import seconds

_DATE = (
    r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}|\d{4}-\d\d$|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2}"
    r"|(?:\w{3},? )?[A-Za-z]{3,9} \d{1,2},? \d"
)
_SHORT_DATES = ("", "%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%y", "%d %b %y")
_CLOCKS = ("", "%H:%M", "%H:%M:%S")
"""Formats that pandas does not guess."""


def time_kind(column: pd.Series) -> str | None:
    """Return "date" or "clock" if most of a column's first cells look like one."""
    if column.dtype.kind in "iufM":
        return "date" if column.dtype.kind == "M" else None
    sample = column.head(100).dropna().tolist()
    kinds = {"date": _DATE, "clock": r"\d{1,2}[:.]\d\d[:.]\d\d|\d{1,2}:\d\d"}
    return next(
        (k for k, form in kinds.items() if sum(bool(re.match(form, c)) for c in sample) > 0.8 * len(sample)), None
    )


def read_times(column: pd.Series, decimal: str, date_format: str | None) -> tuple[pd.Series, str | None]:
    """Return a column as dates, durations or numbers, and the format of the dates.

    Of two formats, one that keeps the rows sorted wins, and then the one that spaces them most evenly.
    """
    readings: dict[str | None, pd.Series] = {None: column}
    if column.dtype.kind not in "iufM":
        values = None if date_format or time_kind(column) else numbers(column, decimal)
        readings = _as_times(column.astype(object), date_format) if values is None else {None: values}
    if not (whole := [(times, form) for form, times in readings.items() if times.notna().all()]):
        closest = min(readings.values(), key=lambda times: times.isna().sum())
        raise fault(column, closest.isna(), 'is no time or number; mend it, or set data.date_format or data.order = ""')
    whole = [(t, form) for t, form in whole if t.is_monotonic_increasing or t.is_monotonic_decreasing] or whole
    if len(whole) > 1 and (differ := whole[0][0].rank() != whole[1][0].rank()).any():
        remedy = 'set data.date_format, such as "%d/%m/%Y"'
        raise fault(column, differ, f"could have the day or the month first; {remedy}")
    return whole[0] if len(whole) == 1 else min(whole, key=lambda reading: _unevenness(reading[0]))


def _unevenness(times: pd.Series) -> tuple[float, pd.Timedelta]:
    steps = times.drop_duplicates().sort_values().diff().dropna()
    return (round(steps.max() / steps.median()), steps.max()) if len(steps) else (1, pd.Timedelta(0))


def numbers_as_dates(values: np.ndarray) -> np.ndarray | None:
    """Return seconds since 1970, if the numbers count those or a fraction of them, or are dates such as 20240131."""
    low, high = values.min(), values.max()
    for unit in (1, 1e3, 1e6, 1e9):
        if 0.6e9 * unit < low <= high < min(2.2e9 * unit, 1.3 * low):
            return values / unit
    if 19e6 <= low <= high < 21e6 and not (values % 1).any():
        dates = pd.to_datetime(values.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        return None if dates.hasnans else seconds(dates)
    return None


def _as_times(column: pd.Series, date_format: str | None) -> dict[str | None, pd.Series]:
    first = str(column.iloc[0])
    if not date_format and re.fullmatch(r"\d+:\d\d:[\d.]+", first):
        return {None: pd.to_timedelta(column, errors="coerce")}
    first, half_day = re.split(r"(?i)(\s*[ap]m|)$", first)[:2]
    with warnings.catch_warnings(action="ignore"):
        orders = (False,) if re.match(r"\d{4}", first) else (False, True)
        guesses = [form for dayfirst in orders if (form := guess_datetime_format(first, dayfirst=dayfirst))]
    formats = guesses or [" ".join(parts).strip() for parts in itertools.product(_SHORT_DATES, _CLOCKS) if any(parts)]
    if half_day:
        formats = [form.replace("%H", "%I") + half_day[:-2] + "%p" for form in formats]
    elif re.match(r"\d{4}-\d\d", first):
        formats = ["ISO8601"]
    try:
        return {
            f: pd.to_datetime(column, format=f, errors="coerce", utc=True)
            for f in ([date_format] if date_format else formats)
        }
    except ValueError as error:
        raise InputError(f"data.date_format: {error}") from None
