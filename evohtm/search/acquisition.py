"""Acquisition: which trials become parents, and which of their many offspring get evaluated."""

import moocore
import numpy as np

from evohtm.search.history import Sample
from evohtm.search.operators import Box, survivors
from evohtm.search.score_model import ENOUGH_FEASIBLE, ScoreModel, typical
from evohtm.search.surrogate import MetricModel

PARENTS, FRONT_PARENTS = 8, 24
"""Breeding starts from the few best trials. A front needs more variety."""
FRONT_EXPLORATION = 0.5
"""The standard deviations that count as merit on each objective of a front."""
PENALTY = 10
"""Missing a constraint by a typical margin costs so many standard deviations of the score, more than any gain."""
MARGIN = 1.0
"""The search aims this many standard deviations of noise inside a constraint, so that ten seeds can confirm it."""
HALF_SPREAD = 0.6
"""The standard deviation of the upper half of a standard normal distribution."""


class Constraints:
    """Models the margin to the constraints apart from the score, since the best genome may lie on their edge."""

    def __init__(self, sample: Sample) -> None:
        fitness = sample.fitness
        known = ~np.isnan(fitness.score) | (fitness.violation > 0)
        self.model = None
        if fitness.violation.any() and fitness.feasible.sum() >= ENOUGH_FEASIBLE:
            margins = np.arcsinh(fitness.margin / typical(np.abs(fitness.margin[known])))
            self.model = MetricModel(sample.take(known), margins[known])
            # The model takes a cliff for noise. True noise would scatter the feasible trials too.
            self.noise = min(self.model.noise, margins[fitness.feasible].std() / HALF_SPREAD)

    def penalty(self, points: np.ndarray, caution: float = MARGIN) -> np.ndarray:
        """Return a penalty for points that are expected within `caution` deviations of noise from a bound."""
        if not self.model:
            return np.zeros(len(points))
        return PENALTY * (np.arcsinh(caution * self.noise) - self.model.predict(points)[0]).clip(0)


class WeightedScreen:
    """Rates offspring by the score. Parents are the best by the model, so that one lucky trial does not rule."""

    def __init__(self, sample: Sample, constraints: Constraints) -> None:
        self.model, self.constraints = ScoreModel(sample), constraints
        self.parents = sample.points[np.argsort(-self.acquisition(sample.points, 0), kind="stable")[:PARENTS]]

    def around_best(self, reach: float) -> Box:
        """Return a box around the best trial. It takes in the next integers, and all choices."""
        reaches = np.where(self.model.genes.categorical, 1, np.maximum(reach, self.model.genes.spacing))
        return self.parents[0] - reaches, self.parents[0] + reaches

    def acquisition(self, points: np.ndarray, exploration: float) -> np.ndarray:
        """Return how worthwhile each point is, if `exploration` standard deviations count as merit."""
        mean, deviation = self.model.predict(points)
        return mean + exploration * deviation - self.constraints.penalty(points)

    def expect(self, pending: np.ndarray) -> None:
        """Remove the uncertainty around trials that are under way, so that the next ones go elsewhere."""
        self.model.surrogate.expect(pending)


class ParetoScreen:
    """Rates offspring by how far they push the front out, with a model per objective. Parents are NSGA-II's."""

    def __init__(self, sample: Sample, constraints: Constraints) -> None:
        points, fitness = sample.points, sample.fitness
        feasible, scored = fitness.feasible, ~np.isnan(fitness.score)
        merits = fitness.merits[feasible]
        front = merits[moocore.is_nondominated(merits, maximise=True)]
        # Objectives are measured in the front's own extent, and differences far behind it are flattened.
        extent = np.maximum(np.ptp(front, axis=0), front.max(axis=0) - np.median(merits, axis=0))
        extent = np.where(extent > 0, extent, np.where(merits.std(axis=0) > 0, merits.std(axis=0), 1))
        scaled = ((fitness.merits - front.max(axis=0)) / extent).clip(-3, 1)
        self.front = self._measured_front = (front - front.max(axis=0)) / extent
        self.models = [MetricModel(sample.take(scored), column[scored]) for column in scaled.T]
        self.constraints = constraints
        self.parents = points[feasible][survivors(points[feasible], merits, FRONT_PARENTS)]

    def _merits(self, points: np.ndarray, exploration: float) -> np.ndarray:
        predictions = (model.predict(points) for model in self.models)
        merits = np.column_stack([mean + exploration * deviation for mean, deviation in predictions])
        return merits - self.constraints.penalty(points)[:, None]

    def acquisition(self, points: np.ndarray, exploration: float) -> np.ndarray:
        """Return how much each point could lose on every objective before some member of the front beats it.

        A little of the mean difference is mixed in, or a tiny gain would justify any loss elsewhere.
        """
        differences = self._merits(points, exploration)[:, None] - self.front
        return (differences.max(axis=2) + 0.1 * differences.mean(axis=2)).min(axis=1)

    def expect(self, pending: np.ndarray) -> None:
        """Add trials that are under way to the front, so that the next ones go elsewhere."""
        self.front = np.concatenate([self._measured_front, self._merits(pending, FRONT_EXPLORATION)])
