"""From rows of numbers and categories to SDRs."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from evohtm.models.jit import kernel
from evohtm.models.sdrs import SDRs, add_random_bits
from evohtm.models.storage import Contents, require, restore
from evohtm.models.table.parameters import TableParameters

BATCH_BITS = 2_000_000
"""Rows are encoded in batches of about this many active bits, so that memory does not grow with the data."""


class Encoder:
    """Encodes positions, as `Scales` gives them.

    A number turns on a run of adjacent bits, so near numbers share some. A category turns on bits of
    its own, or random ones if there are too many categories for that. NaN turns on none.
    """

    def __init__(self, parameters: TableParameters, category_counts: np.ndarray) -> None:
        self.parameters, self.category_counts = parameters, category_counts
        self.size = parameters.bits(len(category_counts))
        self.on = max(1, min(round(self.size * parameters.enc_sparsity), self.size - 1))
        self.patterns = np.concatenate([self._patterns(count) for count in category_counts])
        self.first_patterns = np.cumsum(category_counts) - category_counts

    def _patterns(self, categories: int) -> np.ndarray:
        if categories * self.on <= self.size:
            return np.arange(categories * self.on, dtype=np.int32).reshape(categories, self.on)
        return add_random_bits(np.empty((categories, 0)), self.on, self.size, np.random.default_rng(0))

    def contents(self) -> Contents:
        return {
            "parameters": self.parameters.model_dump(),
            "category_counts": self.category_counts,
            "patterns": self.patterns,
        }

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        encoder = cls(TableParameters.parse(contents["parameters"]), contents["category_counts"])
        restore({"patterns": encoder.patterns}, contents)
        require(((encoder.patterns >= 0) & (encoder.patterns < encoder.size)).all(), "patterns")
        return encoder

    def encode(self, positions: np.ndarray) -> SDRs:
        if not self.parameters.encode:
            return SDRs.from_dense(positions == 1)
        sdrs = SDRs.empty(len(positions), positions.shape[1] * self.on)
        positions = np.require(positions, np.float32, ("C", "W"))
        _encode(positions, self.size, self.category_counts > 0, self.first_patterns, self.patterns, sdrs)
        return sdrs.trimmed()

    def batches(self, rows: int) -> Iterator[slice]:
        length = max(1, BATCH_BITS // (self.on * len(self.category_counts)))
        return (slice(start, start + length) for start in range(0, rows, length))


@kernel
def _encode(
    positions: np.ndarray,
    size: int,
    categorical: np.ndarray,
    first_patterns: np.ndarray,
    patterns: np.ndarray,
    sdrs: SDRs,
) -> None:
    end, on = 0, patterns.shape[1]
    for row in range(len(positions)):
        for column, position in enumerate(positions[row]):
            if np.isnan(position):
                continue
            if categorical[column]:
                for i in range(on):
                    sdrs.bits[end + i] = column * size + patterns[first_patterns[column] + int(position), i]
            else:
                first = column * size + int(position * (size - on) + 0.5)
                for i in range(on):
                    sdrs.bits[np.uint64(end + i)] = first + i
            end += on
        sdrs.starts[row + 1] = end
