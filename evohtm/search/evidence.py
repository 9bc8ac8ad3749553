"""What a genome's results on several seeds show: whether it meets the constraints, and whether it beats another."""

from collections.abc import Mapping, Sequence

import numpy as np

from evohtm.objectives import Fitness, Objective
from evohtm.trial import Estimate, Mean, Trial

MORE_FAILURES = 0.25
"""A genome is unreliable if it fails on this share of the seeds more than a rival does. Fewer may be chance."""


class Evidence:
    """One genome's trials, on seeds that it shares with its rivals."""

    def __init__(self, objectives: Mapping[str, Objective], trials: Sequence[Trial]) -> None:
        self.objectives, self.genome, self.trials = objectives, trials[0].genome, trials
        self.results = [trial.metrics for trial in trials if trial.status == "ok"]
        self.failure_rate = 1 - len(self.results) / len(trials)
        self.estimate = Estimate.of(self.genome, trials)
        self.fitness = Fitness.of(objectives, [self.estimate.mean])
        self.feasible = bool(self.fitness.feasible[0])

    def margins(self) -> list[Mean]:
        """Return how far the results lie within each bound."""
        columns = {name: np.array([result[name] for result in self.results]) for name in self.objectives}
        with np.errstate(over="ignore"):
            margins = [margin for name, values in columns.items() for margin in self.objectives[name].margins(values)]
        return [Mean.of(margin.clip(-1e100, 1e100).tolist()) for margin in margins if self.results]

    @property
    def surely_feasible(self) -> bool:
        return self.feasible and all(margin.interval[0] >= 0 for margin in self.margins())

    @property
    def surely_infeasible(self) -> bool:
        return not self.results or any(margin.interval[1] < 0 for margin in self.margins())

    def gain_over(self, other: Evidence) -> Mean | None:
        """Return the lead in score, seed by seed and block by block, which cancels the luck that both had."""

        def scores(trial: Trial) -> np.ndarray:
            return Fitness.of(self.objectives, [trial.metrics, *trial.resamples]).score / 4  # No overflow below.

        pairs = [pair for pair in zip(self.trials, other.trials, strict=True) if {o.status for o in pair} == {"ok"}]
        if len(pairs) < 2:
            return None
        own, theirs = (np.array(list(map(scores, side))) for side in zip(*pairs, strict=True))
        gains = np.where(np.isclose(own, theirs, rtol=1e-12, atol=0), 0, (own - theirs).clip(-1e300, 1e300) * 4)
        return Mean.of(gains[:, 0].tolist(), gains[:, 1:].tolist())


def choose(candidates: Sequence[Evidence], default: Evidence | None) -> Evidence:
    """Return the best score among the reliable genomes that surely meet the constraints. Ties go to the default.

    If none surely does, the default stands unless it seems to miss them and a rival seems to meet them, or it
    surely misses them. Then the widest margin wins.
    """
    field = [default, *candidates] if default else list(candidates)
    fewest = min(evidence.failure_rate for evidence in field)
    field = [e for e in field if e.failure_rate <= fewest + MORE_FAILURES and e.results] or field[-1:]
    if safe := [evidence for evidence in field if evidence.surely_feasible]:
        return max(safe, key=lambda evidence: (evidence.fitness.score[0], -evidence.fitness.cost[0]))
    if (
        default
        and default in field
        and not default.surely_infeasible
        and (default.feasible or not any(e.feasible for e in field))
    ):
        return default
    return max(field, key=lambda evidence: (-evidence.fitness.violation[0], evidence.fitness.margin[0]))


def verdict_on(gain: Mean) -> str:
    """Return what a lead in score shows, as a sentence without its subject."""
    low, high = gain.interval
    if gain.value >= 0:
        verdict = "a clear gain" if low > 0 else "no clear gain"
    else:
        verdict = "worse: a clear loss" if high < 0 else "worse, though the loss is within the noise"
    return f"scores {gain.value:+.3g} ± {gain.stderr:.2g}, which is {verdict}"
