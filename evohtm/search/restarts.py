"""Restarts: which search a trial belongs to, and which earlier trials it is bred from.

A model-guided search climbs the first hill that it finds. While the main search is stalled, two trials in three go to
a restart: a fresh search that sees only its own trials. A restart ends when it stalls too, nears the best trial
or takes the lead. The main search sees all trials, so it then carries on from there.
"""

import math

import numpy as np

from evohtm.search.history import History
from evohtm.search.offspring import Offspring
from evohtm.thinning import evenly_spaced

MAIN = 0
"""The main search. Restarts are counted from 1."""
MAX_VISIBLE = 128
"""The most trials that a model is trained on, which bounds the cost of breeding."""
NEGLIGIBLE, LEVEL = 0.001, 0.02
"""A stalled search gains less than the first, and its leaders differ by less than the second. The unit is the gap
between the best score and a random genome's. Under much noise the leaders differ, and the search rightly goes on."""
SAME_HILL = 0.1
"""A restart ends when its best trial is this close to the best of all, as a typical gene's share of its range."""
RESTART_LENIENCY = 10
"""A restart need not reach its very top: the main search will, if that top is the highest."""
FULL_REVIEWS = 4000
"""Up to so many trials every generation is reviewed, and then ever fewer, because a review reads all trials."""


class Restarts:
    """Decides after each generation whether the next go to a restart. It all follows from the history."""

    def __init__(self, history: History) -> None:
        self.history, settings, genes = history, history.space.search, len(history.genes)
        self.delay = 1 + math.ceil((1 if settings.lag is None else settings.lag) / settings.population)
        """A generation has surely finished when the one so many later is bred."""
        self.sampling = min(math.ceil(1.5 * genes) + 2, MAX_VISIBLE // 2)
        self.patience, self.leaders = genes + 10, genes + 4
        self.longest_wait = 200 + 15 * genes
        self._reviewed, self._latest, self._ended = -math.inf, MAIN, True
        self._changes = [(-math.inf, MAIN)]
        """The generations at which another search begins to take the restarts' share."""

    def search_of(self, number: int) -> int:
        """Return the search that a new trial belongs to."""
        population = self.history.space.search.population
        generation, generations = number // population, self.history.generation
        if not self.history.space.seeks_front:  # A front gains even when its best score does not.
            for finished in np.unique(generations[generations > self._reviewed]).tolist():
                stride = 1 + max(finished, 0) * population // FULL_REVIEWS  # Inherited trials come before 0.
                if finished + self.delay <= generation and finished % stride == 0:
                    self._review(finished)
        return int(self._searches(np.array(number)))

    def _searches(self, numbers: np.ndarray) -> np.ndarray:
        starts, searches = np.array(self._changes).T
        restarts = searches[np.searchsorted(starts, numbers // self.history.space.search.population, "right") - 1]
        return np.where(numbers % 3, restarts, MAIN)

    def _review(self, generation: int) -> None:
        history, self._reviewed = self.history, generation
        rows = np.flatnonzero(history.generation <= generation)
        scores = np.where(history.fitness.feasible, history.fitness.score, -np.inf)[rows]
        if not len(feasible := scores[scores > -np.inf]):
            return
        unit = feasible.max() - np.median(feasible[: self.sampling])
        if not self._ended and len(own := np.flatnonzero(self._searches(history.numbers[rows]) == self._latest)):
            leaders = history.genes.features(history.points[rows[[scores.argmax(), own[scores[own].argmax()]]]])
            same_hill = np.linalg.norm(leaders[0] - leaders[1]) < SAME_HILL * np.sqrt(len(history.genes))
            self._ended = same_hill or self._stalled(scores[own], unit * RESTART_LENIENCY)
        if (stalled := self._stalled(scores, unit)) and self._ended:
            self._latest, self._ended = self._latest + 1, False
        if (search := self._latest if stalled else MAIN) != self._changes[-1][1]:
            self._changes.append((generation + self.delay, search))

    def _stalled(self, scores: np.ndarray, unit: float) -> bool:
        """Return whether a search with these scores, in their order, has stopped gaining."""
        if len(scores) < 2 * self.patience:
            return False
        best = scores.max()
        waited = len(scores) - 1 - np.argmax(scores >= best - NEGLIGIBLE * unit)
        level = np.count_nonzero(scores >= best - LEVEL * unit) >= self.leaders
        return bool(waited >= (self.patience if level else self.longest_wait))

    def training_trials(self, search: int, offspring: Offspring) -> np.ndarray:
        """Return the rows of the history that a search learns from, or none while it is still sampling the space."""
        history = self.history
        own = np.flatnonzero(self._searches(history.numbers) == search)
        sampled = len(own) + np.count_nonzero(self._searches(offspring.open_numbers) == search)
        if not len(own) or sampled < self.sampling:
            return own[:0]
        return best_and_latest(history, own, None if search == MAIN else own)


def best_and_latest(history: History, own: np.ndarray | None = None, visible: np.ndarray | None = None) -> np.ndarray:
    """Pick trials for a model: half from the best of `visible`, and the rest from the latest of `own`. None is all."""
    own, visible = (np.arange(len(history.trials)) if rows is None else rows for rows in (own, visible))
    fitness = history.fitness.take(visible)
    best = fitness.ranking()
    if history.space.search.selection == "pareto":
        front = fitness.front()
        spread = front[evenly_spaced(len(front), MAX_VISIBLE // 2)]
        best = np.concatenate([spread, best[: MAX_VISIBLE // 2][~np.isin(best[: MAX_VISIBLE // 2], spread)]])
    best = visible[best[: MAX_VISIBLE // 2]]
    latest = np.setdiff1d(own[-MAX_VISIBLE:], best)[len(best) - MAX_VISIBLE :]
    return np.union1d(best, latest)
