"""Metrics that compare labels, predictions and codes."""

import numpy as np

from evohtm.inputs import Metrics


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
