"""The next generation's genomes. They follow from the space, the seed and the earlier trials alone."""

from collections.abc import Sequence

import numpy as np

from evohtm.genes import Genes
from evohtm.inputs import Params
from evohtm.search.acquisition import ENOUGH_FEASIBLE
from evohtm.search.history import History, identities
from evohtm.search.restarts import MAX_VISIBLE, visible_trials
from evohtm.search.seeds import Purpose, seeds

BATCH = 32
"""A larger population is screened in batches of this size."""


def breed(history: History, run_seed: int, starters: Sequence[Params]) -> list[Params]:
    space, genes = history.space, history.genes
    [seed] = seeds(run_seed, Purpose.BREEDING, history.generations, 1)
    offspring, rng = Offspring(history), np.random.default_rng(seed)
    if not history.generations:
        given = [*filter(None, [space.default_genome]), *starters]
        for genome in given:
            offspring.add(genes.points([genome]), genome)
        offspring.add(genes.snap(np.full((1, len(genes)), 0.5)))  # The centre is nearest to an unknown optimum.
    if (rows := visible_trials(history)) is not None:
        _add_offspring(offspring, history, rows, seed)
    offspring.add(_latin_hypercube(genes, offspring.room, rng))
    if offspring.room:  # A small discrete space: look for what is left of it, then try the leaders again.
        offspring.add(_latin_hypercube(genes, 4096 + offspring.size, rng))
        best = history.fitness.ranking()[: offspring.size]
        repeats = [history.trials[row].genome for row in best] or list(offspring.genomes)
        offspring.genomes += [repeats[place % len(repeats)] for place in range(offspring.room)]
    return offspring.genomes


class Offspring:
    """A generation in the making. It takes no genome that is known already."""

    def __init__(self, history: History) -> None:
        self.history, self.size = history, history.space.search.population
        self.genomes: list[Params] = []
        self.taken: set[bytes] = set()

    @property
    def room(self) -> int:
        return self.size - len(self.genomes)

    def new(self, points: np.ndarray) -> np.ndarray:
        rows = {key: row for row, key in enumerate(identities(points)) if key not in self.history.known}
        return points[[row for key, row in rows.items() if key not in self.taken]]

    def add(self, points: np.ndarray, exactly: Params | None = None) -> None:
        """`exactly` is a single point's genome, which the way through the unit cube would round."""
        points = self.new(points)[: self.room]
        self.taken.update(identities(points))
        self.genomes += [exactly] * len(points) if exactly else self.history.genes.genomes(points)


def _latin_hypercube(genes: Genes, count: int, rng: np.random.Generator) -> np.ndarray:
    strata = rng.permuted(np.tile(np.arange(count), (len(genes), 1)), axis=1).T
    return genes.snap((strata + rng.random(strata.shape)) / max(1, count))


def _add_offspring(offspring: Offspring, history: History, rows: np.ndarray, seed: int) -> None:
    """With Pareto selection, a quarter of the places still go by the score, which picks the recommended genome."""
    # These libraries are slow to import, and the first generation does without them.
    from evohtm.search.acquisition import Constraints, ParetoScreen, WeightedScreen, screened_offspring
    from evohtm.search.operators import Operators
    from evohtm.search.surrogate import repeatable_arithmetic

    genes, points, fitness = history.genes, history.points[rows], history.fitness.take(rows)

    operators = Operators(seed)

    def fill(screen: ParetoScreen | WeightedScreen, until: int) -> None:
        for filled in range(len(offspring.genomes), until, BATCH):
            offspring.add(screened_offspring(genes, screen, offspring.new, min(BATCH, until - filled), operators))

    pareto = history.space.search.selection == "pareto" and fitness.merits.shape[1] > 1
    with repeatable_arithmetic():
        constraints = Constraints(genes, points, fitness)
        if pareto and fitness.feasible.sum() >= ENOUGH_FEASIBLE:
            fill(ParetoScreen(genes, points, fitness, constraints), offspring.size * 3 // 4)
        screen = WeightedScreen(genes, points, fitness, constraints)
        if len(rows) == MAX_VISIBLE:  # A model that has forgotten the cliffs may send a whole generation over one.
            fill(screen.nearby(), len(offspring.genomes) + offspring.room // 2)
        fill(screen, offspring.size)
