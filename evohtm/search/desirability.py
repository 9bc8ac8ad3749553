"""The scale on which a model sees the trials' results."""

import numpy as np

from evohtm.objectives import Fitness

ENOUGH_FEASIBLE = 3
"""With fewer feasible trials than this, the search follows the ranking alone, which leads towards them."""


def compressed_scores(fitness: Fitness, steepness: float, hidden: float) -> np.ndarray:
    """One number per trial that is easy to model, whatever the score's scale.

    A logarithm spreads out the good scores, the more so the greater `steepness`. A floor hides how bad the
    worst are, up to the share `hidden` of them. Failures lie below it.
    """
    feasible, scored = fitness.feasible, ~np.isnan(fitness.score)
    if feasible.sum() < ENOUGH_FEASIBLE:
        return -np.argsort(fitness.ranking()).astype(float)
    gaps = fitness.score[feasible].max() - fitness.score
    values = -np.sign(gaps) * np.log1p(steepness * np.abs(gaps) / typical(gaps[feasible]))
    floor = min(np.quantile(values[scored], hidden), -np.log1p(steepness))
    return np.where(scored, np.maximum(values, floor), floor - 0.25)


def typical(sizes: np.ndarray) -> float:
    """A unit for them that is never 0."""
    return max(float(np.median(sizes) or sizes.max() or 1), 1e-100)
