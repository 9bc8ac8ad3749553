"""The model of the score, which learns on what scale to read the scores and the genes."""

import numpy as np

from evohtm.objectives import Fitness
from evohtm.search.history import Sample
from evohtm.search.surrogate import Surrogate

ENOUGH_FEASIBLE = 3
"""With fewer feasible trials than this, the search follows the ranking alone, which leads towards them."""
KNEES = (10, 3, 1, 0.3, 0.1, 0.03)
"""The gap to the best score is read as it is up to a knee, and by its logarithm beyond. The unit is the median gap."""
LARGEST_GAP = 1000
"""In median gaps. A penalty such as the largest float says no more than this."""
BOWLS = (0, 0.5, 1.5)
"""How much worse a random point may be than the centre, in standard deviations of the scores."""
AT_BOUND = 0.04
"""The best trial is at a bound if it lies within this share of the range."""
MAGNIFIED, FINEST = 0.5, 0.002
"""Beside such a bound, this share of the model's distance is logarithmic, down to that share of the range."""


def typical(sizes: np.ndarray) -> float:
    """Return the median of some sizes, or another unit for them if that is 0."""
    return max(float(np.median(sizes) or sizes.max() or 1), 1e-100)


def relative_gaps(fitness: Fitness) -> np.ndarray:
    """Return how far each trial is behind the best feasible one, in median gaps. Failures are behind all others."""
    feasible = fitness.feasible
    if feasible.sum() < ENOUGH_FEASIBLE:
        return np.argsort(fitness.ranking()) * 2 / len(feasible)
    gaps = fitness.score[feasible].max() - fitness.score
    gaps = (gaps / typical(gaps[feasible])).clip(-LARGEST_GAP, LARGEST_GAP)
    return np.where(np.isnan(gaps), max(1.25 * np.nanmax(gaps), 1), gaps)


class ScoreModel:
    """Predicts the score in standard deviations, with the knee and the bowl that explain the trials best."""

    def __init__(self, sample: Sample) -> None:
        genes, points, seeds, fitness = sample
        self.genes, leader = genes, points[fitness.ranking()[0]]
        self._magnified = np.flatnonzero(genes.linear & (np.abs(leader - 0.5) > 0.5 - AT_BOUND))
        self._bounds, self._mean_radius = leader[self._magnified].round(), self._radii(points).mean()

        gaps = relative_gaps(fitness)[:, None] / KNEES
        values = -np.sign(gaps) * np.log1p(np.abs(gaps))
        units = np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
        log_jacobians = -np.log(units * KNEES * (1 + np.abs(gaps))).sum(axis=0)
        bowls = np.repeat(BOWLS, len(KNEES))
        targets = np.tile((values - values.mean(axis=0)) / units, len(BOWLS))
        targets += np.outer(self._radii(points) - self._mean_radius, bowls)
        self.surrogate = Surrogate(self._features, points, seeds, targets, np.tile(log_jacobians, len(BOWLS)))
        self._bowl = bowls[self.surrogate.column]

    def _radii(self, points: np.ndarray) -> np.ndarray:
        """Return squared distances from the centre, which are 1 on average. Only active numbers have a centre."""
        return np.where(self.genes.active(points) & ~self.genes.categorical, 12 * (points - 0.5) ** 2, 1).mean(axis=1)

    def _features(self, points: np.ndarray) -> np.ndarray:
        """Return features that magnify the bounds where the best trial lies, since 0.001 may beat both 0 and 0.1."""
        distances, points = np.abs(points[:, self._magnified] - self._bounds), points.copy()
        distances += MAGNIFIED * (np.log1p(distances / FINEST) / np.log1p(1 / FINEST) - distances)
        points[:, self._magnified] = np.abs(distances - self._bounds)
        return self.genes.features(points)

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the expected score without noise, and its standard deviation."""
        mean, deviation = self.surrogate.predict(points)
        return mean - self._bowl * (self._radii(points) - self._mean_radius) if self._bowl else mean, deviation
