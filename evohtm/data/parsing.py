"""From a [data] table to a data set, once per search."""

from pathlib import Path

import numpy as np
import pandas as pd

from evohtm.data import cells, roles, splits
from evohtm.data.dataset import Dataset, Rows
from evohtm.data.files import read_table
from evohtm.data.settings import DataSettings, find_column
from evohtm.errors import InputError
from evohtm.inputs import Params
from evohtm.models.scaling import Scales

MAX_CATEGORIES = 1000
FEW_LABELS = 20
"""Up to this many different numbers in the label column are always classes."""


def load_dataset(values: Params, folder: Path) -> Dataset:
    try:
        settings = DataSettings.parse(values, strict=True)
    except InputError as error:
        raise InputError(f"[data]: {error}") from None
    table = read_table(settings, folder)
    try:
        return _Parser(table, settings).dataset()
    except InputError as error:
        raise InputError(f"{settings.path}: {error}") from None


class _Parser:
    def __init__(self, table: pd.DataFrame, settings: DataSettings) -> None:
        if len(table) < 3:
            raise InputError(f"it has {len(table)} rows of data, too few to train, select and test")
        self.table, self.settings = table, settings
        self.numbers = cells.NumberReader(table, settings.decimal)
        self.categorical = self._columns("categorical")
        given = {role: getattr(settings, role) for role in ("label", "group", "order")}
        self.special = {role: find_column(name, table.columns, role) for role, name in given.items() if name}
        self.roles = {name: role for role, name in self.special.items()}
        if len(self.roles) < len(self.special):
            raise InputError("data.label, data.group and data.order must be different columns")

    def _columns(self, setting: str) -> list[str]:
        names = getattr(self.settings, setting) or ()
        return [name if name in self.table else find_column(name, self.table.columns, setting) for name in names]

    def dataset(self) -> Dataset:
        features = self._features()
        labels, label_names = self._codes("label")
        targets = self._targets()
        many = len(label_names) > FEW_LABELS and not np.isnan(targets).all()
        continuous = many and (len(label_names) > len(labels) / 5 or bool((targets % 1).any()))
        parts, split, order, groups = self._split(np.zeros_like(labels) if continuous else labels)
        rows = [order[parts[order] == part] for part in (splits.TRAINING, splits.SELECTION, splits.TEST)]
        if not all(map(len, rows)):
            raise InputError(f"split {split}, there are too few rows to train, select and test; add more")
        scales = Scales.fit(features.iloc[rows[0]])
        positions = scales.positions(features)
        binary = not scales.category_counts.any() and bool(features.isin((0, 1)).all(axis=None))
        training, selection, test = (
            Rows(positions[part], labels[part], targets[part], None if groups is None else groups[part])
            for part in rows
        )
        notes = self._notes(features, np.isnan(training.positions).all(axis=0))
        if not continuous and (unseen := np.setdiff1d(labels, training.labels)).size:
            notes.append(f"Labels with no training row, whose rows count as errors: {_some(label_names, unseen)}")
        column_roles = {name: self.roles.get(name, "not in data.features") for name in self.table.columns}
        names = list(features.columns)
        return Dataset(
            training, selection, test, scales, names, label_names, binary, continuous, split, column_roles, notes
        )

    def _features(self) -> pd.DataFrame:
        chosen = self._columns("features") or self.table.attrs.get("features")
        features, doubtful = {}, {}
        for name in chosen or self.table.columns:
            if name in self.special.values():
                continue
            guessing = not chosen and name not in self.categorical
            if guessing and (reason := roles.unfit_by_look(self.table[name])):
                self.roles[name] = f"left out as {reason}"
                continue
            column = self._feature(name)
            if guessing and (reason := roles.unfit_by_values(column)):
                self.roles[name] = f"left out as {reason}"
                doubtful[name] = column
            else:
                features[name] = column if column.dtype == float else self._spelled(column)
        # A rising column is what a curve is fitted to, if there is nothing else.
        features = features or {name: column for name, column in doubtful.items() if column.dtype == float}
        if not features:
            raise InputError("no column is left to be a feature; name some in data.features")
        for name, column in features.items():
            self.roles[name] = "feature: numbers" if column.dtype == float else "feature: categories"
            if column.dtype != float and column.nunique() > MAX_CATEGORIES:
                raise InputError(
                    f"column {name!r} passes the limit of {MAX_CATEGORIES:,} categories; see data.features"
                )
        return pd.DataFrame(features)

    def _feature(self, name: str) -> pd.Series:
        column = self.table[name]
        numbers = None if name in self.categorical else self.numbers.read(column)
        return column.astype(str).where(column != "").astype(object) if numbers is None else numbers

    def _spelled(self, column: pd.Series) -> pd.Series:
        return column if column.name in self.categorical else cells.require_one_spelling(column)

    def _codes(self, role: str) -> tuple[np.ndarray, list[str]]:
        """A column's values, numbered in the order in which they first appear."""
        column = cells.require_filled(self.table[self.special[role]], role).astype(str)
        codes, names = pd.factorize(self._spelled(column))
        return codes.astype(np.int64), list(names)

    def _targets(self) -> np.ndarray:
        """The labels as numbers, if that is what they are. Among few labels, a word is one more class."""
        column = self.table[self.special["label"]]
        many = column.nunique() > FEW_LABELS
        try:
            numbers = None if column.name in self.categorical else self.numbers.read(column)
        except InputError:
            if many:
                raise
            numbers = None
        if numbers is None or (numbers.isna().any() and not many):
            return np.full(len(column), np.nan)
        return cells.require_filled(numbers, "label").to_numpy()

    def _split(self, labels: np.ndarray) -> tuple[np.ndarray, str, np.ndarray, np.ndarray | None]:
        """Each row's part, how that was decided, the order of play, and the groups of a sequence."""
        times = np.arange(len(labels))
        if "order" in self.special:
            times = cells.time_ranks(self.table[self.special["order"]], self.numbers, self.settings.date_format)
        if "group" in self.special:
            groups = self._codes("group")[0]
            return splits.by_group(groups, labels), "by group", np.lexsort((times, groups)), groups
        if "order" in self.special:
            return splits.by_time(times), "in time order", np.argsort(times, kind="stable"), np.zeros_like(labels)
        return splits.by_label(labels), "at random", times, None

    def _notes(self, features: pd.DataFrame, silent: np.ndarray) -> list[str]:
        notes = []
        if silent.all():
            raise InputError("every feature is constant in the training rows; see data.features")
        if silent.any():
            notes.append(
                f"Constant in the training rows, so ignored: {_some(features.columns, np.flatnonzero(silent))}"
            )
        if empty := int(features.isna().to_numpy().sum()):
            notes.append(f"{empty:,} feature cells are empty, and count as unknown.")
        return notes


def _some(names: pd.Index | list[str], indices: np.ndarray) -> str:
    return ", ".join(str(names[i]) for i in indices[:8]) + (", ..." if len(indices) > 8 else ".")
