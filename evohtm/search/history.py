"""The finished generations, as the arrays that breeding works on."""

from collections.abc import Sequence

import numpy as np

from evohtm.genes import Genes
from evohtm.objectives import Fitness
from evohtm.space import Space
from evohtm.trial import Trial


class History:
    def __init__(self, space: Space) -> None:
        self.space, self.genes = space, Genes(space.genes)
        self.trials: list[Trial] = []
        self.points = np.empty((0, len(self.genes)))
        self.fitness = Fitness.of(space.objectives, [])
        self.known: set[bytes] = set()

    def extend(self, trials: Sequence[Trial]) -> None:
        if not trials:
            return
        points = self.genes.points([trial.genome for trial in trials])
        fitness = Fitness.of(self.space.objectives, [trial.outcome.metrics for trial in trials if trial.outcome])
        self.trials += trials
        self.points = np.concatenate([self.points, points])
        self.fitness = Fitness(*map(np.concatenate, zip(self.fitness, fitness, strict=True)))
        self.known.update(identities(points))

    @property
    def generations(self) -> int:
        return len(self.trials) // self.space.search.population


def identities(points: np.ndarray) -> list[bytes]:
    """Equal for points that stand for the same genome, whatever rounding did on the way."""
    return [row.tobytes() for row in np.rint(points * 1e12).astype(np.int64)]


def whole_generations(trials: Sequence[Trial], population: int) -> int:
    """Only the last generation that was bred can be unfinished."""
    return len(trials) // population - any(trial.outcome is None for trial in trials[-population:])
