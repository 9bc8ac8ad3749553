"""Dates and times as people write them. What could mean two things is an error."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from evohtm.data.cells import fault, numbers
from evohtm.errors import InputError

_DATE = (
    r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}|\d{4}-\d\d$|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2}"
    r"|(?:\w{3},? )?[A-Za-z]{3,9} \d{1,2},? \d"
)


def time_kind(column: pd.Series) -> str | None:
    """Return "date" or "clock" if most of a column's first cells look like one."""
    if column.dtype.kind in "iufM":
        return "date" if column.dtype.kind == "M" else None
    sample = column.head(100).dropna().tolist()
    kinds = {"date": _DATE, "clock": r"\d{1,2}[:.]\d\d[:.]\d\d|\d{1,2}:\d\d"}
    return next(
        (k for k, form in kinds.items() if sum(bool(re.match(form, c)) for c in sample) > 0.8 * len(sample)), None
    )


def time_ranks(column: pd.Series, decimal: str, date_format: str | None) -> tuple[np.ndarray, str | None]:
    """Return each row's place in time, and the format of the dates. Of two formats, one that keeps them sorted wins."""
    readings: dict[str | None, pd.Series] = {None: column}
    if column.dtype.kind not in "iufM":
        values = None if date_format or time_kind(column) else numbers(column, decimal)
        readings = _as_times(column.astype(object), date_format) if values is None else {None: values}
    whole = {form: times.rank(method="dense").to_numpy() for form, times in readings.items() if times.notna().all()}
    if not whole:
        closest = min(readings.values(), key=lambda times: times.isna().sum())
        raise fault(column, closest.isna(), 'is no time or number; mend it, or set data.date_format or data.order = ""')
    (form, ranks), *others = [item for item in whole.items() if (np.diff(item[1]) >= 0).all()] or whole.items()
    if others and (ranks != others[0][1]).any():
        remedy = 'set data.date_format, such as "%d/%m/%Y"'
        raise fault(column, ranks != others[0][1], f"could have the day or the month first; {remedy}")
    return ranks, form


def _as_times(column: pd.Series, date_format: str | None) -> dict[str | None, pd.Series]:
    first = str(column.iloc[0])
    if not date_format and re.fullmatch(r"\d+:\d\d:[\d.]+", first):
        return {None: pd.to_timedelta(column, errors="coerce")}
    with warnings.catch_warnings(action="ignore"):
        orders = (False,) if re.match(r"\d{4}", first) else (False, True)
        guesses = [guess_datetime_format(first, dayfirst=dayfirst) for dayfirst in orders]
        short_years = [f"{date}{clock}" for date in ("%m/%d/%y", "%d/%m/%y") for clock in ("", " %H:%M", " %H:%M:%S")]
        formats = (
            ["ISO8601"] if re.match(r"\d{4}-\d\d", first) else list(filter(None, guesses)) or ["%H:%M", *short_years]
        )
    try:
        return {
            f: pd.to_datetime(column, format=f, errors="coerce", utc=True)
            for f in ([date_format] if date_format else formats)
        }
    except ValueError as error:
        raise InputError(f"data.date_format: {error}") from None
