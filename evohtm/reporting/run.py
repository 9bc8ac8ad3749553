"""A stored run, read at one moment, as tables."""

import collections
import functools
import math
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from evohtm.errors import InputError
from evohtm.genes import exact_key
from evohtm.inputs import Metrics, Params, PathLike
from evohtm.objectives import Fitness
from evohtm.storage import store
from evohtm.trial import Estimate, Trial


class Best(NamedTuple):
    """The recommended genome or, until one is confirmed, the best trial so far."""

    estimate: Estimate
    score: float
    feasible: bool
    confirmed: bool


class Run:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.running = store.is_running(self.folder)
        stored = store.read(self.folder)
        self.record, self.space, self.verdict = stored.record, stored.record.space, stored.verdict
        self.generations = math.ceil(stored.done / self.space.search.population)
        # Time may have taken it past its budget.
        self.budget = max(math.ceil(self.space.budget.search / self.space.search.population), self.generations)
        self.spent = stored.done >= self.space.budget.search
        self.trials = [trial for trial in stored.trials if trial.status]
        self.results: list[Metrics] = [trial.metrics if trial.status == "ok" else {} for trial in self.trials]
        self.fitness = Fitness.of(self.space.objectives, self.results)
        self.candidates = [trial for trial in (*self.trials, *stored.having("inherited")) if trial.status == "ok"]
        """The trials with a result, those of an earlier run included."""
        self._confirmations = _by_genome(stored.having("confirm"))

    @property
    def state(self) -> Literal["running", "finished", "stopped"]:
        if self.running:
            return "running"
        concluded = self.verdict or all(trial.status == "refused" for trial in self.trials)
        return "finished" if concluded and self.spent else "stopped"

    @functools.cached_property
    def best(self) -> Best | None:
        if self.verdict and self.verdict.recommended.seeds:
            return self._judged(self.verdict.recommended, confirmed=True)
        if not self.candidates:
            return None
        trial = self.candidates[Fitness.of(self.space.objectives, [t.metrics for t in self.candidates]).ranking()[0]]
        return self._judged(Estimate.of(trial.genome, [trial]), confirmed=False)

    def of_trial(self, number: int) -> Best:
        """Return a trial's genome with its confirmed figures or, until it has those, with the trial's own."""
        if not (trial := next((trial for trial in self.candidates if trial.number == number), None)):
            raise InputError(f"{self.folder}: no trial {number} has a result; `export --pareto` or `--top` lists some")
        estimate = self._confirmed.get(exact_key(trial.genome))
        return self._judged(estimate or Estimate.of(trial.genome, [trial]), bool(estimate))

    def _judged(self, estimate: Estimate, confirmed: bool) -> Best:
        fitness = Fitness.of(self.space.objectives, [estimate.mean])
        return Best(estimate, float(fitness.score[0]), bool(fitness.feasible[0]), confirmed)

    def params(self, genome: Params) -> Params:
        """Return the genes and the fixed parameters, which together rebuild the problem."""
        return genome | self.space.fixed

    def command(self, verb: str, options: str = "") -> str:
        return f"evohtm {verb} {shlex.quote(str(self.folder))} {options}".strip()

    @property
    def repeating_command(self) -> str:
        search = self.space.search
        sizes = {"seed": self.record.seed, "population": search.population}
        by_trials = search.trials and len(self.trials) <= search.trials
        sizes |= {"trials": search.trials or 0} if by_trials else {"generations": max(1, self.generations)}
        sizes |= {} if search.lag is None else {"lag": search.lag}
        if self.space.needs_function:
            return f"evohtm.run(space, experiment=function, {', '.join(f'{k}={v}' for k, v in sizes.items())})"
        argv = ["--", *self.space.argv] if self.space.argv else []
        return shlex.join(["evohtm", "run", *self.record.command, *(f"--{k}={v}" for k, v in sizes.items()), *argv])

    def failures(self) -> list[tuple[str, int, Trial]]:
        """Return each cause, how many trials it failed and the first of them, the commonest first."""
        groups = collections.defaultdict(list)
        for trial in self.trials:
            if trial.status not in ("ok", "stopped"):
                # Messages that differ only in their numbers have one cause.
                groups["".join(c for c in trial.cause if c not in "0123456789.,-")].append(trial)
        ordered = sorted(groups.values(), key=len, reverse=True)
        return [(group[0].cause, len(group), group[0]) for group in ordered]

    def all(self) -> pd.DataFrame:
        """Return a record per search evaluation, in trial order."""
        rows = [(t.number, t.generation, t.seed, t.status, t.seconds) for t in self.trials]
        about = pd.DataFrame(rows, columns=["trial", "generation", "seed", "status", "seconds"])
        records = self._records([trial.genome for trial in self.trials], self.results)
        return pd.concat([about.iloc[:, :2], records, about.iloc[:, 2:]], axis=1)

    def record_of(self, best: Best | None) -> pd.DataFrame:
        """Return one genome's record, or an empty table for None."""
        return self._estimates([best.estimate] if best else [], [best.confirmed] if best else [])

    def top(self, count: int) -> pd.DataFrame:
        """Return a record per genome: the recommended one, then the others by their figures."""
        entries, fitness = self._genomes()
        return self._pick(entries, fitness.ranking(), count)

    def pareto(self) -> pd.DataFrame:
        """Return a record for each feasible genome that no other beats on every objective.

        A feasible recommended genome is always among them, since the trials that seem to beat it may be lucky.
        """
        entries, fitness = self._genomes()
        return self._pick(entries, fitness.front(), len(entries), bool(self.best and self.best.feasible))

    @functools.cached_property
    def _confirmed(self) -> dict[str, Estimate]:
        """The estimates from fresh seeds by genome, the recommended one first."""
        chosen = [self.verdict.recommended, self.verdict.default] if self.verdict else []
        asked = [
            Estimate.of(trials[0].genome, trials)
            for trials in self._confirmations.values()
            if len(trials) == self.space.search.report_seeds
        ]
        return {exact_key(e.genome): e for e in (*chosen, *asked) if e and e.seeds}

    @functools.cached_property
    def _trials_by_genome(self) -> dict[str, list[Trial]]:
        return _by_genome(self.candidates)

    def _genomes(self) -> tuple[dict[str, Estimate | list[Trial]], Fitness]:
        """Return each genome's trials or, where it compares with them, its confirmed estimate; and their fitness."""
        groups = self._trials_by_genome
        entries = groups | ({} if self.space.has_test_rows else self._confirmed)
        return entries, Fitness.of(self.space.objectives, [_mean(entry) for entry in entries.values()])

    def _pick(self, entries: dict[str, Any], order: np.ndarray, count: int, with_winner: bool = True) -> pd.DataFrame:
        keys, confirmed = list(entries), self._confirmed
        first = [exact_key(self.best.estimate.genome)] if self.best and self.best.confirmed and with_winner else []
        chosen = list(dict.fromkeys([*first, *(keys[row] for row in order[:count])]))[:count]
        table = self._estimates([_estimate(entries[key]) for key in chosen], [key in confirmed for key in chosen])
        if self.space.has_test_rows:
            tested = pd.DataFrame([confirmed[key].mean if key in confirmed else {} for key in chosen])
            table[[f"test_{name}" for name in tested]] = tested
        return table

    def _estimates(self, estimates: list[Estimate], confirmed: list[bool]) -> pd.DataFrame:
        table = self._records([e.genome for e in estimates], [e.mean for e in estimates]).assign(confirmed=confirmed)
        numbers = [next((t.number for t in self._trials_of(e.genome, len(estimates))), None) for e in estimates]
        table["trial"] = pd.Series(numbers, dtype="Int64")
        errors = pd.DataFrame([e.stderr for e in estimates], dtype=float).add_suffix("_stderr")
        table = pd.concat([table, errors.loc[:, ~errors.columns.isin(table.columns)]], axis=1)
        table.attrs = {"run": str(self.folder), "fixed": self.space.fixed}
        return table

    def _trials_of(self, genome: Params, lookups: int) -> Iterable[Trial]:
        if lookups == 1:  # Grouping all trials would take longer.
            return (t for t in self.candidates if t.genome == genome and exact_key(t.genome) == exact_key(genome))
        return self._trials_by_genome.get(exact_key(genome), ())

    def _records(self, genomes: list[Params], results: list[Metrics]) -> pd.DataFrame:
        columns = {}
        for name, gene in self.space.genes.items():
            kind = object if gene.choices else float if not gene.integer else "Int64" if gene.when else int
            columns[name] = pd.Series([genome.get(name, np.nan) for genome in genomes], dtype=kind)
        metrics = pd.DataFrame(results, index=range(len(results)))
        metrics = metrics.astype({name: float for name, column in metrics.items() if column.isna().all()})
        metrics = metrics.reindex(columns=list(dict.fromkeys([*self.space.objectives, *metrics.columns])))
        fitness = Fitness.of_table(self.space.objectives, metrics[list(self.space.objectives)].to_numpy(float))
        return pd.concat([pd.DataFrame(columns), metrics], axis=1).assign(
            score=fitness.score, feasible=fitness.feasible
        )


def _by_genome(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    groups = collections.defaultdict(list)
    for trial in trials:
        groups[exact_key(trial.genome)].append(trial)
    return dict(groups)


def _estimate(entry: Estimate | list[Trial]) -> Estimate:
    return entry if isinstance(entry, Estimate) else Estimate.of(entry[0].genome, entry)


def _mean(entry: Estimate | list[Trial]) -> Metrics:
    if isinstance(entry, list) and len(entry) == 1:
        return entry[0].metrics
    return _estimate(entry).mean
