"""DEAP's part: selecting parents, crossing them and mutating their offspring, all in the unit cube."""

import contextlib
import math
import random
from collections.abc import Iterator

import numpy as np
from deap import base, tools

from evohtm.search.genes import Genes

CROSSOVER = 0.6
LARGEST_STEP = 0.5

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
    """`merits` has a column per objective, and must be finite."""
    return [Individual(points[row], row, Merits(tuple(values))) for row, values in enumerate(merits.tolist())]


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """DEAP draws from the global `random`. Nobody else may notice that, or have a say in it."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def survivors(points: np.ndarray, merits: np.ndarray, count: int) -> np.ndarray:
    """The rows that NSGA-II keeps."""
    return np.array([individual.row for individual in tools.selNSGA2(individuals(points, merits), count)])


def offspring(genes: Genes, parents: np.ndarray, merit: np.ndarray, count: int, box: Box) -> np.ndarray:
    """Children within `box`, of parents that win tournaments of two.

    Each child has its own mutation rate and step size, from the parents' own spread up to half the range.
    A step past a bound lands on it, and the best genomes often lie there.
    """
    mates = tools.selTournament(individuals(parents, merit[:, None]), 2 * count, tournsize=2)
    smallest_step = float(np.clip(np.median(parents.std(axis=0)) / 3, 1e-5, 0.01))
    categorical, children = np.flatnonzero(genes.categorical).tolist(), []
    for mother, father in zip(mates[::2], mates[1::2], strict=True):
        child, draw = list(mother), random.random()
        if draw < CROSSOVER / 2:
            tools.cxUniform(child, list(father), indpb=0.5)
        elif draw < CROSSOVER:
            _cross_along_line(child, father)
        tools.mutGaussian(child, 0, _log_uniform(smallest_step, LARGEST_STEP), indpb=_log_uniform(1 / len(child), 1))
        for gene in categorical:
            child[gene] = random.random() if random.random() < 1 / len(child) else child[gene]
        children.append(child)
    return genes.snap(np.array(children).clip(*box))


def _cross_along_line(child: list[float], other: list[float]) -> None:
    """Move towards the other parent or away from it, which follows a valley whatever its direction."""
    share = random.uniform(-1, 1)
    child[:] = [own + share * (theirs - own) for own, theirs in zip(child, other, strict=True)]


def _log_uniform(low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
