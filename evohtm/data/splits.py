"""Dividing a table's rows for training, selection and test. The split depends on the data alone."""

import warnings

import numpy as np
import pandas as pd

from evohtm.data.cells import fault
from evohtm.errors import InputError

TEST, ALWAYS_TRAINING = 0, -1
"""A row's fold is one of these, or from 1 to 4."""
FOLDS = 5
FEW_TIMES = 50
"""Up to so many different times, such as years, are shared out evenly, however many rows each has."""
MAX_STRATIFIED_GROUPS = 2000
"""More groups than this take too long to balance one by one, and even out anyway."""
PARTS = {"train": ALWAYS_TRAINING, "training": ALWAYS_TRAINING, "test": TEST, "testing": TEST} | dict.fromkeys(
    ("select", "selection", "val", "valid", "validation", "dev"), 1
)

Split = tuple[np.ndarray, np.ndarray]
"""Masks of the rows to train on and of those to measure on."""


def assign_folds(labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return each row's fold, with the classes spread evenly. Rows of one unit, numbered from 0, stay together."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold  # Slow to import, and no worker splits.

    first = np.unique(units, return_index=True)[1]
    of_unit, count = labels[first], len(first)
    if count <= MAX_STRATIFIED_GROUPS and ((of_unit[units] != labels).any() or np.bincount(of_unit).max() < 3):
        folds, splitter = np.empty(len(labels), int), StratifiedGroupKFold(min(FOLDS, count))
        with warnings.catch_warnings(action="ignore"):  # Of classes with fewer rows than folds.
            for fold, (_, rows) in enumerate(
                splitter.split(labels, labels * (np.bincount(labels).max() >= FOLDS), units)
            ):
                folds[rows] = fold
        return folds
    folds, common = np.empty(count, int), np.bincount(of_unit)[of_unit] >= FOLDS
    # A rare class goes to training first, then to the test, then to selection.
    folds[~common] = pd.Series(of_unit[~common]).groupby(of_unit[~common]).cumcount() - 1
    if len(rows := np.flatnonzero(common)):
        for fold, (_, part) in enumerate(
            StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(rows, of_unit[rows])
        ):
            folds[rows[part]] = fold
    return folds[units]


def cross_validation(folds: np.ndarray, count: int) -> list[Split]:
    """Return a split for each of the first `count` folds that select."""
    return [((folds != TEST) & (folds != fold), folds == fold) for fold in np.unique(folds[folds > 0])[:count]]


def in_time(ranks: np.ndarray, rows: np.ndarray, stretches: int) -> list[Split]:
    """Cut some rows into stretches of time, and return splits that each train on all before the next stretch."""
    from sklearn.model_selection import TimeSeriesSplit

    times = np.unique(ranks[rows])
    times = np.sort(ranks[rows]) if len(times) > FEW_TIMES else times
    if len(times) < 3:
        return []
    ends = [
        (times[before[-1]], times[after[-1]])
        for before, after in TimeSeriesSplit(min(stretches, len(times)) - 1).split(times)
    ]
    return [(rows & (ranks <= last), rows & (ranks > last) & (ranks <= end)) for last, end in ends]


def given_folds(column: pd.Series) -> np.ndarray:
    """Return the folds that the user's own column names."""
    folds = column.astype(str).str.casefold().map(PARTS)
    if folds.isna().any():
        raise fault(column, folds.isna(), "is no part of a split; write train, select or test")
    if not {ALWAYS_TRAINING, TEST} <= set(folds):
        raise InputError(f"data.split: the column {column.name!r} needs rows of train and of test")
    return folds.to_numpy(int, copy=True)


def folds_of_format_1(labels: np.ndarray, groups: np.ndarray | None, ranks: np.ndarray | None) -> np.ndarray:
    """Return the split that runs of format 1 were made with, so that they go on with the same rows."""

    def dealt(labels: np.ndarray) -> np.ndarray:
        order, turns = np.random.default_rng(0).permutation(len(labels)), np.empty(len(labels), int)
        turns[order] = pd.Series(order).groupby(labels[order]).cumcount()
        return np.array([ALWAYS_TRAINING, TEST, 1, ALWAYS_TRAINING, ALWAYS_TRAINING])[turns % 5]

    if groups is not None:
        folds = dealt((by_group := pd.Series(labels).groupby(groups)).first().to_numpy())
        return (folds if by_group.nunique().max() == 1 and 1 in folds else dealt(0 * folds))[groups]
    if ranks is None:
        return dealt(labels)
    return np.array([ALWAYS_TRAINING, 1, TEST])[
        np.searchsorted(np.quantile(ranks, (0.6, 0.8), method="inverted_cdf"), ranks)
    ]
