"""DEAP's part: selecting parents, crossing them and mutating their offspring, all in the unit cube."""

import inspect
import math
import random
import types
from typing import TYPE_CHECKING, Any

import numpy as np
from deap import base, tools

from evohtm.genes import Genes

CROSSOVER = 0.6
"""The share of children that have two parents: half by uniform crossover, and half along the line through both."""
LARGEST_STEP = 0.5
"""Of a mutation, as a share of the range."""

Box = tuple[np.ndarray | float, np.ndarray | float]
"""The lowest and the highest coordinates."""
CUBE: Box = (0, 1)


class Individual(list[float]):
    """A point, the row that it came from, and merits to maximise."""

    def __init__(self, point: np.ndarray, row: int, fitness: base.Fitness) -> None:
        super().__init__(point.tolist())
        self.row, self.fitness = row, fitness


class Merits(base.Fitness):
    def __init__(self, values: tuple[float, ...]) -> None:
        self.weights = (1.0,) * len(values)
        super().__init__(values)


def individuals(points: np.ndarray, merits: np.ndarray) -> list[Individual]:
    """Wrap points for DEAP. `merits` has a column per objective, and must be finite."""
    return [Individual(points[row], row, Merits(tuple(values))) for row, values in enumerate(merits.tolist())]


class Operators:
    """DEAP's operators, drawing from a generator of their own.

    DEAP calls the global `random`, which the caller and other threads use too. So each operator is rebuilt
    in a copy of its module's namespace, where `random` means `self.random`.
    """

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        for module in (tools.crossover, tools.emo, tools.mutation, tools.selection):
            namespace = vars(module) | {"random": self.random}
            for name, function in inspect.getmembers(module, inspect.isfunction):
                if function.__module__ == module.__name__:
                    namespace[name] = types.FunctionType(function.__code__, namespace, name, function.__defaults__)
                    setattr(self, name, namespace[name])

    def redraw(self, child: list[float], genes: list[int]) -> None:
        """Mutate categorical genes, whose choices have no neighbours."""
        for gene in genes:
            child[gene] = self.random.random() if self.random.random() < 1 / len(child) else child[gene]

    def __reduce__(self) -> tuple[Any, ...]:
        return Operators, (0,)  # It is seeded anew for each batch.

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def survivors(points: np.ndarray, merits: np.ndarray, count: int) -> np.ndarray:
    """Return the rows that NSGA-II keeps."""
    return np.array([individual.row for individual in tools.selNSGA2(individuals(points, merits), count)])


def vary(
    genes: Genes, parents: np.ndarray, merit: np.ndarray, count: int, box: Box, operators: Operators
) -> np.ndarray:
    """Children within `box`, of parents that win tournaments of two.

    Each child has its own mutation rate and step size, from the parents' own spread up to half the range.
    A step past a bound lands on it, and the best genomes often lie there.
    """
    rng = operators.random
    mates = operators.selTournament(individuals(parents, merit[:, None]), 2 * count, tournsize=2)
    smallest_step = float(np.clip(np.median(parents.std(axis=0)) / 3, 1e-5, 0.01))
    categorical, children = np.flatnonzero(genes.categorical).tolist(), []
    for mother, father in zip(mates[::2], mates[1::2], strict=True):
        child, draw = list(mother), rng.random()
        if draw < CROSSOVER / 2:
            operators.cxUniform(child, list(father), indpb=0.5)
        elif draw < CROSSOVER:
            _cross_along_line(child, father, rng)
        operators.mutGaussian(
            child, 0, _log_uniform(smallest_step, LARGEST_STEP, rng), indpb=_log_uniform(1 / len(child), 1, rng)
        )
        operators.redraw(child, categorical)
        children.append(child)
    return genes.snap(np.array(children).clip(*box))


def _cross_along_line(child: list[float], other: list[float], rng: random.Random) -> None:
    """Move towards the other parent or away from it, which follows a valley whatever its direction."""
    share = rng.uniform(-1, 1)
    child[:] = [own + share * (theirs - own) for own, theirs in zip(child, other, strict=True)]


def _log_uniform(low: float, high: float, rng: random.Random) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
