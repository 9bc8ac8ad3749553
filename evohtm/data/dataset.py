"""A table as the arrays that workers need."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evohtm.data.settings import DataSettings
from evohtm.errors import InputError
from evohtm.models.scaling import Scales

MAX_CLASSES = 10_000


def digest_of(arrays: Iterable[np.ndarray]) -> str:
    """Return one SHA-256 for the contents of some arrays."""
    digests = (hashlib.sha256(np.ravel(array).data).digest() for array in arrays)
    return hashlib.sha256(b"".join(digests)).hexdigest()


class Rows(NamedTuple):
    """Some rows, in the order of play."""

    positions: np.ndarray
    labels: np.ndarray
    targets: np.ndarray  # the labels as numbers, or NaN
    sequences: np.ndarray | None  # None if the rows are no sequence

    def take(self, numbers: np.ndarray) -> Rows:
        return Rows(*(None if array is None else array[numbers] for array in self))  # type: ignore[arg-type]


class Dataset(NamedTuple):
    """A table with its splits, each of which is the numbers of the rows to train on and of those to measure on."""

    rows: Rows
    order: np.ndarray
    selection: list[tuple[np.ndarray, np.ndarray]]
    final: tuple[np.ndarray, np.ndarray]
    blocks: np.ndarray
    """For each test row, its block of rows that are alike by group, time or being copies."""
    scales: Scales
    label_names: list[str]
    binary: bool
    method: str
    settings: DataSettings
    roles: dict[str, str]
    notes: list[str]

    @property
    def ordered(self) -> bool:
        """Whether a row follows from the one before it. The rows of a mere group may be in any order."""
        return bool(self.settings.order or self.settings.sequence not in ("", self.settings.group))

    def splits(self, held_out: bool) -> Iterator[tuple[Rows, Rows]]:
        """Yield the rows to train on and to measure on: once for the test, or for each fold that selects."""
        for training, measured in [self.final] if held_out else self.selection:
            yield self.rows.take(training), self.rows.take(measured)

    def jackknife(self, held_out: bool) -> list[np.ndarray]:
        """Return masks of the test rows, each without one block."""
        return [self.blocks != block for block in np.unique(self.blocks)] if held_out and self.blocks.any() else []

    @property
    def digest(self) -> str:
        """Of what was read, so that saving the same table another way is no change."""
        more = [] if self.settings.folds == "0.1.0" else [self.final[0]]
        parts = (self.rows.take(numbers) for numbers in (*self.selection[0], self.final[1], *more))
        return digest_of(array for rows in parts for array in rows if array is not None)

    def describe(self) -> str:
        """Return the split in a sentence."""
        (training, selection), (final, test), folds = self.selection[0], self.final, len(self.selection)
        one = f"{len(training):,} rows to train, {len(selection):,} to select"
        several = f"{len(final):,} rows to train and select in {folds} folds,"
        return f"Split {self.method}: {several if folds > 1 else one} and {len(test):,} to test."

    def require_classes(self) -> None:
        """Raise InputError unless the labels are classes that the split can tell apart."""
        if self.settings.target == "quantity" or len(self.label_names) > MAX_CLASSES:
            raise InputError(
                f"data.label is a quantity, or passes the limit of {MAX_CLASSES:,} classes. "
                'Set data.target = "classes", or fit it with experiment = "forgetting"'
            )
        remedy = "add rows of other classes, or see data.group and data.order"
        for purpose, numbers in zip(("train", "select", "test"), (*self.selection[0], self.final[1]), strict=True):
            if not np.isin(labels := self.rows.labels[numbers], self.rows.labels[self.final[0]]).any():
                raise InputError(
                    f"split {self.method}, the rows to {purpose} on share no label with training; {remedy}"
                )
            if (labels == labels[0]).all():
                label = self.label_names[labels[0]]
                raise InputError(
                    f"split {self.method}, the rows to {purpose} on all have the label {label!r}; {remedy}"
                )
