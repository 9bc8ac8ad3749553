"""A batch of sparse distributed representations."""

from typing import NamedTuple, Self

import numba
import numpy as np
from numpy.typing import ArrayLike

from evohtm.errors import InputError
from evohtm.models.bits import new_seed, random_below
from evohtm.models.jit import kernel


class SDRs(NamedTuple):
    """Row `i` has the bits `bits[starts[i]:starts[i + 1]]` on, each named once."""

    bits: np.ndarray  # int32
    starts: np.ndarray  # int64

    @classmethod
    def empty(cls, rows: int, most: int) -> Self:
        """Return room for a kernel to write rows of at most so many bits."""
        return cls(np.empty(rows * most, np.int32), np.zeros(rows + 1, np.int64))

    def trimmed(self) -> SDRs:
        """Return the batch without the room that is left."""
        return SDRs(self.bits[: self.starts[-1]], self.starts)

    @classmethod
    def from_indices(cls, indices: np.ndarray) -> Self:
        """Build a batch from a table with an SDR's active bits in each row. Negative entries are left out."""
        present = indices >= 0
        return cls._from_counts(indices[present], present.sum(axis=1))

    @classmethod
    def from_dense(cls, dense: np.ndarray) -> Self:
        return cls._from_counts(np.nonzero(dense)[1], np.count_nonzero(dense, axis=1))

    @classmethod
    def from_one(cls, given: ArrayLike, size: int) -> Self:
        """Check a user's SDR, as the indices of its active bits or as `size` booleans."""
        return cls.from_table(np.asarray(given)[None], size)

    @classmethod
    def from_table(cls, given: ArrayLike, size: int) -> Self:
        """Check a table with a user's SDR in each row."""
        table = np.asarray(given)
        if table.shape[1:] == (size,) and (table.dtype == bool or (size > 2 and np.isin(table, (0, 1)).all())):
            return cls.from_dense(table)
        if table.ndim != 2 or (table.size and table.dtype.kind not in "iu"):
            raise InputError(f"an input is a list of bit indices, or {size} booleans")
        if not _distinct_below(table.astype(np.int64, order="C"), np.zeros(size, np.int32)):
            raise InputError(f"an input names each active bit once, from 0 to {size - 1}")
        return cls(table.astype(np.int32).ravel(), np.arange(len(table) + 1) * table.shape[1])

    @classmethod
    def _from_counts(cls, bits: np.ndarray, counts: np.ndarray) -> Self:
        return cls(np.ascontiguousarray(bits, np.int32), np.append(0, np.cumsum(counts, dtype=np.int64)))

    @property
    def rows(self) -> int:
        return len(self.starts) - 1


@numba.njit(inline="always")  # A step may not return a view.
def active_bits(sdrs: SDRs, row: int) -> np.ndarray:
    """Return one row's bits. Row -1 has none."""
    return sdrs.bits[sdrs.starts[max(row, 0)] : sdrs.starts[row + 1]]


def add_random_bits(taken: np.ndarray, count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return each row of `taken`, followed by `count` random numbers below `size` that are new to that row."""
    table = np.empty((len(taken), taken.shape[1] + count), np.int32)
    table[:, : taken.shape[1]] = taken
    _fill(table, taken.shape[1], np.full(size, -1, np.int32), new_seed(rng))
    return table


@kernel
def _distinct_below(table: np.ndarray, last_row: np.ndarray) -> bool:
    for row in range(len(table)):
        for position in table[row]:
            if not 0 <= position < len(last_row) or last_row[position] == row + 1:
                return False
            last_row[position] = row + 1
    return True


@kernel
def _fill(table: np.ndarray, given: int, last_row: np.ndarray, seed: np.uint64) -> None:
    drawn = 0
    for row in range(len(table)):
        for i in range(table.shape[1]):
            while i >= given:
                table[row, i], drawn = random_below(seed, drawn, len(last_row)), drawn + 1
                if last_row[table[row, i]] != row:
                    break
            last_row[table[row, i]] = row
