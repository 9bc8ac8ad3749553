"""Metrics that compare labels, predictions and codes."""

import statistics

import numpy as np

from evohtm.inputs import Metrics
from evohtm.trial import Resampled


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
        counts = np.unique(values, return_counts=True)[1]
        return int(counts @ (counts - 1))

    rows, k = codes.shape
    within, pairs_within = pairs(labels[:, None] * (int(codes.max()) + 1) + codes), pairs(labels)
    return {
        "intra_overlap": within / max(1, k * pairs_within),
        "inter_overlap": (pairs(codes) - within) / max(1, k * (rows * (rows - 1) - pairs_within)),
    }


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
