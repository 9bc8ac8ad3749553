"""Metrics that compare labels, predictions and codes."""

import statistics
from collections.abc import Callable

import numpy as np

from evohtm.inputs import Metrics
from evohtm.trial import Resampled

ONE_SHOT, DRAWS = "one_shot_accuracy", 100
"""It is the mean over so many draws of the labelled rows."""


def class_accuracies(labels: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels that occur, and the share of each one's rows that were predicted right."""
    present, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return present, np.bincount(index, labels == predicted) / sizes


def accuracies(labels: np.ndarray, predicted: np.ndarray) -> Metrics:
    balanced = class_accuracies(labels, predicted)[1].mean()
    return {"accuracy": float(np.mean(labels == predicted)), "balanced_accuracy": float(balanced)}


def mean_squared_error(targets: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean((targets - predicted) ** 2))


def overlaps(codes: np.ndarray, labels: np.ndarray) -> Metrics:
    """Return the mean share of columns that two rows have in common, within an object and between objects.

    A column that n rows use is shared by n (n − 1) ordered pairs of them, so no pair need be visited.
    """

    def pairs(values: np.ndarray) -> int:
        dense = values.max() < 10 * values.size
        counts = np.bincount(values.ravel()) if dense else np.unique(values, return_counts=True)[1]
        return int(counts @ (counts - 1))

    rows, k = codes.shape
    within, pairs_within = pairs(labels[:, None] * (int(codes.max()) + 1) + codes), pairs(labels)
    return {
        "intra_overlap": within / max(1, k * pairs_within),
        "inter_overlap": (pairs(codes) - within) / max(1, k * (rows * (rows - 1) - pairs_within)),
    }


def step_overlaps(codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the share of each row's columns that the row before it had too, or NaN where a sequence starts."""
    both = np.sort(np.hstack([codes, np.roll(codes, 1, axis=0)]), axis=1)
    return np.where(starts, np.nan, np.count_nonzero(both[:, 1:] == both[:, :-1], axis=1) / codes.shape[1])


def one_shot_hits(
    likeness: Callable[[np.ndarray], np.ndarray], training_labels: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return each row's chance of being most like the one labelled row of its own object. Ties share the chance.

    `likeness` takes training rows and returns [row, training row]. The draws are the same for every method.
    """
    order = np.argsort(training_labels, kind="stable")
    objects, firsts, sizes = np.unique(training_labels[order], return_index=True, return_counts=True)
    draws, total = order[firsts + np.random.default_rng(0).integers(sizes, size=(DRAWS, len(sizes)))], 0.0
    for some in np.array_split(draws, min(DRAWS, 1 + draws.size * len(labels) // 10**7)):
        alike = likeness(some.ravel()).reshape(len(labels), *some.shape)
        best = alike == alike.max(axis=2, keepdims=True)
        total += ((best & (labels[:, None, None] == objects)).any(axis=2) / best.sum(axis=2)).sum(axis=1)
    return np.asarray(total) / DRAWS


def mean_of_known(values: np.ndarray) -> float:
    """Return the mean of the values that are not NaN, or 0 if there are none."""
    return float(np.nansum(values) / max(1, np.count_nonzero(~np.isnan(values))))


def mean_of_folds(folds: list[Metrics]) -> Metrics:
    """Return the mean of each metric. A single fold is returned as it is."""
    return folds[0] if len(folds) == 1 else {name: statistics.mean(fold[name] for fold in folds) for name in folds[0]}


def table_scores(
    truth: np.ndarray, predicted: np.ndarray, regress: bool, jackknife: list[np.ndarray], **more: float
) -> Metrics:
    """Return the error or the accuracies of predictions for some rows, and `more` metrics, with their jackknife."""

    def scores(subset: np.ndarray | slice) -> Metrics:
        if regress:
            return {"mse": mean_squared_error(truth[subset], predicted[subset])}
        return accuracies(truth[subset], predicted[subset])

    return Resampled(scores(slice(None)) | more, map(scores, jackknife))
