"""The known anomalies of some series, from NAB's JSON, a table of times, or a column of 0 and 1."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from evohtm.data import cells, times
from evohtm.data.files import read_table
from evohtm.data.series import Series
from evohtm.data.settings import SeriesSettings, find_column, fold
from evohtm.errors import InputError
from evohtm.inputs import read_text
from evohtm.models.streams.rows import seconds

LEAST_ROWS = 10
"""A shorter window is made this long, so that an alarm just after a marked row counts."""


def from_marks(column: pd.Series, series: Series) -> np.ndarray:
    """Return the windows in which a column is 1 or true. An empty cell is 0."""
    text = cells.as_text(column).astype(object).fillna("0").str.casefold().str.replace(r"[.,]0+$", "", regex=True)
    marks = text.map(dict.fromkeys(("0", "false", "no"), 0) | dict.fromkeys(("1", "true", "yes"), 1))
    if marks.isna().any():
        raise cells.fault(column, marks.isna(), "is neither 0 nor 1, as data.windows needs")
    edges = np.flatnonzero(np.diff(marks.to_numpy()[series.places], prepend=0, append=0))
    return _tidy(edges.reshape(-1, 2) - (0, 1), len(series.places))


def from_file(path: Path, series: list[Series], date_format: str | None, notes: list[str]) -> list[np.ndarray]:
    """Return the windows of each series."""
    try:
        table = _read_json(path) if path.suffix.lower() == ".json" else _read_table(path)
        dated = not np.isnan(series[0].rows.times[0])
        spans = np.column_stack([_stamps(table[key], dated, date_format) for key in ("start", "end")])
        if (backward := spans[:, 1] < spans[:, 0]).any():
            raise cells.fault(table["end"], backward, "is before the start")
        owners = table["file"].map({name: _owner(name, series) for name in table["file"].unique()}).to_numpy()
        if (owners < 0).all():
            raise InputError(f"it names none of the series, such as {series[0].name!r}")
        if (owners < 0).any():
            notes.append(f"{(owners < 0).sum():,} windows belong to other series, and are left out.")
        windows = []
        for number, one in enumerate(series):
            stamps, own = np.maximum.accumulate(one.stamps), owners == number
            if (outside := own & ((spans[:, 1] < stamps[0]) | (spans[:, 0] > stamps[-1]))).any():
                raise cells.fault(table["start"], outside, f"lies outside the times of {one.name}")
            rows = np.searchsorted(stamps, spans[own, 0]), np.searchsorted(stamps, spans[own, 1], "right") - 1
            windows.append(_tidy(np.column_stack(rows), len(stamps)))
        return windows
    except InputError as error:
        raise InputError(f"data.windows: {str(error).removeprefix(f'{path}: ')} (in {path})") from None


def _read_json(path: Path) -> pd.DataFrame:
    """Read lists of [start, end] or of single times, by file or as one list. A window's number serves as its line."""
    try:
        content = json.loads(read_text(path))
        by_file = content if isinstance(content, dict) else {"": content}
        rows = [(name, *(w if isinstance(w, list) else (w, w))) for name, windows in by_file.items() for w in windows]
        return _as_text(pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), ["file", "start", "end"]))
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"it needs JSON with a list of [start, end] for each file: {error}") from None


def _read_table(path: Path) -> pd.DataFrame:
    table = read_table(SeriesSettings(path=str(path), label="start"), Path(), verbatim=True)[0]
    columns = {key: table[find_column(key, table.columns, "windows")] for key in ("start", "end")}
    others = [name for name in table.columns if fold(name) in ("file", "series", "name", "group")]
    return _as_text(pd.DataFrame(columns | {"file": table[others[0]] if others else ""}))


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise InputError("it holds no window")
    return table.assign(
        **{key: cells.as_text(table[key]) for key in ("start", "end")}, file=table["file"].astype(object).fillna("")
    )


def _stamps(column: pd.Series, dated: bool, date_format: str | None) -> np.ndarray:
    """Return times in the series' units. Its format of dates, if they fit it, settles whether the day is first."""
    try:
        found = times.read_times(column, ".", date_format)[0]
    except InputError:
        found = times.read_times(column, ".", None)[0]
    if found.dtype.kind in "mM":
        if not dated:
            raise InputError("it has dates, and the series has none; see data.order")
        return seconds(found) if found.dtype.kind == "M" else found.dt.total_seconds().to_numpy()
    dates = times.numbers_as_dates(values := found.to_numpy(float)) if dated else None
    return values if dates is None else dates


def _owner(name: str, series: list[Series]) -> int:
    """Return the series that a name stands for, or -1. Either may leave out folders, and the name its extension."""
    if not name and len(series) > 1:
        raise InputError("with several series, each window needs its file")
    name = "/" + name.replace("\\", "/")
    own = [f"/{one.name}" for one in series]
    matches = [n for n, path in enumerate(own) if path == name] or [
        n
        for n, path in enumerate(own)
        if name == "/" or name.endswith(path) or path.endswith(name) or path.rpartition(".")[0].endswith(name)
    ]
    if len(matches) > 1:
        raise InputError(f"{name[1:]!r} could be any of {[series[n].name for n in matches]}")
    return matches[0] if matches else -1


def _tidy(windows: np.ndarray, rows: int) -> np.ndarray:
    """Return windows in order, none too short, and joined where they overlap."""
    joined: list[list[int]] = []
    for first, last in sorted(windows.tolist()):
        last = min(max(last, first + LEAST_ROWS - 1), rows - 1)
        if joined and first <= joined[-1][1]:
            joined[-1][1] = max(last, joined[-1][1])
        else:
            joined.append([first, last])
    return np.array(joined, int).reshape(-1, 2)
