"""The finished trials as arrays, and the generation that is being bred from them."""

from collections.abc import Sequence

import numpy as np

from evohtm.genes import Genes
from evohtm.inputs import Params
from evohtm.objectives import Fitness
from evohtm.space import Space
from evohtm.trial import Trial

EXHAUSTIVE_SAMPLE = 4096
"""If this many random genomes are all known, the space counts as used up."""


class History:
    """Finished search trials. Append to `trials`; the arrays follow when they are next read."""

    def __init__(self, space: Space, trials: Sequence[Trial] = ()) -> None:
        self.space, self.genes, self.trials = space, Genes(space.genes), list(trials)
        self._known: set[bytes] = set()
        self._converted = 0
        self._chunks: list[tuple[np.ndarray, ...]] = [
            (np.empty((0, len(self.genes))), np.empty(0, int), *Fitness.of(space.objectives, []))
        ]

    @property
    def points(self) -> np.ndarray:
        """Each trial's place in the unit cube."""
        return self._arrays()[0]

    @property
    def generation(self) -> np.ndarray:
        return self._arrays()[1]

    @property
    def fitness(self) -> Fitness:
        return Fitness(*self._arrays()[2:])

    @property
    def generations(self) -> int:
        return len(self.trials) // self.space.search.population

    @property
    def known(self) -> set[bytes]:
        """The `identities` of the trials."""
        self._convert()
        return self._known

    def _convert(self) -> None:
        if new := self.trials[self._converted :]:
            points = self.genes.points([trial.genome for trial in new])
            fitness = Fitness.of(self.space.objectives, [trial.metrics for trial in new])
            self._chunks.append((points, np.array([trial.generation for trial in new]), *fitness))
            self._known.update(identities(points))
            self._converted = len(self.trials)

    def _arrays(self) -> tuple[np.ndarray, ...]:
        self._convert()
        if len(self._chunks) > 1:
            self._chunks = [tuple(map(np.concatenate, zip(*self._chunks, strict=True)))]
        return self._chunks[0]


def identities(points: np.ndarray) -> list[bytes]:
    """Return keys that are equal for points of the same genome, whatever rounding did on the way."""
    return [row.tobytes() for row in np.rint(points * 1e12).astype(np.int64)]


class Offspring:
    """Collects one generation's genomes, skipping any that are finished or pending."""

    def __init__(self, history: History, pending: Sequence[Trial], generation: int) -> None:
        self.history, self.genes, self.pending, self.generation = history, history.genes, pending, generation
        self.size = history.space.search.population
        self.genomes: list[Params] = []
        self.pending_points = self.genes.points([trial.genome for trial in pending])
        self._taken = set(identities(self.pending_points))

    @property
    def room(self) -> int:
        return self.size - len(self.genomes)

    def new(self, points: np.ndarray) -> np.ndarray:
        """Return those of the points that could be added."""
        known = self.history.known
        rows = {key: row for row, key in enumerate(identities(points)) if key not in known and key not in self._taken}
        return points[list(rows.values())]

    def add(self, points: np.ndarray, exactly: Params | None = None) -> None:
        """Add new points while there is room. `exactly` is a single point's genome, which decoding would round."""
        points = self.new(points)[: self.room]
        self._taken.update(identities(points))
        self.genomes += [exactly] * len(points) if exactly else self.genes.genomes(points)

    def fill_at_random(self, rng: np.random.Generator) -> None:
        """Fill the room from a Latin hypercube. Once a small discrete space is used up, repeat the best genomes."""
        for count in (self.room, EXHAUSTIVE_SAMPLE + self.size):
            if self.room:
                strata = rng.permuted(np.tile(np.arange(count), (len(self.genes), 1)), axis=1).T
                self.add(self.genes.snap((strata + rng.random(strata.shape)) / count))
        if self.room:
            best = self.history.fitness.ranking()[: self.size]
            repeats = [self.history.trials[row].genome for row in best] or self.genomes or [self.pending[0].genome]
            self.genomes += [repeats[place % len(repeats)] for place in range(self.room)]
