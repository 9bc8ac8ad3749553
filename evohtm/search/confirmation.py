"""Choosing among the finalists, and measuring the winner on seeds that had no say in it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from evohtm.inputs import Params
from evohtm.search.fitness import Fitness
from evohtm.search.history import History
from evohtm.search.loop import require_working
from evohtm.search.seeds import Purpose, seeds
from evohtm.trials import Estimate, Evaluate, Job, Outcome

MAX_FINALISTS = 8


class Ledger(Protocol):
    def find_check(self, stage: str, job: Job) -> Outcome | None: ...
    def add_check(self, stage: str, job: Job, outcome: Outcome) -> None: ...


class Findings(NamedTuple):
    recommended: Estimate
    default: Estimate | None
    notes: list[str]


class Confirmation:
    """Each result goes into the ledger, so an interrupted confirmation goes on where it was."""

    def __init__(self, history: History, seed: int, evaluate: Evaluate, ledger: Ledger) -> None:
        self.history, self.space, self.seed, self.evaluate, self.ledger = history, history.space, seed, evaluate, ledger

    def race(self) -> Params | None:
        """Spend at most a generation's evaluations: one shared seed for all finalists, the rest for the better half."""
        from evohtm.search.finalists import pick_finalists  # Its libraries need not delay the first trials.

        budget = self.space.search.population
        finalists = pick_finalists(self.history, min(max(2, budget // 2), MAX_FINALISTS))
        if len(finalists) < 2:
            return finalists[0] if finalists else None
        shared = seeds(self.seed, Purpose.RACE, 0, budget)
        better = self._ranked(finalists, shared[:1])[: max(2, len(finalists) // 2)]
        return self._ranked(better, shared[: 1 + (budget - len(finalists)) // len(better)])[0]

    def _ranked(self, genomes: Sequence[Params], shared: Sequence[int]) -> list[Params]:
        results = self._measure("race", genomes, shared)
        estimates = [Estimate.of(genome, outcomes) for genome, outcomes in zip(genomes, results, strict=True)]
        fitness = Fitness.of(self.space.objectives, [estimate.mean for estimate in estimates])
        # A finalist that fails or breaks a constraint on some seeds may well do so on the next ones.
        lapses = [(~Fitness.of(self.space.objectives, [o.metrics for o in each]).feasible).sum() for each in results]
        order = sorted(fitness.ranking(), key=lambda i: (not fitness.feasible[i], fitness.feasible[i] * lapses[i]))
        return [genomes[i] for i in order]

    def report(self, winner: Params) -> Findings:
        """Measure the winner and the default genome on the same fresh seeds, and on any held-out data."""
        default = self.space.default_genome
        genomes = [winner] if default in (None, winner) else [winner, default or {}]
        fresh = seeds(self.seed, Purpose.REPORT, 0, self.space.search.report_seeds)
        results = self._measure("report", genomes, fresh)
        estimates = [Estimate.of(genome, outcomes) for genome, outcomes in zip(genomes, results, strict=True)]
        [[again]] = self._measure("repeat", [winner], fresh[:1])
        notes = self._gain(results) + self._doubts(results[0], again)
        return Findings(estimates[0], estimates[-1] if default else None, notes)

    def _gain(self, results: Sequence[Sequence[Outcome]]) -> list[str]:
        """The winner's lead, seed by seed, which cancels the luck that both had."""
        scores = [Fitness.of(self.space.objectives, [outcome.metrics for outcome in each]).score for each in results]
        gains = scores[0] - scores[-1]
        gains = gains[np.abs(gains) < 1e100]
        if len(results) < 2 or len(gains) < 2:
            return []
        gain, error = gains.mean(), gains.std(ddof=1) / np.sqrt(len(gains))
        doubt = "" if gain > 2 * error else ", which is no clear gain"
        return [f"Against the default genome, on the same seeds, it scores {gain:+.3g} ± {error:.2g}{doubt}."]

    def _doubts(self, outcomes: Sequence[Outcome], again: Outcome) -> list[str]:
        def values(outcome: Outcome) -> tuple[float, ...]:
            return tuple(outcome.metrics[name] for name in self.space.objectives)

        notes, good = [], [outcome for outcome in outcomes if outcome.status == "ok"]
        if failed := [outcome for outcome in outcomes if outcome.status != "ok"]:
            count = f"{len(failed)} of {len(outcomes)}"
            notes.append(f"This genome failed on {count} fresh seeds, which its figures leave out ({failed[0].cause}).")
        if outcomes[0].status == again.status == "ok" and not np.allclose(values(outcomes[0]), values(again), 1e-9, 0):
            notes.append("The objective gave two answers for one seed, so this run cannot be repeated exactly.")
        elif len(good) > 1 and len({tuple(outcome.metrics.values()) for outcome in good}) == 1:
            notes.append("The objective ignores its seed: every seed gave the same result, so the errors are 0.")
        return notes

    def _measure(self, stage: str, genomes: Sequence[Params], shared: Sequence[int]) -> list[list[Outcome]]:
        jobs = [Job(genome, seed, held_out=stage != "race") for genome in genomes for seed in shared]
        outcomes = {i: outcome for i, job in enumerate(jobs) if (outcome := self.ledger.find_check(stage, job))}
        missing = [i for i in range(len(jobs)) if i not in outcomes]
        for index, outcome in self.evaluate([jobs[i] for i in missing]):
            self.ledger.add_check(stage, jobs[missing[index]], outcome)
            outcomes[missing[index]] = outcome
        require_working([outcomes[i] for i in missing], self.history.trials, self.evaluate)
        return [[outcomes[first + i] for i in range(len(shared))] for first in range(0, len(jobs), len(shared))]
