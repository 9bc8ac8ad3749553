"""Choosing among the finalists, and measuring the winner on seeds that had no say in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evohtm.genes import exact_key
from evohtm.inputs import Params
from evohtm.objectives import Fitness
from evohtm.search.acquisition import MARGIN, Constraints, WeightedScreen
from evohtm.search.evidence import MORE_FAILURES, Evidence, choose
from evohtm.search.history import History, identities
from evohtm.search.restarts import select_training_trials
from evohtm.search.surrogate import repeatable_arithmetic
from evohtm.trial import Estimate, Evaluate, Purpose, Trial, seeds

RESERVE_MARGINS = (1.5, 3.0)
"""How far inside the constraints the safer genomes are expected to lie, in standard deviations of their noise."""
MAX_FINALISTS = 8
MAX_CHECKS = 3
"""Each genome that is checked has one chance in 40 of passing a constraint that it just misses."""
DEFAULT_STANDS = "The default genome is recommended: no other proved both better and feasible on further seeds."


class Findings(NamedTuple):
    recommended: Estimate
    default: Estimate | None
    notes: list[str]


class Confirmation:
    """The stages that follow a search: race, check and report."""

    def __init__(self, history: History, seed: int, evaluate: Evaluate) -> None:
        self.history, self.space, self.seed, self.evaluate = history, history.space, seed, evaluate

    def recommend(self) -> Params | None:
        """Race the finalists, then check the winner against the constraints and the default genome on more seeds."""
        finalists, reserves = pick_finalists(
            self.history, min(max(2, self.space.search.population // 2), MAX_FINALISTS)
        )
        default = self.space.default_genome
        if not (finalists := [genome for genome in finalists if exact_key(genome) != exact_key(default)]):
            return default if reserves else None
        winner, *others = self._race(finalists)
        if default is None and not any(objective.constrains for objective in self.space.objectives.values()):
            return winner
        shared = seeds(self.seed, "check", self.space.search.report_seeds)
        checked: list[Evidence] = []
        for genome in [winner, *reserves, *others][:MAX_CHECKS]:
            if exact_key(genome) not in map(exact_key, [default, *(evidence.genome for evidence in checked)]):
                checked += self._evidence("check", [genome], shared)
                if checked[-1].surely_feasible and checked[-1].failure_rate <= MORE_FAILURES:
                    break
        return choose(checked, self._evidence("check", [default], shared)[0] if default else None).genome

    def _race(self, finalists: list[Params]) -> list[Params]:
        """Rank them with a generation's evaluations at most: a shared seed for all, the rest for the better half."""
        if len(finalists) < 2:
            return finalists
        budget = self.space.search.population
        shared = seeds(self.seed, "race", budget)
        better = self._ranked(finalists, shared[:1])[: max(2, len(finalists) // 2)]
        return self._ranked(better, shared[: 1 + (budget - len(finalists)) // len(better)])

    def _ranked(self, genomes: Sequence[Params], shared: Sequence[int]) -> list[Params]:
        results = self._evidence("race", genomes, shared)
        fitness = Fitness.of(self.space.objectives, [evidence.estimate.mean for evidence in results])
        # A finalist that fails or breaks a constraint on some seeds may well do so on the next ones.
        lapses = [len(shared) - Fitness.of(self.space.objectives, each.results).feasible.sum() for each in results]
        order = sorted(fitness.ranking(), key=lambda i: (not fitness.feasible[i], fitness.feasible[i] * lapses[i]))
        return [genomes[i] for i in order]

    def report(self, winner: Params) -> Findings:
        """Measure the winner and the default genome on the same fresh seeds, and on any held-out data."""
        default = self.space.default_genome
        genomes = [winner, default] if default and exact_key(default) != exact_key(winner) else [winner]
        fresh = seeds(self.seed, "report", self.space.search.report_seeds)
        results = self._evidence("report", genomes, fresh)
        [[again]] = self.evaluate("repeat", [winner], fresh[:1])
        notes = _comparison(*results) if len(results) > 1 else [DEFAULT_STANDS] * bool(default)
        if results[0].feasible and not results[0].surely_feasible:
            notes.append("It meets a constraint by less than the noise, so in truth it may miss it.")
        notes += _reproducibility_warnings(results[0], again)
        return Findings(results[0].estimate, results[-1].estimate if default else None, notes)

    def _evidence(self, purpose: Purpose, genomes: Sequence[Params], shared: Sequence[int]) -> list[Evidence]:
        return [Evidence(self.space.objectives, trials) for trials in self.evaluate(purpose, genomes, shared)]


def pick_finalists(history: History, count: int) -> tuple[list[Params], list[Params]]:
    """Distinct genomes for the race, and the best genome at each of the reserve margins.

    The race takes in turn from the best by the model, which keep clear of noisy constraints, and the best as
    measured, which must not have met them by luck alone.
    """
    if np.isnan(history.fitness.score).all():
        return [], []
    everything = np.arange(len(history.trials))
    rows = np.union1d(select_training_trials(history, everything, everything), history.fitness.ranking()[:count])
    points, fitness = history.points[rows], history.fitness.take(rows)
    with repeatable_arithmetic():
        constraints = Constraints(history.genes, points, fitness)
        expected = WeightedScreen(history.genes, points, fitness, constraints).model.predict(points)[0]

        def ranked(scores: np.ndarray, margin: float) -> np.ndarray:
            order = np.lexsort((fitness.cost, -scores, constraints.penalty(points, margin), fitness.violation))
            return rows[order[~np.isnan(fitness.score[order])]]

        order = np.column_stack([ranked(expected, MARGIN), ranked(fitness.score, MARGIN / 2)]).ravel()
        reserves = [ranked(expected, margin)[0] for margin in RESERVE_MARGINS]
    distinct = list(dict(zip(identities(history.points[order]), order, strict=True)).values())
    return [history.trials[row].genome for row in distinct[:count]], [history.trials[row].genome for row in reserves]


def _reproducibility_warnings(evidence: Evidence, repeat: Trial) -> list[str]:
    first, results, notes = evidence.trials[0], evidence.results, []
    if failed := [trial for trial in evidence.trials if trial.status != "ok"]:
        count = f"{len(failed)} of {len(evidence.trials)}"
        notes.append(f"This genome failed on {count} fresh seeds, which its figures leave out ({failed[0].cause}).")
    answers = [[trial.metrics.get(name, np.nan) for name in evidence.objectives] for trial in (first, repeat)]
    if first.status == repeat.status == "ok" and not np.allclose(answers[0], answers[1], 1e-9, 0):
        notes.append("The objective gave two answers for one seed, so this run cannot be repeated exactly.")
    elif len(results) > 1 and all(result == results[0] for result in results):
        notes.append("The objective ignores its seed: every seed gave the same result.")
    return notes


def _comparison(winner: Evidence, default: Evidence) -> list[str]:
    if not (gain := winner.gain_over(default)):
        return []
    low, high = gain.interval
    verdict = "a clear gain" if low > 0 else "no clear gain" if gain.value >= 0 else "worse"
    verdict += "" if gain.value >= 0 else ": a clear loss" if high < 0 else ", though the loss is within the noise"
    lead = f"{gain.value:+.3g} ± {gain.stderr:.2g}"
    notes = [f"Against the default genome, on the same seeds, it scores {lead}, which is {verdict}."]
    return notes + ["The default genome does not meet the constraints."] * (not default.feasible)
