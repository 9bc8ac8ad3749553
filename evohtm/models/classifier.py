"""The statistical classifier, which learns which columns go with which object."""

from typing import NamedTuple, Self

import numpy as np

from evohtm.models.jit import kernel, step
from evohtm.models.storage import Contents, require

RATE = 0.001
SMOOTHING = 0.05
"""What a label's unused column counts as, relative to the mean use of a column."""
LOGISTIC_PASSES, LOGISTIC_STEPS = 5, 20_000
"""Logistic regression makes at least so many passes and steps."""


class Classifier(NamedTuple):
    """A weight is `weights[label, column] / gains[column]`.

    So decaying all of a column's weights takes one division. The gain is the same for every label,
    and prediction can ignore it.
    """

    weights: np.ndarray
    gains: np.ndarray

    @classmethod
    def new(cls, cols: int, labels: int, rng: np.random.Generator) -> Self:
        return cls(0.005 * (1 - rng.random((labels, cols), np.float32)), np.ones(cols))

    @staticmethod
    def memory_bytes(cols: int, labels: int) -> int:
        return cols * (4 * labels + 8)

    def contents(self) -> Contents:
        return self._asdict()

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        weights, gains = contents["weights"], contents["gains"]
        require(weights.dtype == np.float32 and weights.shape[1:] == gains.shape and (weights > 0).all(), "classifier")
        return cls(weights, gains)

    def fit_balanced(self, codes: np.ndarray, labels: np.ndarray) -> None:
        """Set each weight to the share of the label's rows that use the column: naive Bayes with equal priors.

        The paper's rule multiplies a label's frequency in once per column, and favours the latest rows.
        """
        count, cols = self.weights.shape
        uses = np.bincount((labels[:, None] * cols + codes).ravel(), minlength=count * cols).reshape(count, cols)
        sizes = np.bincount(labels, minlength=count)[:, None]
        self.weights[:] = np.where(sizes > 0, uses / sizes.clip(1) + SMOOTHING * codes.shape[1] / cols, 1e-30)
        self.gains[:] = 1

    def fit_logistic(self, codes: np.ndarray, labels: np.ndarray, rate: float, rng: np.random.Generator) -> None:
        """Fit a softmax over the labels by stochastic gradient descent, drawing each label equally often.

        Unlike counting, it learns to ignore columns that only go with a label by accident. At first, one row
        changes a label's total by at most `rate`.
        """
        sizes = np.bincount(labels, minlength=len(self.weights))
        chances = 1 / sizes[labels] / np.count_nonzero(sizes)
        rows = rng.choice(len(labels), max(LOGISTIC_PASSES * len(labels), LOGISTIC_STEPS), p=chances)
        logarithms = np.zeros(self.weights.shape[::-1], np.float32)
        _descend(logarithms, codes, labels, rows, rate, np.empty(len(self.weights), np.float32))
        self.weights[:] = np.where(sizes[:, None] > 0, np.exp(logarithms.T.clip(-60, 60)), 1e-30)
        self.gains[:] = 1

    def predict(self, codes: np.ndarray) -> np.ndarray:
        """Return, for each row of active columns, the label with the largest product of weights."""
        labels, weights = np.empty(len(codes), np.int64), self.weights.T
        if codes.size < len(weights):  # A few rows need the logarithms of their own columns alone.
            weights, codes = weights[codes.ravel()], np.arange(codes.size, dtype=codes.dtype).reshape(codes.shape)
        _predict(np.log(weights, order="C"), codes, np.empty(len(self.weights), np.float32), labels)
        return labels


@step
def teach(classifier: Classifier, columns: np.ndarray, label: int) -> None:
    weights, gains = classifier
    for column in columns:
        gains[column] *= 1 / (1 - RATE)
        weights[label, column] += RATE * gains[column]
        if gains[column] > 1e12:
            for other in range(len(weights)):
                weights[other, column] = max(weights[other, column] / gains[column], 1e-37)
            gains[column] = 1


@step
def add_up(logarithms: np.ndarray, codes: np.ndarray, row: int, totals: np.ndarray) -> int:
    """Fill in each label's total for one row, and return the label with the highest."""
    for label in range(len(totals)):
        totals[label] = 0
    for column in codes[row]:
        for label in range(len(totals)):
            totals[label] += logarithms[column, label]
    best, highest = 0, totals[0]
    for label in range(len(totals)):
        if totals[label] > highest:
            best, highest = label, totals[label]
    return best


@kernel
def _predict(logarithms: np.ndarray, codes: np.ndarray, totals: np.ndarray, labels: np.ndarray) -> None:
    for row in range(len(codes)):
        labels[row] = add_up(logarithms, codes, row, totals)


@kernel
def _descend(
    logarithms: np.ndarray, codes: np.ndarray, labels: np.ndarray, rows: np.ndarray, first_rate: float, odds: np.ndarray
) -> None:
    for done, row in enumerate(rows):
        highest, summed = odds[add_up(logarithms, codes, row, odds)], 0.0
        for label in range(len(odds)):
            odds[label] = np.exp(max(odds[label] - highest, np.float32(-30)))
            summed += odds[label]
        odds[labels[row]] -= summed
        rate = np.float32(first_rate * (1 - done / len(rows)) / codes.shape[1] / summed)
        for column in codes[row]:
            for label in range(len(odds)):
                logarithms[column, label] -= rate * odds[label]
