"""Columns of numbers and categories, put on a common footing."""

from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from evohtm.errors import InputError
from evohtm.inputs import parse_value
from evohtm.models.storage import Contents, require

_QUANTITIES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
"""What pandas calls a column of objects that are all numbers. A missing cell is enough to make such a column."""


class Scales(NamedTuple):
    """What the training rows say about each column: its range, or its categories."""

    low: np.ndarray
    span: np.ndarray  # NaN where the column is constant, and so says nothing
    middle: np.ndarray  # the mean position
    categories: list[list[str]]  # empty for a column of numbers

    @classmethod
    def fit(cls, table: pd.DataFrame, rows: np.ndarray | slice = slice(None)) -> Self:
        """Learn the ranges and categories of some rows."""
        low, span, middle = np.zeros(table.shape[1]), *np.full((2, table.shape[1]), np.nan)
        categories: list[list[str]] = []
        for i, (name, column) in enumerate(table.items()):
            known = column.iloc[rows].dropna()
            numeric = known.dtype.kind in "biufmM" or pd.api.types.infer_dtype(known) in _QUANTITIES
            categories.append([] if numeric else known.astype(str).unique().tolist())
            if numeric and len(values := _numbers(name, known)) and values.min() != values.max():
                low[i], high = _range(values)
                span[i] = high - low[i]
                middle[i] = (values.clip(low[i], high).mean() - low[i]) / span[i]
        return cls(low, span, middle, categories)

    @classmethod
    def of_pixels(cls, table: pd.DataFrame, rows: np.ndarray | slice = slice(None)) -> Self:
        """Learn one range for all columns of some rows, so that neighbours stay comparable."""
        pixels = np.column_stack(
            [_numbers(name, column.iloc[rows]).astype(np.float32) for name, column in table.items()]
        )
        low, high = np.nan_to_num([np.fmin.reduce(pixels, None), np.fmax.reduce(pixels, None)]).tolist()
        span, ones = high - low or np.nan, np.ones(table.shape[1])
        return cls(
            low * ones, span * ones, (np.nan_to_num(pixels, nan=low).mean(axis=0) - low) / span, [[] for _ in ones]
        )

    @property
    def category_counts(self) -> np.ndarray:
        return np.array([len(categories) for categories in self.categories], np.int64)

    def positions(self, table: pd.DataFrame | np.ndarray) -> np.ndarray:
        """Return numbers as 0 to 1, clipped, and categories by index. NaN stands for a cell that says nothing.

        An array must hold finite numbers or NaN, for columns that have no categories.
        """
        if isinstance(table, np.ndarray):
            return self._scaled(table, slice(None))
        positions = np.empty(table.shape, np.float32)
        for i, (name, column) in enumerate(table.items()):
            if self.categories[i]:
                indices = _category_indices(name, column, self.categories[i])
                positions[:, i] = np.where((indices >= 0) & (len(self.categories[i]) > 1), indices, np.nan)
            else:
                positions[:, i] = np.nan if np.isnan(self.span[i]) else self._scaled(_numbers(name, column), i)
        return positions

    def _scaled(self, numbers: np.ndarray, columns: int | slice) -> np.ndarray:
        shares = numbers - self.low[columns]
        shares /= self.span[columns]
        return shares.clip(0, 1, out=shares).astype(np.float32, order="C")

    def dense(self, positions: np.ndarray) -> np.ndarray:
        """Return positions as coordinates, with the mean in place of a missing number."""
        return coordinates(positions, self.category_counts, self.middle)

    def contents(self) -> Contents:
        return self._asdict()

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        scales = cls(**contents)
        require(all(array.shape == (len(scales.categories),) for array in scales[:3]), "scales")
        return scales


def coordinates(positions: np.ndarray, category_counts: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """Return positions with categories one-hot, and its column's middle in place of a missing number."""
    columns = [
        column[:, None] == np.arange(count) if count else np.where(np.isnan(column), middle, column)
        for column, count, middle in zip(positions.T, category_counts, middles, strict=True)
    ]
    return np.nan_to_num(np.column_stack(columns).astype(np.float32))


def _range(values: np.ndarray) -> tuple[float, float]:
    """Return the least and greatest value, ignoring any so far out that the rest would all look alike."""
    first, last = np.quantile(values, (0.01, 0.99), method="inverted_cdf")
    near = values[(values >= 2 * first - last) & (values <= 2 * last - first)] if last > first else values
    return near.min(), near.max()


def _numbers(name: Any, column: pd.Series) -> np.ndarray:
    """Return the column as floats, with NaN for the missing. Times and durations count in seconds."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    try:
        numbers = (column.dt.total_seconds() if column.dtype.kind == "m" else column).to_numpy(float, na_value=np.nan)
    except TypeError, ValueError:
        raise InputError(f"column {name!r} held numbers in training, and now holds text") from None
    if np.isinf(numbers).any():
        raise InputError(f"column {name!r} holds an infinite number; mend it, or make it NaN")
    return numbers


def _category_indices(name: Any, column: pd.Series, categories: list[str]) -> np.ndarray:
    """Return each cell's place among the categories, or -1.

    A cell that is a number matches by value: 1 is 1.0 and True.
    """
    codes, cells = pd.factorize(column)
    by_text = {text: index for index, text in enumerate(categories)}
    are_numbers, by_value = [isinstance(cell, Real | np.bool_) for cell in cells], {}
    if any(are_numbers):
        by_value = {value: i for text, i in by_text.items() if isinstance(value := parse_value(text), Real)}
        if all(are_numbers) and not by_value:
            raise InputError(f"column {name!r} held text in training, and now holds numbers")
    places = [
        by_text.get(text, by_value.get(cell, -1) if is_number else -1)
        for cell, text, is_number in zip(cells, cells.astype(str), are_numbers, strict=True)
    ]
    return np.array([*places, -1])[codes]
