"""A batch of trials that is being bred."""

from collections.abc import Sequence

import numpy as np

from evohtm.inputs import Params
from evohtm.search.history import History, identities
from evohtm.trial import Trial

EXHAUSTIVE_SAMPLE = 4096
"""If this many random genomes are all known, the space counts as used up."""


class Offspring:
    """Collects one batch of genomes, skipping any that are finished or pending."""

    def __init__(self, history: History, pending: Sequence[Trial], numbers: range) -> None:
        self.history, self.genes, self.pending, self.numbers = history, history.genes, pending, numbers
        self.generation, self.size = numbers.start // history.space.search.population, len(numbers)
        self.genomes: list[Params] = []
        self.open_points = self.genes.points([trial.genome for trial in pending])
        """Of the pending trials, and then of the genomes so far."""
        self.repeats = 0
        """How many of the genomes, at the end, have been tried before. They need new seeds."""
        self._taken = set(identities(self.open_points))

    @property
    def room(self) -> int:
        return self.size - len(self.genomes)

    @property
    def next_number(self) -> int:
        return self.numbers[len(self.genomes)]

    @property
    def open_numbers(self) -> np.ndarray:
        return np.array([*(trial.number for trial in self.pending), *self.numbers[: len(self.genomes)]], int)

    def new(self, points: np.ndarray) -> np.ndarray:
        """Return those of the points that are new and meet the rules."""
        known, points = self.history.known, points[self.history.space.valid(points)]
        rows = {key: row for row, key in enumerate(identities(points)) if key not in known and key not in self._taken}
        return points[list(rows.values())]

    def add(self, points: np.ndarray, exactly: Params | None = None) -> None:
        """Add new points while there is room. `exactly` is a single point's genome, which decoding would round."""
        points = self.new(points)[: self.room]
        self._taken.update(identities(points))
        self.open_points = np.concatenate([self.open_points, points])
        self.genomes += [exactly] * len(points) if exactly else self.genes.genomes(points)

    def fill_at_random(self, seed: int) -> None:
        """Fill the room from a Latin hypercube. Once a small discrete space is used up, repeat the best genomes."""
        rng = np.random.default_rng(seed)
        for count in (self.room, EXHAUSTIVE_SAMPLE + self.size):
            if self.room:
                self.add(self.genes.snap(_latin_hypercube(count, len(self.genes), *rng.spawn(1))))
        if self.room and self.history.space.rules:
            self.add(self.history.space.valid_points)
        if self.room:
            self.repeats = self.room
            best = self.history.fitness.ranking()[: self.size]
            repeats = (
                [self.history.trials[row].genome for row in best] or self.genomes or [t.genome for t in self.pending]
            )
            self.genomes += [repeats[place % len(repeats)] for place in range(self.room)]


def _latin_hypercube(count: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Return what SciPy's would, whose import doubles the time to a search's first trial."""
    offsets = rng.random((count, width))
    return (rng.permuted(np.tile(np.arange(1, count + 1), (width, 1)), axis=1).T - offsets) / count
