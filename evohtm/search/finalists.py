"""The genomes that enter the final race."""

import numpy as np

from evohtm.inputs import Params
from evohtm.search.history import History, identities
from evohtm.search.islands import remembered
from evohtm.search.screening import Constraints, WeightedScreen
from evohtm.search.surrogate import repeatable_arithmetic


def pick_finalists(history: History, count: int) -> list[Params]:
    """Distinct genomes, taken in turn from the best by the model and the best as measured.

    The former keep clear of noisy constraints. The latter must not have met them by luck alone.
    """
    everything = np.arange(len(history.trials))
    rows = np.union1d(remembered(history, everything, everything), history.fitness.ranking()[:count])
    points, fitness = history.points[rows], history.fitness.take(rows)
    with repeatable_arithmetic():
        constraints = Constraints(history.genes, points, fitness)
        expected = WeightedScreen(history.genes, points, fitness, constraints).model.predict(points)[0]
        risky, lucky = (constraints.penalty(points, caution) for caution in (0.5, 0))
    orders = np.lexsort((-expected, risky, fitness.violation)), np.lexsort((-fitness.score, lucky, fitness.violation))
    order = np.column_stack(orders).ravel()
    order = rows[order[~np.isnan(fitness.score[order])]]
    distinct = dict(zip(identities(history.points[order]), order, strict=True))
    return [history.trials[row].genome for row in list(distinct.values())[:count]]
