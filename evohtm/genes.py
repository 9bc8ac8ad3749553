"""Genes, and the unit cube in which the search moves."""

import copy
import functools
import graphlib
import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from evohtm.inputs import Params, Settings, parse_value, unknown

MAX_ONE_HOT = 32
INACTIVE = 0.5
"""The coordinate of a gene whose condition is not met, so that it cannot tell genomes apart."""


def exact_key(value: Any) -> str:
    """Return a key that is equal for equal genomes or choices, and tells 1 from 1.0 and True."""
    return json.dumps(value, sort_keys=True)


def _spelling(value: Any) -> Any:
    return list(map(_spelling, value)) if isinstance(value, list) else parse_value(str(value))


class Gene(Settings):
    """A number between `low` and `high`, or one of `choices`. docs/spaces.md describes each key."""

    low: float | None = None
    high: float | None = None
    log: bool = False
    integer: bool = False
    step: float | None = Field(None, gt=0)
    choices: list[Any] | None = None
    default: Any = None
    when: dict[str, list[Any]] = Field(default_factory=dict)
    description: str = ""

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        """Take whole bounds with a whole step for integers, and a single value in `when` for a list of one."""
        if not isinstance(given, dict):
            return given
        if all(type(given.get(key)) is int for key in ("low", "high", "step")):
            given = {"integer": True} | given
        if isinstance(when := given.get("when"), dict):
            given = given | {"when": {name: v if isinstance(v, list) else [v] for name, v in when.items()}}
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices is None:
            self._check_range()
        elif self.model_fields_set & {"low", "high", "log", "integer", "step"}:
            raise ValueError("a gene with choices takes no low, high, log, integer or step")
        else:
            try:
                json.dumps(self.choices, allow_nan=False)
            except TypeError, ValueError:
                kinds = "strings, numbers that are not infinite or nan, booleans, None, or lists or tables of those"
                raise ValueError(f"choices must be {kinds}") from None
            if not self.choices or len(self._places) < len(self.choices):
                raise ValueError("give at least one choice, and each only once")
        if self.has_default and not self.allows(self.default):
            raise ValueError(f"the default {self.default!r} is not {self}")
        return self

    def _check_range(self) -> None:
        if self.low is None or self.high is None:
            raise ValueError("give low and high, or choices")
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g}); put a constant in [fixed]")
        if self.log and self.low <= 0:
            raise ValueError("with log = true, low must be above 0")
        if self.integer and not all(number.is_integer() for number in (self.low, self.high, self.step or 1.0)):
            raise ValueError("with integer = true, low, high and step must be whole numbers")
        if max(-self.low, self.high) > (limit := 2**53 if self.integer else 1e300):
            raise ValueError(f"low and high must lie within ±{limit:g}")
        if self.log and self.high < self.low * (1 + 1e-9):
            raise ValueError("low and high are too close for log = true; remove it, or put a constant in [fixed]")
        if self.step and not 1 - 1e-9 <= (self.high - self.low) / self.step < 2**53:
            raise ValueError("step must fit between low and high, at most 2^53 times")

    def __str__(self) -> str:
        if self.choices:
            return f"one of {self.choices}"
        steps = f" in steps of {self.step:g}" if self.step else ""
        return f"{'an integer' if self.integer else 'a number'} from {self.low:g} to {self.high:g}{steps}"

    @property
    def has_default(self) -> bool:
        return self.default is not None or ("default" in self.model_fields_set and "null" in self._places)

    def nearest(self, value: Any) -> Any:
        """Return the allowed value closest to `value`. Raises ValueError if none is close in any sense."""
        if self.choices:
            return self.choices[self.place(value)]
        if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
            raise ValueError(f"{value!r} is no number")
        return self._on_grid(np.array(float(np.clip(value, *self._bounds)))).item()

    def allows(self, value: Any) -> bool:
        """Whether the gene can take this value."""
        try:
            return bool(self.nearest(value) == value)
        except ValueError:
            return False

    def place(self, value: Any) -> int:
        """Return the index of a choice. A command line or a CSV file may spell it, as 7 for "007"."""
        if (place := self._places.get(exact_key(value))) is not None:
            return place
        choices = self.choices or []
        return choices.index(value) if value in choices else list(map(_spelling, choices)).index(_spelling(value))

    @functools.cached_property
    def _places(self) -> dict[str, int]:
        return {exact_key(choice): place for place, choice in enumerate(self.choices or ())}

    @functools.cached_property
    def _spacing(self) -> float:
        """The distance between allowed numbers or indices, or 0 if any will do."""
        return self.step or float(self.integer or bool(self.choices))

    @functools.cached_property
    def _bounds(self) -> tuple[float, float]:
        """The first and the last allowed number or index."""
        low, high = (0, len(self.choices) - 1) if self.choices else (self.low or 0.0, self.high or 0.0)
        return (low, low + self.step * math.floor((high - low) / self.step + 1e-9)) if self.step else (low, high)

    @functools.cached_property
    def _scale(self) -> tuple[float, float]:
        """Where 0 and 1 lie, after any logarithm. Each step or choice gets a stretch around itself."""
        low, high = self._bounds[0] - self._spacing / 2, self._bounds[1] + self._spacing / 2
        return (math.log(max(low, self._bounds[0] / 2)), math.log(high)) if self.log else (low, high)

    def _on_grid(self, values: np.ndarray) -> np.ndarray:
        if self.step:
            values = self._bounds[0] + self.step * np.rint((values - self._bounds[0]) / self.step)
            decimals = max(-int(Decimal(repr(number)).as_tuple().exponent) for number in (self.low, self.step))
            values = values.round(decimals) if decimals < 15 else values  # 0.3, not 0.30000000000000004.
        return np.rint(values).astype(np.int64) if self.choices or self.integer else values

    def decode(self, units: np.ndarray) -> np.ndarray:
        """Return points of [0, 1] as numbers, or as indices of choices. The ends give the bounds exactly."""
        (start, end), (low, high) = self._scale, self._bounds
        values = start + units * (end - start)
        values = np.exp(values) if self.log else values
        return self._on_grid(np.where(units <= 0, low, np.where(units >= 1, high, values.clip(low, high))))

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        """Return numbers or indices as points of [0, 1]: the inverse of `decode`."""
        start, end = self._scale
        return (((np.log(numbers) if self.log else numbers) - start) / (end - start)).clip(0, 1)


class Genes:
    """Converts between genomes and rows of unit coordinates. A condition may name a gene or a `fixed` parameter."""

    def __init__(self, genes: Mapping[str, Gene], fixed: Mapping[str, Any] | None = None) -> None:
        self.genes, self.fixed = dict(genes), fixed or {}
        self.categorical = np.array([bool(gene.choices) for gene in genes.values()])
        self.linear = np.array([not (gene.log or gene._spacing) for gene in genes.values()])
        """Which genes take any real number, with no logarithm."""
        self.spacing = np.array([0 if gene.log else gene._spacing / np.ptp(gene._scale) for gene in genes.values()])
        """The distance in the cube between neighbouring values, where that is the same for all, and otherwise 0."""
        self._columns = {name: column for column, name in enumerate(genes)}
        parents = {name: gene.when for name, gene in genes.items() if gene.when}
        for name, when in parents.items():
            for parent, values in when.items():
                self._check_condition(f"genes.{name}.when", parent, values)
        try:
            self._conditional = [name for name in graphlib.TopologicalSorter(parents).static_order() if name in parents]
        except graphlib.CycleError as error:
            raise ValueError(f"the conditions of {' and '.join(error.args[1][1:])} form a circle") from None

    def _check_condition(self, setting: str, parent: str, values: list[Any]) -> None:
        if (gene := self.genes.get(parent)) is None:
            if parent not in self.fixed:
                raise ValueError(f"{setting}: {unknown('gene', parent, self.genes)}")
        elif not (gene.choices or gene.integer or gene.step):
            raise ValueError(f"{setting}: {parent} needs choices, integers or steps to be a condition")
        elif not values or not all(map(gene.allows, values)):
            raise ValueError(f"{setting}: {parent} is {gene}, not {values}")

    def __len__(self) -> int:
        return len(self.genes)

    def active(self, points: np.ndarray) -> np.ndarray:
        """Return, for each point and gene, whether the gene's conditions are met."""
        active = np.ones(points.shape, bool)
        for name in self._conditional:
            for parent, values in self.genes[name].when.items():
                if (gene := self.genes.get(parent)) is None:
                    active[:, self._columns[name]] &= self.fixed[parent] in values
                else:
                    column, wanted = self._columns[parent], list(map(gene.place, values)) if gene.choices else values
                    active[:, self._columns[name]] &= active[:, column] & np.isin(
                        gene.decode(points[:, column]), wanted
                    )
        return active

    def values(self, points: np.ndarray) -> dict[str, list[Any]]:
        """Return each gene's values at these points, active or not."""
        columns = {}
        for (name, gene), units in zip(self.genes.items(), points.T, strict=True):
            numbers = gene.decode(units).tolist()
            columns[name] = [copy.deepcopy(gene.choices[index]) for index in numbers] if gene.choices else numbers
        return columns

    def genomes(self, points: np.ndarray) -> list[Params]:
        """Return the genomes at these points."""
        rows = zip(*self.values(points).values(), strict=True)
        return self.without_inactive([dict(zip(self.genes, row, strict=True)) for row in rows], points)

    def without_inactive(self, genomes: list[Params], points: np.ndarray) -> list[Params]:
        """Return the genomes, which lie at these points, without the genes whose conditions are not met."""
        if not self._conditional:
            return genomes
        pairs = zip(genomes, self.active(points).tolist(), strict=True)
        return [{name: v for name, v in genome.items() if active[self._columns[name]]} for genome, active in pairs]

    def points(self, genomes: Sequence[Params]) -> np.ndarray:
        """Return the points of these genomes."""
        points = np.empty((len(genomes), len(self)))
        for column, (name, gene) in enumerate(self.genes.items()):
            number = gene.place if gene.choices else float
            points[:, column] = gene.encode(np.array([number(g[name]) if name in g else np.nan for g in genomes]))
        return np.where(np.isnan(points), INACTIVE, points)

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Move points into the cube, and onto the spot that stands for their genome."""
        pairs = zip(self.genes.values(), points.T, strict=True)
        points = np.column_stack([gene.encode(gene.decode(units)) for gene, units in pairs])
        return np.where(self.active(points), points, INACTIVE) if self._conditional else points

    def features(self, points: np.ndarray) -> np.ndarray:
        """Return points as a model should see them: no choice lies between two others."""
        columns = []
        for gene, units in zip(self.genes.values(), points.T, strict=True):
            count = len(gene.choices or ())
            columns.append(_choice_features(count)[gene.decode(units)] if count > 2 else units)
        return np.column_stack(columns)


@functools.cache
def _choice_features(count: int) -> np.ndarray:
    """Return a row per choice: one-hot or, for very many choices, a random direction of the same length."""
    if count <= MAX_ONE_HOT:
        return np.eye(count) / 2
    return np.random.default_rng(0).choice((-0.5, 0.5), (count, MAX_ONE_HOT)) / np.sqrt(MAX_ONE_HOT)
