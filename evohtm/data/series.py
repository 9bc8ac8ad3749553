"""One file as time series: which of its columns are values and inputs."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from evohtm.data import cells, times
from evohtm.data.columns import parse_column
from evohtm.data.roles import missing_codes
from evohtm.data.settings import SeriesSettings, fold
from evohtm.data.timeline import Timeline
from evohtm.errors import InputError
from evohtm.models.streams.pipeline import Rows
from evohtm.models.streams.rows import LARGEST, category_codes

MAX_CATEGORIES = 50
"""Text with more different values is no feature unless it is named as one."""
_MARKS = re.compile(r"anomal|outlier|label|alarm|fault|failure|attack|incident|class|target")
_ROW_NUMBER = re.compile(r"unnamed:?_\d+|id|index|idx|no\.?|nr\.?|n|#|row.*|step|1")


class Series(NamedTuple):
    """One time series, in time order."""

    name: str
    rows: Rows
    stamps: np.ndarray
    """Each row's time as the file gives it: seconds since 1970, a number, or else its place from 0."""
    places: np.ndarray
    """Where each row is in the file's table."""
    windows: np.ndarray = np.empty((0, 2), int)
    """The first and the last row of each known anomaly."""


class SeriesFile(Timeline):
    """A file's values, along its timeline.

    With `forecasting`, other columns are inputs by default. Otherwise they are watched only if no label is named.
    """

    def __init__(self, settings: SeriesSettings, folder: Path, forecasting: bool, verbatim: bool = False) -> None:
        super().__init__(settings, folder, verbatim)
        self.numbers, self.categories = self._values(forecasting)
        self.roles = {name: self.roles.get(name, "not in data.features") for name in self.table.columns}

    def _values(self, forecasting: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns of numbers, the label first, and the codes of the columns of text."""
        settings = self.settings
        if settings.windows and (marks := [name for name in self._free() if fold(name) == fold(settings.windows)]):
            self.roles[marks[0]] = "windows"
        guessing = not settings.label or (settings.features is None and forecasting)
        usable = [column for name in self._free() if guessing and (column := self._usable(name)) is not None]
        if not settings.label:
            if not (numeric := [str(column.name) for column in usable if column.dtype == float]):
                raise InputError("besides the time it has no column of numbers")
            if forecasting and len(numeric) > 1:
                raise InputError(f"name the column to forecast with --label; it could be any of {numeric}")
            settings = settings.model_copy(update={"label": numeric[0]})
        chosen = [str(c.name) for c in usable if forecasting or c.dtype == float]
        names = [n for n in (chosen if settings.features is None else settings.features) if n != settings.label]
        if names and settings.features is None:
            self.notes.append(f"Besides {settings.label!r} it uses {', '.join(map(repr, names))}; see data.features.")
        self.settings = settings = settings.model_copy(update={"features": names})
        columns = [parse_column(self.table[name], settings) for name in (settings.label, *names)]
        if forecasting and settings.missing is None:  # To a detector, such a code is an anomaly.
            found = missing_codes({str(column.name): column for column in columns if column.dtype == float})
            self.settings = settings = settings.guessing(missing=found)
            self.notes += [f"In column {name!r}, {codes[0]:g} stands for no value." for name, codes in found.items()]
            columns = [parse_column(column, settings) if column.name in found else column for column in columns]
        if columns[0].dtype != float or columns[0].isna().all():
            raise InputError(f"the column {settings.label!r} must hold numbers")
        for column in columns:
            if column.dtype == float and (huge := column.abs() > LARGEST).any():
                raise cells.fault(column, huge, f"is beyond the limit of {LARGEST:g}")
            self.roles[str(column.name)] = "feature: numbers" if column.dtype == float else "feature: categories"
        self.roles[settings.label] = "label"
        if empty := columns[0].isna().sum():
            self.notes.append(f"{empty:,} rows have no value, the first on line {columns[0].isna().idxmax()}.")
        numbers = np.column_stack([column for column in columns if column.dtype == float])
        return numbers, category_codes([column for column in columns if column.dtype != float], len(numbers))

    def _usable(self, name: str) -> pd.Series | None:
        """Return a column that has no role, unless it is unfit to be a value or an input."""
        column = parse_column(self.table[name], self.settings)
        if column.dtype != float:
            fit = not times.time_kind(column) and column.nunique() <= MAX_CATEGORIES
        elif len(self._free()) == 1 and not self.settings.label:
            fit = True
        elif _MARKS.search(fold(name)) and column.dropna().isin((0, 1)).all():
            self.roles[name], fit = "left out as marks of anomalies", False
            self.notes.append(f"Column {name!r} is left out, since it seems to mark the anomalies.")
        else:
            fit = column.count() > 0 and not (_ROW_NUMBER.fullmatch(fold(name)) and (column.diff()[1:] == 1).all())
        return column if fit else None

    def series(self, name: str) -> list[Series]:
        """Return each series in the file, named after it and its group."""
        found = []
        for group, places in self.groups.items():
            places = self._in_time_order(places)
            stamps = self.stamps[places] if self.settings.order else np.arange(len(places), dtype=float)
            rows = Rows(
                stamps if self.dated else np.full(len(places), np.nan), self.numbers[places], self.categories[places]
            )
            found.append(Series(f"{name}/{group}" if group else name, rows, stamps, places))
        return found
