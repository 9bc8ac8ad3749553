"""The default strategy: a genetic algorithm in which a surrogate picks the offspring that are worth a trial."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from evohtm.search.acquisition import FRONT_EXPLORATION, Constraints, ParetoScreen, WeightedScreen
from evohtm.search.history import History
from evohtm.search.offspring import Offspring
from evohtm.search.operators import CUBE, Box, Operators, vary
from evohtm.search.restarts import MAIN, MAX_VISIBLE, Restarts, best_and_latest
from evohtm.search.score_model import ENOUGH_FEASIBLE
from evohtm.search.surrogate import repeatable_arithmetic

EXPLORATION = (0, 3, 1.5, 4)
"""Trials take these in turn: so many of the surrogate's standard deviations count as merit."""
REMOTE_SAMPLE, RESTART_REACH = 20, 0.15
"""Each of a restart's first trials is the remotest of so many points, and later ones stay this near to its best.
Free to roam, it would climb the broadest hill again."""
ROUNDS, CANDIDATES = 5, 200
"""For each trial, offspring are bred on the surrogate alone for so many rounds of so many."""
SURVIVORS = 8
"""The best offspring so far, which are the next round's parents."""


class Screened:
    """Breeds each trial from the model of its own search: the main one, or a restart."""

    shares_seeds = True
    """A seed's luck then cancels between trials, and the model learns that luck."""

    def __init__(self, history: History) -> None:
        self.restarts, self.operators = Restarts(history), Operators(0)

    def propose(self, offspring: Offspring, seed: int) -> None:
        """Fill a batch with screened offspring, unless there are too few trials to learn from."""
        genes = offspring.genes
        self.operators.seed(seed)
        if not offspring.generation:
            offspring.add(genes.snap(np.full((1, len(genes)), 0.5)))  # The centre is nearest to an unknown optimum.
        breeders: dict[int, Breeder] = {}
        with repeatable_arithmetic():
            while room := offspring.room:
                search = self.restarts.search_of(offspring.next_number)
                if search not in breeders and len(rows := self.restarts.training_trials(search, offspring)):
                    breeders[search] = Breeder(offspring, rows, self.operators, local=search != MAIN)
                if search in breeders:
                    offspring.add(breeders[search].breed())
                elif search != MAIN:
                    offspring.add(self._remote_point(offspring))
                if offspring.room == room:
                    return

    def _remote_point(self, offspring: Offspring) -> np.ndarray:
        """Return, as a row, the one of some random points that is furthest from the best and the latest trials."""
        genes, history = offspring.genes, offspring.history
        points = offspring.new(genes.snap(self.operators.generator.random((REMOTE_SAMPLE, len(genes)))))
        known = history.points[best_and_latest(history)]
        distances = cdist(genes.features(points), genes.features(np.concatenate([known, offspring.open_points])))
        return points[np.argsort(-distances.min(axis=1))[:1]]


class Breeder:
    """Breeds trials from the models of some earlier ones."""

    def __init__(self, offspring: Offspring, rows: np.ndarray, operators: Operators, local: bool) -> None:
        self.offspring, self.operators, self.local, history = offspring, operators, local, offspring.history
        self.sample = history.modelled(rows)
        self.constraints = Constraints(self.sample)
        self.pareto = history.space.seeks_front and self.sample.fitness.feasible.sum() >= ENOUGH_FEASIBLE

    @functools.cached_property
    def by_score(self) -> WeightedScreen:
        return WeightedScreen(self.sample, self.constraints)

    @functools.cached_property
    def by_front(self) -> ParetoScreen:
        return ParetoScreen(self.sample, self.constraints)

    def breed(self) -> np.ndarray:
        """Return the next trial as a row, or no row if all offspring are known.

        With Pareto selection, the trials that do not explore still go by the score, which picks the recommended genome.
        """
        exploration = EXPLORATION[self.offspring.next_number % len(EXPLORATION)]
        screen: ParetoScreen | WeightedScreen
        if self.pareto and exploration:
            screen, box, exploration = self.by_front, CUBE, FRONT_EXPLORATION
        else:
            screen, box = self.by_score, self.by_score.around_best(RESTART_REACH) if self.local else CUBE
        screen.expect(self.offspring.open_points[-MAX_VISIBLE:])
        return self._evolve(screen.parents, lambda points: screen.acquisition(points, exploration), box)

    def _evolve(self, parents: np.ndarray, acquisition: Callable[[np.ndarray], np.ndarray], box: Box) -> np.ndarray:
        """Run a few rounds of the genetic algorithm on the model alone, and return the best new point."""
        best, merits = parents[:0], np.empty(0)
        for _ in range(ROUNDS):
            children = self.offspring.new(vary(self.offspring.genes, parents, CANDIDATES, box, self.operators))
            if len(children):
                merits = np.concatenate([merits, acquisition(children)])
                order = np.argsort(-merits, kind="stable")[:SURVIVORS]
                parents = best = np.concatenate([best, children])[order]
                merits = merits[order]
        return best[:1]
