"""Which earlier trials a generation is bred from.

A model-guided search climbs the first hill that it finds. So after an opening, two generations in three go to a
restart: a fresh search that sees only its own trials, and lasts a fixed time. The third goes to the main search,
which builds on the best trials of all.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evohtm.search.history import History
from evohtm.thinning import evenly_spaced
from evohtm.trial import Trial

MAX_VISIBLE = 128
"""The most trials that a model is trained on, which bounds the cost of breeding."""


class Schedule(NamedTuple):
    """How many generations the first sampling, the opening and each restart last."""

    sampling: int
    opening: int
    restart_length: int

    @classmethod
    def of(cls, genes: int, population: int) -> "Schedule":
        # A few trials per gene fit a first model. A climb takes some 20 per gene, and the first is left to finish.
        sampling = math.ceil(min(1.5 * genes + 2, MAX_VISIBLE / 2) / population)
        opening, life = (
            max(sampling + 7, math.ceil(trials / population)) for trials in (200 + 15 * genes, 50 + 20 * genes)
        )
        return cls(sampling, opening, life)

    def restart(self, generations: np.ndarray) -> np.ndarray:
        """Return each generation's restart, counted from 1, or 0 for the main search."""
        rounds, turn = np.divmod(generations - self.opening, 3)
        return np.where((rounds < 0) | (turn == 2), 0, 1 + (2 * rounds + turn) // self.restart_length)


def visible_trials(history: History, generation: int, pending: Sequence[Trial] = ()) -> np.ndarray | None:
    """Return the trials that a generation learns from, or None if it is to sample the space afresh."""
    population = history.space.search.population
    schedule = Schedule.of(len(history.genes), population)
    restart = schedule.restart(np.array(generation))
    own = np.flatnonzero(schedule.restart(history.generation) == restart)
    sampled = len(own) + (schedule.restart(np.array([trial.generation for trial in pending], int)) == restart).sum()
    if not len(own) or sampled < schedule.sampling * population:
        return None
    return select_training_trials(history, own, own if restart else np.arange(len(history.trials)))


def select_training_trials(history: History, own: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Pick trials for a model: half from the best of `visible`, and the rest from the latest of `own`."""
    fitness = history.fitness.take(visible)
    best = fitness.ranking()
    if history.space.search.selection == "pareto":
        front = fitness.front()
        spread = front[evenly_spaced(len(front), MAX_VISIBLE // 2)]
        best = np.concatenate([spread, best[: MAX_VISIBLE // 2][~np.isin(best[: MAX_VISIBLE // 2], spread)]])
    best = visible[best[: MAX_VISIBLE // 2]]
    latest = np.setdiff1d(own[-MAX_VISIBLE:], best)[len(best) - MAX_VISIBLE :]
    return np.union1d(best, latest)
