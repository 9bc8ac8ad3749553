"""Selecting parents, crossing them and mutating their offspring, all in the unit cube."""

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
MUTANTS = 8
"""Of each child of a crossover. DEAP breeds one child at a time, while all mutants are drawn at once."""
TOWARDS_BOUND = 0.5
"""How many of a mutant's genes, if all were near a bound, would land at a tiny random distance from it."""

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
        self.random = random.Random()
        self.seed(seed)
        for module in (tools.crossover, tools.emo, tools.mutation, tools.selection):
            namespace = vars(module) | {"random": self.random}
            for name, function in inspect.getmembers(module, inspect.isfunction):
                if function.__module__ == module.__name__:
                    namespace[name] = types.FunctionType(function.__code__, namespace, name, function.__defaults__)
                    setattr(self, name, namespace[name])

    def seed(self, seed: int) -> None:
        self.random.seed(seed)
        self.generator = np.random.default_rng(seed)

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


def vary(genes: Genes, parents: np.ndarray, count: int, box: Box, operators: Operators) -> np.ndarray:
    """Return children within `box`, of parents that win tournaments of two. The parents come best first."""
    ranked = individuals(parents, -np.arange(len(parents))[:, None])
    mates, children = operators.selTournament(ranked, 2 * (count // MUTANTS), tournsize=2), []
    for mother, father in zip(mates[::2], mates[1::2], strict=True):
        child, draw = list(mother), operators.random.random()
        if draw < CROSSOVER / 2:
            operators.cxUniform(child, list(father), indpb=0.5)
        elif draw < CROSSOVER:
            _cross_along_line(child, father, operators.random)
        children.append(child)
    smallest_step = float(np.clip(np.median(parents.std(axis=0)) / 3, 1e-6, 0.01))
    mutants = _mutate(genes, np.repeat(children, MUTANTS, axis=0), smallest_step, operators.generator)
    return genes.snap(mutants.clip(*box))


def _cross_along_line(child: list[float], other: list[float], rng: random.Random) -> None:
    """Move towards the other parent or away from it, which follows a valley whatever its direction."""
    share = rng.uniform(-1, 1)
    child[:] = [own + share * (theirs - own) for own, theirs in zip(child, other, strict=True)]


def _mutate(genes: Genes, points: np.ndarray, smallest_step: float, rng: np.random.Generator) -> np.ndarray:
    """Return Gaussian mutants, each with its own rate and step size. A step may pass a bound, and so land on it."""
    shape, (count, width) = points.shape, points.shape

    def log_uniform(low: float, high: float, size: tuple[int, ...] = (count, 1)) -> np.ndarray:
        return np.exp(rng.uniform(math.log(low), math.log(high), size))

    # Now and then, a step is large enough to reach the next integer, or a choice is drawn anew.
    rare = rng.random(shape) < 1 / width
    steps = np.maximum(log_uniform(smallest_step, LARGEST_STEP), 0.7 * genes.spacing * rare)
    points = points + steps * rng.standard_normal(shape) * (rng.random(shape) < log_uniform(1 / width, 1))
    beside = genes.linear & (np.abs(points - 0.5) > 0.45) & (rng.random(shape) < TOWARDS_BOUND / width)
    points = np.where(beside, np.abs((points > 0.5) - log_uniform(3e-4, 0.1, shape)), points)
    return np.where(genes.categorical & rare, rng.random(shape), points)
