"""Genes, and the unit cube in which the search moves."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from evohtm.inputs import Params, Settings, parse_value

MAX_ONE_HOT = 32


class Gene(Settings):
    """A number between `low` and `high`, or one of `choices`."""

    low: float | None = None
    high: float | None = None
    log: bool = False
    integer: bool = False
    choices: list[Any] | None = None
    default: Any = None
    description: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices is None:
            self._check_range()
        elif self.model_fields_set & {"low", "high", "log", "integer"}:
            raise ValueError("a gene with choices takes no low, high, log or integer")
        elif not all(isinstance(choice, str | int | float) and choice == choice for choice in self.choices):
            raise ValueError("choices must be strings, numbers or booleans")
        elif any(choice in (math.inf, -math.inf) for choice in self.choices):
            raise ValueError('a choice cannot be infinite, which JSON cannot store; write "inf" and convert it')
        elif not self.choices or len(set(self.choices)) < len(self.choices):
            raise ValueError("give at least one choice, and each only once")
        if self.default is not None and self.nearest(self.default) != self.default:
            raise ValueError(f"the default {self.default!r} is not {self}")
        return self

    def _check_range(self) -> None:
        if self.low is None or self.high is None:
            raise ValueError("give low and high, or choices")
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g}); put a constant in [fixed]")
        if self.log and self.low <= 0:
            raise ValueError("with log = true, low must be above 0")
        if self.integer and not (self.low.is_integer() and self.high.is_integer()):
            raise ValueError("with integer = true, low and high must be whole numbers")
        if max(-self.low, self.high) > (limit := 2**53 if self.integer else 1e300):
            raise ValueError(f"low and high must lie within ±{limit:g}")
        if self.log and self.high < self.low * (1 + 1e-9):
            raise ValueError("low and high are too close for log = true; remove it, or put a constant in [fixed]")

    def __str__(self) -> str:
        if self.choices:
            return f"one of {self.choices}"
        return f"{'an integer' if self.integer else 'a number'} from {self.low:g} to {self.high:g}"

    def nearest(self, value: Any) -> Any:
        """The allowed value closest to `value`, or None if no value is close in any sense."""
        if self.choices and value is not None:
            # A command line or a CSV file cannot tell the choice "007" from the number 7.
            spelled = (choice for choice in self.choices if parse_value(str(choice)) == parse_value(str(value)))
            return self.choices[self.choices.index(value)] if value in self.choices else next(spelled, None)
        if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
            return None
        clipped = min(max(value, self._bounds[0]), self._bounds[1])
        return round(clipped) if self.integer else float(clipped)

    @property
    def _bounds(self) -> tuple[float, float]:
        return self.low or 0.0, self.high or 0.0

    @property
    def _scale(self) -> tuple[float, float]:
        """Where 0 and 1 lie, after any logarithm. Each integer or choice gets a stretch around itself."""
        low, high = (0, len(self.choices) - 1) if self.choices else self._bounds
        if self.choices or self.integer:
            low, high = low - 0.5, high + 0.5
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def decode(self, units: np.ndarray) -> np.ndarray:
        """Points of [0, 1] as numbers, or as indices of choices. The ends give the bounds exactly."""
        start, end = self._scale
        values = start + units * (end - start)
        values = np.exp(values) if self.log else values
        low, high = (0, len(self.choices) - 1) if self.choices else self._bounds
        values = np.where(units <= 0, low, np.where(units >= 1, high, values.clip(low, high)))
        return np.rint(values).astype(np.int64) if self.choices or self.integer else values

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        """The inverse of `decode`."""
        start, end = self._scale
        return (((np.log(numbers) if self.log else numbers) - start) / (end - start)).clip(0, 1)


class Genes:
    """Converts between genomes and rows of unit coordinates."""

    def __init__(self, genes: Mapping[str, Gene]) -> None:
        self.genes = dict(genes)
        self.categorical = np.array([bool(gene.choices) for gene in genes.values()])

    def __len__(self) -> int:
        return len(self.genes)

    def genomes(self, points: np.ndarray) -> list[Params]:
        columns = []
        for gene, units in zip(self.genes.values(), points.T, strict=True):
            numbers = gene.decode(units).tolist()
            columns.append([gene.choices[index] for index in numbers] if gene.choices else numbers)
        return [dict(zip(self.genes, values, strict=True)) for values in zip(*columns, strict=True)]

    def points(self, genomes: Sequence[Params]) -> np.ndarray:
        columns = []
        for name, gene in self.genes.items():
            values = [genome[name] for genome in genomes]
            numbers = [gene.choices.index(value) for value in values] if gene.choices else values
            columns.append(gene.encode(np.array(numbers, float)))
        return np.column_stack(columns)

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Move points into the cube, and onto the spot that stands for their integer or choice."""
        pairs = zip(self.genes.values(), points.T, strict=True)
        return np.column_stack([gene.encode(gene.decode(units)) for gene, units in pairs])

    def features(self, points: np.ndarray) -> np.ndarray:
        """Points as a model should see them: no choice lies between two others."""
        columns = []
        for gene, units in zip(self.genes.values(), points.T, strict=True):
            count = len(gene.choices or ())
            columns.append(_choice_features(count)[gene.decode(units)] if count > 2 else units)
        return np.column_stack(columns)


@functools.cache
def _choice_features(count: int) -> np.ndarray:
    """A row per choice: one-hot or, for very many choices, a random direction of the same length."""
    if count <= MAX_ONE_HOT:
        return np.eye(count) / 2
    return np.random.default_rng(0).choice((-0.5, 0.5), (count, MAX_ONE_HOT)) / np.sqrt(MAX_ONE_HOT)
