"""Early stopping: ending a trial whose early values are behind those of every leading trial."""

import math
from typing import Any

import numpy as np

from evohtm.objectives import Fitness
from evohtm.space import Space
from evohtm.trial import Trial

BEHIND = "its early values were behind those of the leading trials"
LEADERS = 4
"""A trial goes on if it is as far as any of this many best trials were. So slow starters that end well are spared."""
MIN_FINISHED = 8


class Stopped(BaseException):
    """Raised by `report` inside an objective. It is no Exception, so that the objective does not swallow it."""


class Curve:
    """One trial's early values at its 1st, 2nd, 4th, 8th... report, where it is compared with the leaders."""

    def __init__(self, space: Space, cutoffs: dict[float, float]) -> None:
        self.sign, self.cutoffs, self.reports = _sign(space), cutoffs, 0
        self.behind = False
        self.points: list[tuple[float, float]] = []

    def is_behind(self, step: Any, value: Any) -> bool:
        """Note an early value of the first objective, and return whether the trial should stop."""
        step, value = float(step), float(value)
        self.reports += 1
        if self.reports.bit_count() > 1 or not math.isfinite(step):
            return False
        if math.isfinite(value):
            self.points.append((step, value))
        self.behind = step in self.cutoffs and not self.sign * value >= self.cutoffs[step]
        return self.behind

    def report(self, step: float, value: float) -> None:
        """Note an early value, and raise `Stopped` if the trial is behind."""
        if self.is_behind(step, value):
            raise Stopped


def _sign(space: Space) -> int:
    return 1 if next(iter(space.objectives.values())).goal == "max" else -1


def cutoffs(space: Space, trials: list[Trial], fitness: Fitness) -> dict[float, float]:
    """Return, by step, the worst early value of the leaders among these trials, turned so that more is better."""
    if fitness.feasible.sum() < MIN_FINISHED:
        return {}
    rows = fitness.front() if space.search.selection == "pareto" else np.empty(0, int)
    curves = [dict(trials[row].curve) for row in (*fitness.ranking()[:LEADERS], *rows)]
    shared = [step for step in curves[0] if all(step in curve for curve in curves)]
    return {step: min(_sign(space) * curve[step] for curve in curves) for step in shared}


def with_estimates(space: Space, trials: list[Trial], fitness: Fitness) -> Fitness:
    """Return these trials' fitness, with a guess at how each stopped trial would have ended.

    The guess is its last value plus the typical gain of the whole trials from that step on, and no better than theirs.
    """
    whole = [trial for trial in trials if trial.status == "ok"]
    if not whole or not any(trial.status == "stopped" for trial in trials):
        return fitness
    first, sign = next(iter(space.objectives)), _sign(space)
    typical = {name: float(np.median([trial.metrics[name] for trial in whole])) for name in space.objectives}

    def guess(trial: Trial) -> dict[str, Any]:
        if trial.status != "stopped" or not trial.curve:
            return trial.metrics
        step, value = trial.curve[-1]
        gains = [other.metrics[first] - early for other in whole for at, early in other.curve if at == step]
        return typical | {first: sign * min(sign * (value + np.median(gains or [0])), sign * typical[first])}

    return Fitness.of(space.objectives, list(map(guess, trials))).take(np.arange(len(trials)))
