"""From a space's [data] to a data set, once per search."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from evohtm.data import splits
from evohtm.data.columns import Columns
from evohtm.data.dataset import Dataset, Rows
from evohtm.data.files import read_table
from evohtm.data.sequences import Sequences
from evohtm.data.settings import DataSettings
from evohtm.errors import InputError
from evohtm.inputs import Params
from evohtm.models.scaling import Scales

SMALL_TABLE, FEW_GROUPS = 2500, 25
"""With at most so many rows or groups, one part to select on is too lucky, so genomes are cross-validated."""
SHORT_SERIES = 50_000
"""The same in time order, where neighbouring rows say little more than one does."""
MANY_PATTERNS = 50
"""With fewer different rows than this, repeats are the nature of the data and no copies."""
BLOCKS, STRETCHES = 20, 8
"""The jackknife's blocks of test rows. Time is cut into fewer, since neighbouring rows are alike."""


def load_dataset(values: Params, folder: Path, as_stream: bool = False) -> Dataset:
    """Read and split the table that `values` describes, guessing whatever they leave open.

    With `as_stream`, the rows stay in their order, and are split one by one, so that each object is in each part.
    """
    settings = DataSettings.of(values)
    settings = settings.guessing(group="", order="", sequence="") if as_stream else settings
    try:
        return _Loader(Columns(*read_table(settings, folder), settings.categorical), as_stream).dataset()
    except InputError as error:
        raise InputError(f"{settings.path}: {error}") from None


class _Loader:
    def __init__(self, columns: Columns, as_stream: bool) -> None:
        self.columns, self.notes, self.as_stream = columns, columns.notes, as_stream
        self.play = Sequences(columns.table, columns.settings)
        self.settings, self.groups, self.ranks = self.play.settings, self.play.groups, self.play.ranks
        self.strata = columns.labels * (self.settings.target == "classes")
        self.units, self.method = self._units()

    def _units(self) -> tuple[np.ndarray | None, str]:
        """Return what must stay on one side of a split, or None to split in time, and the method's name."""
        if self.groups is not None:
            return self.groups, "by group"
        if (
            not self.as_stream
            and (sequences := self.play.sequences) is not None
            and sequences.max() >= splits.FOLDS - 1
        ):
            return sequences, "by sequence"
        if not self.as_stream and self.ranks is not None:
            return None, "in time order"
        copies = pd.factorize(pd.util.hash_pandas_object(self.columns.features, index=False))[0]
        if (
            MANY_PATTERNS <= copies.max() + 1 < len(copies)
            and (self.as_stream or not self.settings.split)
            and self.settings.folds != "0.1.0"
        ):
            self.notes.append(
                f"{len(copies) - copies.max() - 1:,} rows repeat another's features, and stay on its side of a split."
            )
            return copies, "at random"
        return np.arange(len(copies)), "at random"

    def _splits(self) -> tuple[list[splits.Split], splits.Split]:
        """Return the splits that select, and the one that tests."""
        settings, everything = self.settings, np.ones(len(self.strata), bool)
        few = len(everything) <= SMALL_TABLE or (self.groups is not None and self.groups.max() < FEW_GROUPS)
        few |= self.units is None and len(everything) <= SHORT_SERIES
        folds = None
        if settings.folds == "0.1.0":
            folds = splits.folds_of_format_1(self.strata, self.groups, self.ranks)
        elif settings.split:
            folds, self.method = splits.given_folds(self.columns.table[settings.split]), f"by {settings.split!r}"
        if folds is not None and 1 in folds:
            self.settings = settings.guessing(folds=1)
            return splits.cross_validation(folds, 1), (folds == splits.ALWAYS_TRAINING, folds == splits.TEST)
        self.settings = settings.guessing(folds=4 if few else 1)
        count = 1 if self.settings.folds == 1 else 4
        if self.units is None:
            assert self.ranks is not None
            final = (folds != splits.TEST, folds == splits.TEST) if folds is not None else None
            final = final or [(~everything, ~everything), *splits.in_time(self.ranks, everything, splits.FOLDS)][-1]
            return self._with_two_classes(splits.in_time(self.ranks, final[0], 4))[:count], final
        rest = everything if folds is None else folds != splits.TEST
        if (units := pd.factorize(self.units[rest])[0]).max() < 2:
            raise InputError(f'split {self.method}, it takes three groups or more; or set data.group = ""')
        own = splits.assign_folds(self.strata[rest], units)
        if folds is None:
            folds = own
        else:
            folds[rest] = np.where(own == splits.ALWAYS_TRAINING, own, own + 1)
        selection = splits.cross_validation(folds, splits.FOLDS)
        selection = [split for split in selection if self._has_two_classes(split)] or selection
        return selection[: count + (count > 1)], (folds != splits.TEST, folds == splits.TEST)

    def _with_two_classes(self, in_time: list[splits.Split]) -> list[splits.Split]:
        """Return the usable splits, the latest first. The rows of any other are measured with the one before it."""
        usable, unmeasured = [], np.zeros(len(self.strata), bool)
        for training, measured in reversed(in_time):
            unmeasured = unmeasured | measured
            if self._has_two_classes((training, unmeasured)):
                usable.append((training, unmeasured))
                unmeasured = np.zeros_like(unmeasured)
        return usable or in_time[-1:]

    def _has_two_classes(self, split: splits.Split) -> bool:
        return all(rows.any() and (np.ptp(self.strata[rows]) or not self.strata.any()) for rows in split)

    def _scales(self, training: np.ndarray) -> Scales:
        features, shape = self.columns.features, self.settings.shape
        if not shape:
            return Scales.fit(features, training)
        if math.prod(shape) != features.shape[1] or not features.select_dtypes("category").empty:
            raise InputError(
                f"data.shape needs {math.prod(shape):,} columns of numbers as features, and there are "
                f"{features.select_dtypes('number').shape[1]:,} of {features.shape[1]:,}; see data.features"
            )
        return Scales.of_pixels(features, training)

    def dataset(self) -> Dataset:
        columns, features = self.columns, self.columns.features
        order = np.arange(len(features)) if self.as_stream and self.ranks is None else self.play.order()
        masks, final_masks = self._splits()
        *selection, (training, test) = ((order[a[order]], order[b[order]]) for a, b in (*masks, final_masks))
        if not selection or not all(map(len, (*selection[0], training, test))):
            raise InputError(f"split {self.method}, there are too few rows to train, select and test; add more")
        scales = self._scales(training)
        rows = Rows(scales.positions(features), columns.labels, columns.targets, self.play.of_rows)
        blocks = (
            np.arange(len(test)) * STRETCHES // len(test)
            if self.units is None
            else pd.factorize(self.units[test])[0] % BLOCKS
        )
        binary = not scales.category_counts.any() and all(column.isin((0, 1)).all() for _, column in features.items())
        self._note(scales, training, test)
        names = columns.label_names if self.settings.target == "classes" else []
        return Dataset(
            rows,
            order,
            selection,
            (training, test),
            blocks,
            scales,
            names,
            binary,
            self.method,
            self.settings,
            columns.roles,
            self.notes,
        )

    def _note(self, scales: Scales, training: np.ndarray, test: np.ndarray) -> None:
        features, labels, names = self.columns.features, self.columns.labels, self.columns.label_names
        if (silent := np.isnan(scales.span) & (scales.category_counts < 2)).all():
            raise InputError("every feature is constant in the training rows; see data.features")
        if silent.any():
            self.notes.append(
                f"Constant in the training rows, so ignored: {_some(list(features.columns), np.flatnonzero(silent))}"
            )
        if empty := sum(column.isna().sum() for _, column in features.items()):
            self.notes.append(f"{empty:,} feature cells are empty, and count as unknown.")
        for rows, effect in (
            (training, "no training row, whose rows count as errors"),
            (test, "too few rows or groups to test"),
        ):
            if self.settings.target == "classes" and (absent := np.setdiff1d(labels, labels[rows])).size:
                self.notes.append(f"Labels with {effect}: {_some(names, absent)}")


def _some(names: list[str], indices: np.ndarray) -> str:
    return ", ".join(names[i] for i in indices[:8]) + (", ..." if len(indices) > 8 else ".")
