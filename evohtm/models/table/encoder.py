"""From rows of numbers and categories to SDRs, and the pooler's training on such rows."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import Field

from evohtm.errors import InputError
from evohtm.models import ordering
from evohtm.models.classifier import Classifier
from evohtm.models.jit import kernel
from evohtm.models.pooler.cycle import RESET
from evohtm.models.pooler.model import Pooler
from evohtm.models.pooler.state import PoolerParameters
from evohtm.models.sdrs import SDRs, add_random_bits
from evohtm.models.storage import Contents, require, restore

BATCH_BITS = 2_000_000
"""Rows are encoded in batches of about this many active bits, so that memory does not grow with the data."""


class TableParameters(PoolerParameters):
    """Encoded rows overlap so much that the published genome gives them all one code, so three defaults differ."""

    init_mean: float = Field(0.14, ge=0, le=1, description="Mean new permanence")
    alpha: float = Field(1e-4, ge=0, lt=1, description="Rate of the boosting average")
    dec: float = Field(0.03, ge=0, le=1, description="Permanence decrement")
    enc_sparsity: float = Field(0.2, gt=0, le=1, description="Share of input bits on")
    encode: bool = Field(True, description="Encode, or take bits as they are")
    play: Literal["auto", "rows", "objects"] = Field("auto", description="Rows in order, or by object")
    readout: Literal["logistic", "balanced", "paper"] = Field("balanced", description="The classifier's rule")
    passes: int = Field(10, ge=0, le=100_000, description="Training cycles per row")
    dwell: int = Field(20, ge=1, description="Cycles spent on an object")

    def pooler(self, columns: int) -> PoolerParameters:
        """Return the pooler's parameters. Each column gets an equal share of `enc_size`, and at least two bits."""
        share = max(2, self.enc_size // columns) if self.encode else 1
        return PoolerParameters.pick(self.model_dump() | {"enc_size": share * columns})

    def cycles(self, rows: int) -> int:
        if self.passes * rows > ordering.MAX_CYCLES:
            raise InputError(f"passes × rows is above the limit of {ordering.MAX_CYCLES:,} cycles; lower passes")
        return self.passes * rows


class Encoder:
    """Encodes positions, as `Scales` gives them.

    A number turns on a run of adjacent bits, so near numbers share some. A category turns on bits of
    its own, or random ones if there are too many categories for that. NaN turns on none.
    """

    def __init__(self, parameters: TableParameters, category_counts: np.ndarray) -> None:
        self.parameters, self.category_counts = parameters, category_counts
        self.size = parameters.pooler(len(category_counts)).enc_size // len(category_counts)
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

    def stream(self, labels: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """Return the order of training. Rows that are a sequence have `groups`, if only one."""
        p = self.parameters
        cycles = p.cycles(len(labels))
        if p.play == "objects" or (p.play == "auto" and groups is None):
            return ordering.by_object(labels, cycles, p.dwell, rng)
        return ordering.in_order(np.zeros(len(labels)) if groups is None else groups, p.passes)

    def train(
        self, pooler: Pooler, classifier: Classifier, positions: np.ndarray, stream: np.ndarray, labels: np.ndarray
    ) -> None:
        for batch in self.batches(len(stream)):
            rows = stream[batch]
            renumbered = np.where(rows == RESET, RESET, np.arange(len(rows)))
            pooler.train(self.encode(positions[rows]), renumbered, classifier, labels[rows])
        if len(classifier.weights) > 1 and self.parameters.readout == "balanced":
            classifier.fit_balanced(self.infer(pooler, positions), labels)
        elif len(classifier.weights) > 1 and self.parameters.readout == "logistic":
            classifier.fit_logistic(self.infer(pooler, positions), labels, np.random.default_rng(pooler.tie_seed))

    def infer(self, pooler: Pooler, positions: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        batches = self.batches(len(positions))
        return np.concatenate([pooler.infer(self.encode(positions[batch]), rng) for batch in batches])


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
