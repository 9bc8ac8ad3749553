"""From metrics to a score, a constraint violation and a ranking."""

import sys
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from evohtm.inputs import Metrics, Settings


class Objective(Settings):
    goal: Literal["max", "min"]
    weight: float = Field(1, ge=0)
    at_least: float | None = None
    at_most: float | None = None
    free_below: float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("at_least must not be above at_most")
        if self.free_below is not None and self.goal == "max":
            raise ValueError('free_below needs goal = "min"')
        if self.free_below is not None and (self.at_most is None or self.at_most <= self.free_below):
            raise ValueError("free_below needs a larger at_most")
        return self

    @property
    def constrains(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    def merit(self, values: np.ndarray) -> np.ndarray:
        """Return the values, turned so that more is better."""
        if self.free_below is not None and self.at_most is not None:
            values = np.maximum(values - self.free_below, 0) / (self.at_most - self.free_below)
        return values if self.goal == "max" else -values

    def hidden_cost(self, values: np.ndarray) -> np.ndarray | float:
        """Return what this objective costs beyond its part in the score."""
        if self.free_below is not None and self.at_most is not None:
            return values / (self.at_most - self.free_below)
        return 0 if self.weight else -self.merit(values)

    def margins(self, values: np.ndarray) -> list[np.ndarray]:
        """Return, for each bound, how far the values are within it, relative to the bound."""
        bounds = ((self.at_least, 1), (self.at_most, -1))
        return [sign * (values - bound) / (abs(bound) or 1) for bound, sign in bounds if bound is not None]


class Fitness(NamedTuple):
    """How good some results are, a row each. Merits and scores are NaN where a trial gave no result."""

    merits: np.ndarray  # [row, objective]
    score: np.ndarray
    violation: np.ndarray
    margin: np.ndarray
    """To the nearest bound, and negative beyond it."""
    cost: np.ndarray
    """What the score leaves out: the objectives that have no weight or are free up to some size. It breaks ties."""

    @classmethod
    def of(cls, objectives: Mapping[str, Objective], results: Sequence[Metrics]) -> Self:
        columns = [np.array([result.get(name, np.nan) for result in results], float) for name in objectives]
        return cls.of_table(objectives, np.column_stack(columns))

    @classmethod
    @np.errstate(over="ignore")
    def of_table(cls, objectives: Mapping[str, Objective], values: np.ndarray) -> Self:
        """Compute the fitness of each row of a table that has a column per objective."""
        pairs = list(zip(objectives.values(), values.T, strict=True))
        merits = [objective.merit(column) for objective, column in pairs]
        score = sum(objective.weight * merit for objective, merit in zip(objectives.values(), merits, strict=True))
        margins = np.array([margin for objective, column in pairs for margin in objective.margins(column)])
        margins = margins.reshape(len(margins), len(values))
        violation, margin = np.fmax(-margins, 0).sum(axis=0), np.fmin.reduce(margins, initial=np.inf)
        cost = sum((objective.hidden_cost(column) for objective, column in pairs), np.zeros(len(values)))
        return cls(
            np.column_stack(merits),
            np.clip(score, -sys.float_info.max, sys.float_info.max),
            violation,
            margin,
            np.nan_to_num(cost),
        )

    def take(self, rows: np.ndarray) -> Self:
        """Return some rows, for a model.

        A penalty such as the largest float is cut to where it can still be squared.
        """
        return type(self)(*(array[rows].clip(-1e100, 1e100) for array in self))

    @property
    def feasible(self) -> np.ndarray:
        return ~np.isnan(self.score) & (self.violation == 0)

    def ranking(self) -> np.ndarray:
        """Row numbers, best first: by violation, score and cost, with the rows that have no score last."""
        unscored = np.isnan(self.score)
        violation = np.where(unscored & (self.violation == 0), np.inf, self.violation)
        return np.lexsort((self.cost, -np.nan_to_num(self.score), violation, unscored))

    def front(self) -> np.ndarray:
        """Return the feasible rows that no other beats on every objective, best score first."""
        rows = self.ranking()[: self.feasible.sum()]
        if self.merits.shape[1] == 1 or not len(rows):
            return rows[:1]
        import moocore  # Workers never need it, and start sooner without.

        return rows[moocore.is_nondominated(self.merits[rows], maximise=True)]
