"""The default strategy: a genetic algorithm in which a surrogate picks the offspring that are worth a trial."""

import numpy as np

from evohtm.search.acquisition import ENOUGH_FEASIBLE, Constraints, ParetoScreen, WeightedScreen, screened_offspring
from evohtm.search.offspring import Offspring
from evohtm.search.operators import Operators
from evohtm.search.restarts import MAX_VISIBLE, visible_trials
from evohtm.search.surrogate import repeatable_arithmetic

BATCH = 32
"""A larger population is screened in batches of this size."""
FRONT_SHARE = 0.75
"""With Pareto selection, the other places go by the score, which still picks the recommended genome."""


def propose(offspring: Offspring, seed: int) -> None:
    """Fill a generation with screened offspring, unless there are too few trials to learn from."""
    history, genes = offspring.history, offspring.genes
    if not offspring.generation:
        offspring.add(genes.snap(np.full((1, len(genes)), 0.5)))  # The centre is nearest to an unknown optimum.
    if (rows := visible_trials(history, offspring.generation, offspring.pending)) is None:
        return
    points, fitness, operators = history.points[rows], history.modelled(rows), Operators(seed)
    pending = offspring.pending_points[-MAX_VISIBLE:]

    def fill(screen: ParetoScreen | WeightedScreen, until: int) -> None:
        for filled in range(len(offspring.genomes), until, BATCH):
            offspring.add(screened_offspring(genes, screen, offspring.new, min(BATCH, until - filled), operators))

    pareto = history.space.search.selection == "pareto" and fitness.merits.shape[1] > 1
    with repeatable_arithmetic():
        constraints = Constraints(genes, points, fitness)
        if pareto and fitness.feasible.sum() >= ENOUGH_FEASIBLE:
            fill(ParetoScreen(genes, points, fitness, constraints, pending), int(offspring.size * FRONT_SHARE))
        screen = WeightedScreen(genes, points, fitness, constraints)
        screen.model.expect(pending)
        if len(rows) == MAX_VISIBLE:  # A model that has forgotten the cliffs may send a whole generation over one.
            fill(screen.nearby(), len(offspring.genomes) + offspring.room // 2)
        fill(screen, offspring.size)
