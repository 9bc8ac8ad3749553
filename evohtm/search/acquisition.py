"""Acquisition: which trials become parents, and which of their many offspring get evaluated."""

import copy
from collections.abc import Callable
from typing import Self

import moocore
import numpy as np
from scipy.stats import rankdata

from evohtm.genes import Genes
from evohtm.objectives import Fitness
from evohtm.search.operators import CUBE, Operators, survivors, vary
from evohtm.search.surrogate import BOWL, RUGGED, Surrogate

ROUNDS, CANDIDATES = 3, 500
"""Offspring are bred on the surrogate alone for so many rounds of so many, which costs about as much as fitting it."""
SHORTLIST = 120
"""The best of each round, from which the batch is picked. Their covariance is quadratic in this."""
PARENTS, ROUND_PARENTS, FRONT_PARENTS = 8, 24, 24
"""The first round starts from the few best trials. Later rounds and fronts need more variety."""
EXPLORATION, NEARBY_EXPLORATION = 2.5, 1.5
"""At most so many of the surrogate's standard deviations count as merit. Trials beside the best one teach little."""
LEADERS = 16
"""Their spread sets how far the offspring near the best trial may stray."""
OPTIMISM = 0.5
"""The standard deviations that count as merit on each objective of a front."""
PENALTY = 10
"""Missing a constraint by a typical margin costs so many standard deviations of the score, more than any gain."""
MARGIN = 1.0
"""The search aims this many standard deviations of noise inside a constraint, so that ten seeds can confirm it."""
ENOUGH_FEASIBLE = 3
"""With fewer feasible trials than this, the search follows the ranking alone, which leads towards them."""


def compressed_scores(fitness: Fitness, steepness: float, hidden: float) -> np.ndarray:
    """Return one number per trial that is easy to model, whatever the score's scale.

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
    """Return the median of some sizes, or another unit for them if that is 0."""
    return max(float(np.median(sizes) or sizes.max() or 1), 1e-100)


class Constraints:
    """Models the margin to the constraints apart from the score, since the best genome may lie on their edge."""

    def __init__(self, genes: Genes, points: np.ndarray, fitness: Fitness) -> None:
        known = ~np.isnan(fitness.score) | (fitness.violation > 0)
        self.model = None
        if fitness.violation.any() and fitness.feasible.sum() >= ENOUGH_FEASIBLE:
            margins = fitness.margin[known]
            self.model = Surrogate(genes, points[known], np.arcsinh(margins / typical(np.abs(margins))))

    def penalty(self, points: np.ndarray, caution: float = MARGIN) -> np.ndarray:
        """Return a penalty for points that are expected within `caution` deviations of noise from a bound."""
        if not self.model:
            return np.zeros(len(points))
        return PENALTY * (np.arcsinh(caution * np.sqrt(self.model.noise)) - self.model.predict(points)[0]).clip(0)


class WeightedScreen:
    """Models the score, under the prior that explains the trials better.

    Parents are the best by the model, so that one lucky trial does not rule.
    """

    def __init__(self, genes: Genes, points: np.ndarray, fitness: Fitness, constraints: Constraints) -> None:
        values = compressed_scores(fitness, steepness=1, hidden=0.2)
        self.model, self.constraints = Surrogate(genes, points, values, RUGGED), constraints
        if Surrogate(genes, points, values, BOWL).evidence > self.model.evidence:
            # In a bowl, even the bad trials point to the bottom.
            self.model = Surrogate(genes, points, compressed_scores(fitness, steepness=0.25, hidden=0.05), BOWL)
        expected = self._predict(points)[0]
        best = np.argsort(-expected, kind="stable")
        self.parents, self.merit = points[best[:PARENTS]], expected[best[:PARENTS]]
        self.leaders, self.box, self.exploration = points[best[:LEADERS]], CUBE, EXPLORATION

    def nearby(self) -> Self:
        """Return the same screen, for offspring that stray from the best trial about as far as the other leaders do."""
        squares = (self.leaders - self.leaders[0]) ** 2
        reach = np.where(self.model.genes.categorical, 1, np.sqrt(squares.mean(axis=0)) + np.sqrt(squares.mean()) / 4)
        screen = copy.copy(self)
        screen.box, screen.exploration = (self.leaders[0] - reach, self.leaders[0] + reach), NEARBY_EXPLORATION
        return screen

    def _predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, deviation = self.model.predict(points)
        return mean - self.model.unit * self.constraints.penalty(points), deviation

    def acquisition(self, points: np.ndarray) -> np.ndarray:
        """Return how worthwhile each point is: its best rank with no, some and much exploration."""
        mean, deviation = self._predict(points)
        return np.max(
            [rankdata(mean + exploration * deviation) for exploration in np.linspace(0, self.exploration, 3)], axis=0
        )

    def choose(self, points: np.ndarray, count: int) -> list[int]:
        """Pick points with more and more exploration. Each removes the uncertainty around it, so they spread out."""
        mean, covariance, picks = self._predict(points)[0], self.model.covariance(points), []
        for exploration in self.exploration * np.sqrt(np.linspace(0, 1, count)):
            picks.append(pick := int(np.argmax(mean + exploration * np.sqrt(covariance.diagonal().clip(0)))))
            mean[pick] = -np.inf
            covariance -= np.outer(covariance[pick], covariance[pick]) / (
                abs(covariance[pick, pick]) + self.model.noise
            )
        return picks


class ParetoScreen:
    """Models each objective. Parents are NSGA-II's, and an offspring is as good as it pushes the front out."""

    def __init__(
        self, genes: Genes, points: np.ndarray, fitness: Fitness, constraints: Constraints, pending: np.ndarray
    ) -> None:
        feasible, scored = fitness.feasible, ~np.isnan(fitness.score)
        merits = fitness.merits[feasible]
        front = merits[moocore.is_nondominated(merits, maximise=True)]
        # Objectives are measured in the front's own extent, and differences far behind it are flattened.
        extent = np.maximum(np.ptp(front, axis=0), front.max(axis=0) - np.median(merits, axis=0))
        extent = np.where(extent > 0, extent, np.where(merits.std(axis=0) > 0, merits.std(axis=0), 1))
        scaled = ((fitness.merits - front.max(axis=0)) / extent).clip(-3, 1)
        self.front = (front - front.max(axis=0)) / extent
        self.models = [Surrogate(genes, points[scored], column[scored]) for column in scaled.T]
        self.constraints = constraints
        self.parents = points[feasible][survivors(points[feasible], merits, FRONT_PARENTS)]
        self.merit, self.box = np.zeros(len(self.parents)), CUBE
        if len(pending):
            self.front = np.concatenate([self.front, self._optimistic_merits(pending)])

    def _optimistic_merits(self, points: np.ndarray) -> np.ndarray:
        merits = np.column_stack(
            [mean + OPTIMISM * deviation for mean, deviation in (m.predict(points) for m in self.models)]
        )
        return merits - self.constraints.penalty(points)[:, None]

    def acquisition(self, points: np.ndarray) -> np.ndarray:
        return _lead(self._optimistic_merits(points), self.front)

    def choose(self, points: np.ndarray, count: int) -> list[int]:
        """Pick the points that push the front furthest. Each joins it, so that the next goes elsewhere."""
        merits, picks = self._optimistic_merits(points), []
        lead = _lead(merits, self.front)
        for _ in range(count):
            picks.append(pick := int(np.argmax(lead)))
            lead = np.minimum(lead, _lead(merits, merits[[pick]]))
            lead[pick] = -np.inf
        return picks


def screened_offspring(
    genes: Genes,
    screen: WeightedScreen | ParetoScreen,
    new: Callable[[np.ndarray], np.ndarray],
    count: int,
    operators: Operators,
) -> np.ndarray:
    """Run a few rounds of the genetic algorithm on the model alone, and pick up to `count` of the best.

    `new` drops the points that are known already.
    """
    parents, merit, shortlist = screen.parents, screen.merit, screen.parents[:0]
    for _ in range(ROUNDS):
        if len(candidates := new(vary(genes, parents, merit, CANDIDATES, screen.box, operators))):
            acquisition = screen.acquisition(candidates)
            best = np.argsort(-acquisition, kind="stable")[:SHORTLIST]
            parents, merit = candidates[best[:ROUND_PARENTS]], acquisition[best[:ROUND_PARENTS]]
            shortlist = new(np.concatenate([shortlist, candidates[best]]))
    return shortlist[screen.choose(shortlist, min(count, len(shortlist)))] if len(shortlist) else shortlist


def _lead(points: np.ndarray, front: np.ndarray) -> np.ndarray:
    """Return how much a point could lose on every objective before some member of the front beats it.

    A little of the mean difference is mixed in, or a tiny gain would justify any loss elsewhere.
    """
    differences = points[:, None] - front
    return (differences.max(axis=2) + 0.1 * differences.mean(axis=2)).min(axis=1)
