"""Choosing among the finalists, and measuring the winner on seeds that had no say in it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from evohtm.inputs import Params
from evohtm.objectives import Fitness
from evohtm.search.evidence import MORE_FAILURES, Evidence, choose
from evohtm.search.history import History
from evohtm.search.loop import require_working
from evohtm.search.seeds import Purpose, seeds
from evohtm.trial import Estimate, Evaluate, Job, Outcome

MAX_FINALISTS = 8
MAX_CHECKS = 3
"""Each genome that is checked has one chance in 40 of passing a constraint that it just misses."""
CHECK_SEEDS = 2**20
"""Where the check's seeds start among those of the race."""
DEFAULT_STANDS = "The default genome is recommended: no other proved both better and feasible on further seeds."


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

    def recommend(self) -> Params | None:
        """Race the finalists, then check the winner against the constraints and the default genome on more seeds."""
        from evohtm.search.finalists import pick_finalists  # Its libraries need not delay the first trials.

        finalists, reserves = pick_finalists(
            self.history, min(max(2, self.space.search.population // 2), MAX_FINALISTS)
        )
        default = self.space.default_genome
        if not (finalists := [genome for genome in finalists if genome != default]):
            return default if reserves else None
        winner, *others = self._race(finalists)
        if default is None and not any(objective.constrains for objective in self.space.objectives.values()):
            return winner
        shared = seeds(self.seed, Purpose.RACE, CHECK_SEEDS, self.space.search.report_seeds)
        checked: list[Evidence] = []
        for genome in [winner, *reserves, *others][:MAX_CHECKS]:
            if genome != default and all(genome != evidence.genome for evidence in checked):
                checked += self._evidence("check", [genome], shared)
                if checked[-1].surely_feasible and checked[-1].failure_rate <= MORE_FAILURES:
                    break
        return choose(checked, self._evidence("check", [default], shared)[0] if default else None).genome

    def _race(self, finalists: list[Params]) -> list[Params]:
        """Rank them with a generation's evaluations at most: a shared seed for all, the rest for the better half."""
        if len(finalists) < 2:
            return finalists
        budget = self.space.search.population
        shared = seeds(self.seed, Purpose.RACE, 0, budget)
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
        genomes = [winner] if default in (None, winner) else [winner, default or {}]
        fresh = seeds(self.seed, Purpose.REPORT, 0, self.space.search.report_seeds)
        results = self._evidence("report", genomes, fresh)
        [[again]] = self._measure("repeat", [winner], fresh[:1])
        notes = _comparison(*results) if len(results) > 1 else [DEFAULT_STANDS] * (default == winner)
        if results[0].feasible and not results[0].surely_feasible:
            notes.append("It meets a constraint by less than the noise, so in truth it may miss it.")
        notes += self._reproducibility_warnings(results[0].outcomes, again)
        return Findings(results[0].estimate, results[-1].estimate if default else None, notes)

    def _reproducibility_warnings(self, outcomes: Sequence[Outcome], again: Outcome) -> list[str]:
        def values(outcome: Outcome) -> tuple[float, ...]:
            return tuple(outcome.metrics[name] for name in self.space.objectives)

        notes, good = [], [outcome for outcome in outcomes if outcome.status == "ok"]
        if failed := [outcome for outcome in outcomes if outcome.status != "ok"]:
            count = f"{len(failed)} of {len(outcomes)}"
            notes.append(f"This genome failed on {count} fresh seeds, which its figures leave out ({failed[0].cause}).")
        if outcomes[0].status == again.status == "ok" and not np.allclose(values(outcomes[0]), values(again), 1e-9, 0):
            notes.append("The objective gave two answers for one seed, so this run cannot be repeated exactly.")
        elif len(good) > 1 and len({tuple(outcome.metrics.values()) for outcome in good}) == 1:
            notes.append("The objective ignores its seed: every seed gave the same result.")
        return notes

    def _evidence(self, stage: str, genomes: Sequence[Params], shared: Sequence[int]) -> list[Evidence]:
        results = zip(genomes, self._measure(stage, genomes, shared), strict=True)
        return [Evidence(self.space.objectives, *result) for result in results]

    def _measure(self, stage: str, genomes: Sequence[Params], shared: Sequence[int]) -> list[list[Outcome]]:
        jobs = [Job(genome, seed, held_out=stage in ("report", "repeat")) for genome in genomes for seed in shared]
        outcomes = {i: outcome for i, job in enumerate(jobs) if (outcome := self.ledger.find_check(stage, job))}
        missing = [i for i in range(len(jobs)) if i not in outcomes]
        for index, outcome in self.evaluate([jobs[i] for i in missing]):
            self.ledger.add_check(stage, jobs[missing[index]], outcome)
            outcomes[missing[index]] = outcome
        require_working([outcomes[i] for i in missing], self.history.trials, self.evaluate)
        return [[outcomes[first + i] for i in range(len(shared))] for first in range(0, len(jobs), len(shared))]


def _comparison(winner: Evidence, default: Evidence) -> list[str]:
    if not (gain := winner.gain_over(default)):
        return []
    low, high = gain.interval
    verdict = "a clear gain" if low > 0 else "no clear gain" if gain.value >= 0 else "worse"
    verdict += "" if gain.value >= 0 else ": a clear loss" if high < 0 else ", though the loss is within the noise"
    lead = f"{gain.value:+.3g} ± {gain.stderr:.2g}"
    notes = [f"Against the default genome, on the same seeds, it scores {lead}, which is {verdict}."]
    return notes + ["The default genome does not meet the constraints."] * (not default.feasible)
