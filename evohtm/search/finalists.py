"""The genomes that enter the final race, and safer ones in case its winner is too near a constraint."""

import numpy as np

from evohtm.inputs import Params
from evohtm.search.acquisition import MARGIN, Constraints, WeightedScreen
from evohtm.search.history import History, identities
from evohtm.search.restarts import select_training_trials
from evohtm.search.surrogate import repeatable_arithmetic

RESERVE_MARGINS = (1.5, 3.0)
"""How far inside the constraints a genome is expected to lie, in standard deviations of their noise."""


def pick_finalists(history: History, count: int) -> tuple[list[Params], list[Params]]:
    """Distinct genomes for the race, and the best genome at each of the reserve margins.

    The race takes in turn from the best by the model, which keep clear of noisy constraints, and the best as
    measured, which must not have met them by luck alone.
    """
    if np.isnan(history.fitness.score).all():
        return [], []
    everything = np.arange(len(history.trials))
    rows = np.union1d(select_training_trials(history, everything, everything), history.fitness.ranking()[:count])
    points, fitness = history.points[rows], history.fitness.take(rows)
    with repeatable_arithmetic():
        constraints = Constraints(history.genes, points, fitness)
        expected = WeightedScreen(history.genes, points, fitness, constraints).model.predict(points)[0]

        def ranked(scores: np.ndarray, margin: float) -> np.ndarray:
            order = np.lexsort((-scores, constraints.penalty(points, margin), fitness.violation))
            return rows[order[~np.isnan(fitness.score[order])]]

        order = np.column_stack([ranked(expected, MARGIN), ranked(fitness.score, MARGIN / 2)]).ravel()
        reserves = [ranked(expected, margin)[0] for margin in RESERVE_MARGINS]
    distinct = list(dict(zip(identities(history.points[order]), order, strict=True)).values())
    return [history.trials[row].genome for row in distinct[:count]], [history.trials[row].genome for row in reserves]
