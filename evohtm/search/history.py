"""The finished trials as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evohtm.genes import Genes
from evohtm.objectives import Fitness
from evohtm.search.stopping import cutoffs, with_estimates
from evohtm.space import Space
from evohtm.trial import Trial


class Sample(NamedTuple):
    """The trials that a model learns from."""

    genes: Genes
    points: np.ndarray
    seeds: np.ndarray
    fitness: Fitness

    def take(self, rows: np.ndarray) -> Sample:
        return Sample(self.genes, self.points[rows], self.seeds[rows], self.fitness.take(rows))


class History:
    """Finished search trials. Append to `trials`; the arrays follow when they are next read."""

    def __init__(self, space: Space, trials: Sequence[Trial] = ()) -> None:
        self.space, self.genes, self.trials = space, space.encoding, list(trials)
        self._known: set[bytes] = set()
        self._converted = 0
        self._cutoffs: tuple[int, dict[float, float]] = 0, {}
        self._chunks: list[tuple[np.ndarray, ...]] = [
            (np.empty((0, len(self.genes))), np.empty(0, int), np.empty(0, int), *Fitness.of(space.objectives, []))
        ]

    @property
    def points(self) -> np.ndarray:
        """Each trial's place in the unit cube."""
        return self._arrays()[0]

    @property
    def generation(self) -> np.ndarray:
        return self._arrays()[1]

    @property
    def numbers(self) -> np.ndarray:
        return self._arrays()[2]

    @property
    def fitness(self) -> Fitness:
        return Fitness(*self._arrays()[3:])

    @property
    def generations(self) -> int:
        return self.trials[-1].generation + 1 if self.trials else 0

    def measured(self, rows: np.ndarray) -> Sample:
        """Return some trials as they were measured."""
        seeds = np.array([self.trials[row].seed for row in rows])
        return Sample(self.genes, self.points[rows], seeds, self.fitness.take(rows))

    def modelled(self, rows: np.ndarray) -> Sample:
        """Return some trials with an estimate for each that was stopped early."""
        sample = self.measured(rows)
        return sample._replace(fitness=with_estimates(self.space, [self.trials[row] for row in rows], sample.fitness))

    def cutoffs(self) -> dict[float, float]:
        """Return, by step, the early value that a new trial must reach to go on."""
        if self._cutoffs[0] != len(self.trials):
            reporting = any(trial.curve for trial in self.trials[-self.space.search.population :])
            self._cutoffs = len(self.trials), cutoffs(self.space, self.trials, self.fitness) if reporting else {}
        return self._cutoffs[1]

    @property
    def known(self) -> set[bytes]:
        """The `identities` of the trials."""
        self._convert()
        return self._known

    def _convert(self) -> None:
        if new := self.trials[self._converted :]:
            points = self.genes.points([trial.genome for trial in new])
            fitness = Fitness.of(self.space.objectives, [trial.metrics for trial in new])
            self._chunks.append((points, *np.array([(trial.generation, trial.number) for trial in new]).T, *fitness))
            self._known.update(identities(points))
            self._converted = len(self.trials)

    def _arrays(self) -> tuple[np.ndarray, ...]:
        self._convert()
        if len(self._chunks) > 1:
            self._chunks = [tuple(map(np.concatenate, zip(*self._chunks, strict=True)))]
        return self._chunks[0]


def identities(points: np.ndarray) -> list[bytes]:
    """Return keys that are equal for points of the same genome, whatever rounding did on the way."""
    rounded = np.rint(points * 1e12).astype(np.int64, order="C")
    return rounded.view(f"V{rounded.itemsize * points.shape[1]}").ravel().tolist()
