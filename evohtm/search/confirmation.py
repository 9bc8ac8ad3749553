"""Choosing among the finalists, and measuring the winner on seeds that had no say in it."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evohtm.genes import exact_key
from evohtm.inputs import Metrics, Params
from evohtm.objectives import Fitness, Objective
from evohtm.search.acquisition import MARGIN, Constraints
from evohtm.search.evidence import MORE_FAILURES, Evidence, choose, verdict_on
from evohtm.search.history import History, identities
from evohtm.search.restarts import best_and_latest
from evohtm.search.score_model import ScoreModel
from evohtm.search.surrogate import repeatable_arithmetic
from evohtm.space import Budget
from evohtm.trial import Estimate, Evaluate, Purpose, Trial, seeds

RESERVE_MARGINS = (1.5, 3.0)
"""How far inside the constraints the safer genomes are expected to lie, in standard deviations of their noise."""
MAX_FINALISTS = 8
_RIVALS = {
    -2: "Clearly better than the recommended genome on {}: {}.",
    -1: "Better than the recommended genome on {}, though within the noise: {}.",
    0: "Not clearly behind the recommended genome on {}: {}.",
    1: "Clearly behind the recommended genome on {}: {}.",
}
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
        budget, default = self.space.budget, self.space.default_genome
        count = min(max(2, budget.race // 2), MAX_FINALISTS)
        finalists, reserves = pick_finalists(self.history, count)
        rivals = [genome for genome in finalists if exact_key(genome) != exact_key(default)]
        if not rivals or (budget.race < 2 and not budget.check_seeds):
            return finalists[0] if finalists else None
        if not budget.check_seeds:  # The default genome, if there is one, takes its chance in the race.
            return self._race([default, *rivals][:count] if default else rivals, budget.race)[0]
        winner, *others = self._race(rivals, budget.race)
        candidates = {exact_key(genome): genome for genome in (winner, *reserves, *others)}
        candidates.pop(exact_key(default), None)
        return self._check(list(candidates.values()), default, budget)

    def _check(self, candidates: list[Params], default: Params | None, budget: Budget) -> Params:
        """Check candidates in turn until one surely meets the constraints, then choose among them and the default."""
        shared = seeds(self.seed, "check", 2 * budget.check_seeds)
        checked, checks, once = [], budget.checks, shared[: budget.check_seeds]
        for genome in candidates:
            [evidence], checks = self._evidence("check", [genome], once), checks - 1
            if evidence.feasible and not evidence.surely_feasible and checks > 1:  # More seeds may settle it.
                [more], checks = self.evaluate("check", [genome], shared[len(once) :]), checks - 1
                evidence = Evidence(self.space.objectives, [*evidence.trials, *more])
            checked.append(evidence)
            if not checks or (evidence.surely_feasible and evidence.failure_rate <= MORE_FAILURES):
                break
        return choose(checked, self._evidence("check", [default], once)[0] if default else None).genome

    def _race(self, finalists: list[Params], budget: int) -> list[Params]:
        """Rank finalists within a budget: a shared seed for all, the rest for the better half."""
        if not 2 <= len(finalists) <= budget:
            return finalists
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

    def compare_with_baselines(
        self, winner: Params, ablations: dict[str, Params], baselines: dict[str, Metrics]
    ) -> tuple[dict[str, Metrics], list[str]]:
        """Compare the winner on the first objective with its ablations, and with baselines that take no seed.

        Returns each rival's means and, as NAME_stderr, their errors; and a sentence on who wins.
        """
        if not baselines:
            return {}, []
        fresh, name = seeds(self.seed, "report", self.space.search.report_seeds), next(iter(self.space.objectives))
        own, *others = self.evaluate("report", [winner, *(winner | change for change in ablations.values())], fresh)
        rivals = dict(zip(ablations, others, strict=True))
        for rival, metrics in baselines.items():
            rivals[rival] = [
                own[0]._replace(status="ok", metrics=metrics, resamples=getattr(metrics, "resamples", ()))
            ] * len(own)
        figures, verdicts = {}, collections.defaultdict(list)
        for rival, trials in rivals.items():
            estimate = Estimate.of({}, trials)
            figures[rival] = estimate.mean | {f"{metric}_stderr": error for metric, error in estimate.stderr.items()}
            objective = {name: Objective(goal=self.space.objectives[name].goal)}
            if name in estimate.mean and (gain := Evidence(objective, own).gain_over(Evidence(objective, trials))):
                low, high = gain.interval
                verdicts[-2 if high < 0 else -1 if gain.value < 0 else 0 if low <= 0 else 1].append(rival)
        return figures, [_RIVALS[verdict].format(name, ", ".join(verdicts[verdict])) for verdict in sorted(verdicts)]

    def _evidence(self, purpose: Purpose, genomes: Sequence[Params], shared: Sequence[int]) -> list[Evidence]:
        return [Evidence(self.space.objectives, trials) for trials in self.evaluate(purpose, genomes, shared)]


def pick_finalists(history: History, count: int) -> tuple[list[Params], list[Params]]:
    """Return distinct genomes for the race, and the best genome at each of the reserve margins.

    The race takes in turn from the best as measured and the surest by the model, all clear of noisy constraints.
    """
    if np.isnan(history.fitness.score).all():
        return [], []
    rows = np.union1d(best_and_latest(history), history.fitness.ranking()[:count])
    sample = history.measured(rows)
    points, fitness = sample.points, sample.fitness
    with repeatable_arithmetic():
        constraints = Constraints(sample)
        mean, deviation = ScoreModel(sample).predict(points)

        def ranked(scores: np.ndarray, margin: float) -> np.ndarray:
            order = np.lexsort((fitness.cost, -scores, constraints.penalty(points, margin), fitness.violation))
            return rows[order[~np.isnan(fitness.score[order])]]

        order = np.column_stack([ranked(fitness.score, MARGIN), ranked(mean - 2 * deviation, MARGIN)]).ravel()
        reserves = [ranked(fitness.score, margin)[0] for margin in RESERVE_MARGINS]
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
    notes = [f"Against the default genome, on the same seeds, it {verdict_on(gain)}."]
    return notes + ["The default genome does not meet the constraints."] * (not default.feasible)
