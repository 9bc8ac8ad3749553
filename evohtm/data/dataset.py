"""A table as the arrays that workers need."""

import hashlib
from typing import NamedTuple

import numpy as np

from evohtm.errors import InputError
from evohtm.models.scaling import Scales

MAX_CLASSES = 10_000
BLOCKS = 20
STRETCHES = 8
"""One sequence is cut into fewer blocks, since neighbouring rows are alike."""


class Rows(NamedTuple):
    """One part of the split, in the order of play."""

    positions: np.ndarray
    labels: np.ndarray
    targets: np.ndarray  # the labels as numbers, or NaN
    groups: np.ndarray | None  # None if the rows are no sequence


class Dataset(NamedTuple):
    training: Rows
    selection: Rows
    test: Rows
    scales: Scales
    features: list[str]
    label_names: list[str]
    binary: bool
    continuous: bool
    """Whether the label is a quantity rather than a class."""
    split: str
    roles: dict[str, str]
    value_notes: list[str]

    @property
    def notes(self) -> list[str]:
        """On the columns that are left out, and on the values of the others."""
        left_out = {name: role for name, role in self.roles.items() if role.startswith("left out")}
        notes = [f"Column {name!r} is {role}; data.features overrides that." for name, role in left_out.items()]
        return notes + self.value_notes

    def measured(self, held_out: bool) -> Rows:
        return self.test if held_out else self.selection

    def jackknife(self, held_out: bool) -> list[np.ndarray]:
        """Masks of the test rows, each without one block. Rows that are alike by group or time share a block."""
        count, groups = len(self.test.labels), self.test.groups
        if groups is None:
            blocks = np.arange(count) % BLOCKS
        elif groups.min() < groups.max():
            blocks = np.unique(groups, return_inverse=True)[1] % BLOCKS
        else:
            blocks = np.arange(count) * STRETCHES // count
        return [blocks != block for block in np.unique(blocks)] if held_out and count > 1 else []

    @property
    def digest(self) -> str:
        """Of what was read, so that saving the same table another way is no change."""
        arrays = (np.ascontiguousarray(array) for rows in self[:3] for array in rows if array is not None)
        return hashlib.sha256(b"".join(hashlib.sha256(array.data).digest() for array in arrays)).hexdigest()

    def describe(self) -> str:
        sizes = [f"{len(rows.labels):,}" for rows in (self.training, self.selection, self.test)]
        return f"Split {self.split}: {sizes[0]} rows to train, {sizes[1]} to select and {sizes[2]} to test."

    def require_classes(self) -> None:
        if self.continuous or len(self.label_names) > MAX_CLASSES:
            raise InputError(
                f"data.label has {len(self.label_names):,} values, which look like a quantity or pass the limit "
                f'of {MAX_CLASSES:,} classes. List it in data.categorical, or fit it with experiment = "forgetting"'
            )
        if not all(np.isin(rows.labels, self.training.labels).any() for rows in (self.selection, self.test)):
            problem = "the held-out rows share no label with the training rows"
            raise InputError(f"split {self.split}, {problem}; see data.group and data.order")
        for purpose, rows in (("train", self.training), ("select", self.selection), ("test", self.test)):
            if (rows.labels == rows.labels[0]).all():
                raise InputError(
                    f"split {self.split}, the rows to {purpose} on all have the label "
                    f"{self.label_names[rows.labels[0]]!r}; add rows of other classes, or see data.group and data.order"
                )
