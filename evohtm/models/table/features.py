"""What the pooler sees of each row: its columns as they are, or an image's cells, with or without their past."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from evohtm.errors import InputError
from evohtm.models.ordering import sequence_starts
from evohtm.models.pooler.wiring import Fields
from evohtm.models.storage import Contents, restore
from evohtm.models.table import past
from evohtm.models.table.images import Grid
from evohtm.models.table.parameters import STATISTICS, TableParameters
from evohtm.thinning import evenly_spaced

RANGE_CELLS = 200_000
"""Ranges are learned from about so many values, of at least `RANGE_ROWS` rows."""
RANGE_ROWS = 200


class Steps(NamedTuple):
    """The rows at which the model takes a step, which are all unless there is a stride."""

    positions: np.ndarray  # [step, feature]
    rows: np.ndarray
    starts: np.ndarray  # whether each begins a sequence
    resets: np.ndarray  # whether each begins a sequence or is a jump

    def of_rows(self, count: int) -> np.ndarray:
        """Return each row's latest step."""
        return np.searchsorted(self.rows, np.arange(count), "right") - 1


class Features:
    """Derives features from the positions of a table's columns. `shape` is an image's, or empty."""

    def __init__(self, parameters: TableParameters, column_categories: np.ndarray, shape: Sequence[int]) -> None:
        p, self.column_categories, self.shape = parameters, column_categories, tuple(shape)
        if p.needs_images and not shape:
            raise InputError("edges, cell and radius need images; give X a height and a width, or set data.shape")
        self.parameters, self.grid = p, Grid(self.shape, p.cell, p.edges) if p.needs_images else None
        counts = np.zeros(math.prod(self.grid.cells), np.int64) if self.grid else column_categories
        self._numeric, self._statistics = counts == 0, np.array([True, *(getattr(p, name) for name in STATISTICS)])
        self.derived = int(self._numeric.sum() * self._statistics.sum()) * (p.sees_cells or p.sees_statistics)
        """So many features come first and have a range of their own."""
        self.category_counts = (
            np.append(np.zeros(self.derived, np.int64), counts[counts > 0]) if self.derived else counts
        )
        self.ranges = np.zeros((2, self.derived), np.float32)

    def names(self, columns: Sequence[str]) -> list[str]:
        """Return what the features of a table with these columns are called."""
        if not self.derived:
            return list(columns)
        kinds = np.array(["mean", *(name.removesuffix("s") for name in STATISTICS)])[self._statistics]
        numbers, categories = (np.array(columns)[rows].tolist() for rows in (self._numeric, ~self._numeric))
        return [*(f"{name} {kind}" for name in numbers for kind in kinds), *categories]

    def fields(self, bits: int) -> Fields | None:
        """Return where pools may lie if they are local, and each feature has so many bits."""
        if not self.grid or self.parameters.radius is None:
            return None
        return self.grid.fields(self.parameters.radius, bits * self.grid.cells[2] * self._statistics.sum())

    def steps(self, positions: np.ndarray, sequences: np.ndarray | None, fit: bool = False) -> Steps:
        """Return the steps for some rows in their order. With `fit`, the features' ranges are learned from them."""
        p, numbers = self.parameters, np.arange(len(positions))
        starts = sequence_starts(len(positions), sequences)
        wanted = (numbers - np.maximum.accumulate(numbers * starts)) % p.stride == 0
        if self.grid and p.sees_cells:
            positions = self.grid.features(positions).reshape(len(positions), -1)
        elif self.grid:
            positions = self.grid.upright(positions).reshape(len(positions), -1)
        seen = positions if p.stride == 1 else positions[wanted]
        if p.sees_statistics:
            statistics = past.running_statistics(positions[:, self._numeric], starts, wanted, p.window)
            seen = np.hstack([statistics[..., self._statistics].reshape(len(seen), -1), seen[:, ~self._numeric]])
        if self.derived:
            self._rescale(seen[:, : self.derived], fit)
        starts = starts[wanted]
        return Steps(seen, numbers[wanted], starts, past.with_jumps(seen, starts, p.jump) if p.jump else starts)

    def _rescale(self, values: np.ndarray, fit: bool) -> None:
        """Turn values into positions from 0 to 1, in place. A feature that was constant says nothing."""
        if fit:
            self.ranges[:] = self._ranges(
                values[evenly_spaced(len(values), max(RANGE_ROWS, RANGE_CELLS // self.derived))]
            )
        low, high = self.ranges
        values -= low
        values /= np.where(high > low, high - low, np.nan)
        values.clip(0, 1, out=values)

    def _ranges(self, sample: np.ndarray) -> np.ndarray:
        """Return each feature's 1st and 99th percentile. An image's cells share theirs, to stay comparable."""
        if self.grid and not self.parameters.sees_statistics:
            channels, cells = self.grid.pixels[2], sample.reshape(-1, self.grid.cells[2])
            highs = [_percentiles(part.reshape(-1, 1))[1, 0] for part in np.hsplit(cells, [channels]) if part.size]
            return np.outer(
                (0, 1), np.resize(np.repeat((highs[0], highs[-1]), (channels, self.grid.edges)), self.derived)
            )
        return _percentiles(sample)

    def contents(self) -> Contents:
        described = {"parameters": self.parameters.model_dump(), "shape": self.shape}
        return described | {"column_categories": self.column_categories, "ranges": self.ranges}

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        features = cls(TableParameters.parse(contents["parameters"]), contents["column_categories"], contents["shape"])
        restore({"ranges": features.ranges}, contents)
        return features


def _percentiles(sample: np.ndarray) -> np.ndarray:
    """Return each column's 1st and 99th percentile or, where those are equal, its least and greatest value."""
    with warnings.catch_warnings(action="ignore"):  # Of columns with no value.
        least, low, high, most = np.nan_to_num(np.nanquantile(sample, (0, 0.01, 0.99, 1), axis=0))
    return np.where(high > low, (low, high), (least, most))
