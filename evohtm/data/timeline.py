"""When each row of a file happened, which series it belongs to, and in what order the rows are played."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evohtm.data import cells, times
from evohtm.data.columns import parse_leniently, role_column
from evohtm.data.files import read_table
from evohtm.data.footer import without_footer
from evohtm.data.roles import TIME_NAME
from evohtm.data.settings import SeriesSettings, find_column, fold
from evohtm.errors import InputError
from evohtm.models.streams.rows import CLOCK_CHANGE, seconds

MANY_REPEATS = 0.25
"""If this share of the times repeat, the file may hold several series."""
SERIAL_OF_1970 = 25_569
"""Spreadsheets count dates in days."""
_CALENDAR = re.compile(r"quarter|month|week|(week)?day|hour|minute")


class Timeline:
    """Reads a file and finds its times and groups. `settings` holds each decision, and `notes` any remarks."""

    def __init__(self, settings: SeriesSettings, folder: Path, verbatim: bool = False) -> None:
        self.notes: list[str] = []
        table, read = read_table(settings, folder, verbatim)
        self.table = without_footer(table, self.notes, by_sums=False)
        if self.table.empty:
            raise InputError("it has no rows")
        if len(table.columns) == 1:  # An empty line is then an empty cell.
            self.table = self.table.reindex(range(read.first_line or 1, self.table.index[-1] + 1))
        given: dict[str, Any] = {
            k: find_column(n, table.columns, k) for k in ("label", "order", "group") if (n := getattr(read, k))
        }
        if len(set(given.values())) < len(given):
            raise InputError("data.label, data.order and data.group must be different columns")
        for key in ("features", "categorical"):
            given |= (
                {key: [find_column(name, table.columns, key) for name in getattr(read, key)]}
                if getattr(read, key)
                else {}
            )
        self.settings: SeriesSettings = read.model_copy(update=given)  # type: ignore[assignment]
        self.roles = {name: key for key, name in given.items() if isinstance(name, str)}
        self.dated, self.stamps = self._times()
        self.groups = self._groups()

    def _free(self) -> list[str]:
        return [name for name in self.table.columns if name not in (*self.roles, *(self.settings.features or ()))]

    def _guess_order(self) -> str:
        if dates := [name for name in self._free() if times.time_kind(self.table[name]) == "date"]:
            return max(dates, key=lambda name: self.table[name].nunique())
        for name in self._free() if len(self.table.columns) > 1 else ():
            named, column = TIME_NAME.fullmatch(fold(name)), parse_leniently(self.table[name], self.settings)
            if column.dtype == float and column.notna().all() and (named or name == self.table.columns[0]):
                dated = times.numbers_as_dates(column.to_numpy()) is not None
                if (dated and named) or ((dated or named) and column.is_monotonic_increasing):
                    return name
        return ""

    def _times(self) -> tuple[bool, np.ndarray]:
        """Return whether the rows have dates, and each one's time."""
        if self.settings.order is None:
            self.settings = self.settings.guessing(order=self._guess_order())
        if not (name := self.settings.order):
            return False, np.arange(len(self.table), dtype=float)
        self.roles[name] = "order"
        found, form = times.read_times(self.table[name], self.settings.decimal or ".", self.settings.date_format)
        self.settings = self.settings.guessing(date_format=form)
        if found.dtype.kind == "m":
            return True, found.dt.total_seconds().to_numpy()
        if found.dtype.kind != "M":
            dates = times.numbers_as_dates(values := found.to_numpy(float))
            if re.search("date|stamp", fold(name)) and 20_000 < values.min() <= values.max() < 80_000:
                dates = np.round((values - SERIAL_OF_1970) * 86_400)
            return (False, values) if dates is None else (True, dates)
        stamps = seconds(found)
        clocks = [name for name in self._free() if times.time_kind(self.table[name]) == "clock"]
        if clocks and not (stamps % 86_400).any():
            self.roles[clocks[0]] = "time of day"
            clock = times.read_times(self.table[clocks[0]], ".", None)[0]
            stamps += clock.dt.total_seconds().to_numpy() if clock.dtype.kind == "m" else seconds(clock) % 86_400
        return True, stamps

    def _groups(self) -> dict[str, np.ndarray]:
        """Return the rows of each series in the file, by the name of its group."""
        if self.settings.group is None and pd.Series(self.stamps).duplicated().mean() > MANY_REPEATS:
            for name in (name for name in self._free() if not _CALENDAR.fullmatch(fold(name))):
                pairs = pd.DataFrame({"time": self.stamps, "group": self.table[name].to_numpy()})
                few = pairs["group"].nunique() <= 2 * pairs["time"].value_counts().max()
                if few and pairs.duplicated().mean() < MANY_REPEATS / 10:
                    self.settings = self.settings.guessing(group=name)
                    self.notes.append(
                        f'Each {name!r} is taken as a series of its own. If it is not, set data.group = "".'
                    )
                    break
        self.settings = self.settings.guessing(group="")
        if not (name := self.settings.group or ""):
            return {"": np.arange(len(self.table))}
        self.roles[name] = "group"
        column = role_column(self.table[name], "group")
        return {str(group): np.asarray(rows) for group, rows in column.groupby(column, observed=True).indices.items()}

    def _in_time_order(self, places: np.ndarray) -> np.ndarray:
        """Sort some rows, unless the only step back in time is a clock that was set back."""
        stamps = self.stamps[places]
        behind, repeated = np.maximum.accumulate(stamps) - stamps, pd.Series(stamps).duplicated().to_numpy()
        if not behind.any():
            return places
        column = self.table[self.settings.order].iloc[places]
        line = column.index[int(np.argmax(behind > 0))]
        if repeated.mean() > MANY_REPEATS:
            remedy = "name the column that tells the series apart as data.group, or sort the rows"
            raise cells.fault(column, behind > 0, f"goes back in time, and many times repeat; {remedy}")
        if self.dated and behind.max() <= CLOCK_CHANGE and repeated[behind > 0].all():
            self.notes.append(f"On line {line} the clock is set back. The rows are taken as they come.")
            return places
        self.notes.append(f"Line {line} is earlier than a line above it. The rows are taken in time order.")
        return places[np.argsort(stamps, kind="stable")]
