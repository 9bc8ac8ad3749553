"""One sitting of a run: search until the budget or the time is spent, then confirm."""

import time
from collections.abc import Iterator, Sequence

from evohtm.api.evaluator import Evaluator
from evohtm.api.observer import Observer
from evohtm.api.problem import Problem
from evohtm.results.records import RunRecord, Verdict
from evohtm.results.store import Store
from evohtm.search.confirmation import Confirmation
from evohtm.search.loop import Search
from evohtm.trials import Job, Outcome, Trial


class Session:
    def __init__(
        self, problem: Problem, store: Store, record: RunRecord, trials: list[Trial], observer: Observer
    ) -> None:
        self.problem, self.store, self.record, self.observer = problem, store, record, observer
        self.search = Search(record.space, record.seed, store, record.starters, trials)
        self.history = self.search.history

    def evolve(self, evaluator: Evaluator, generations: int | None, deadline: float | None) -> None:
        """The first generation is finished whatever the time, so that there is something to recommend."""

        def evaluate(jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
            for index, outcome in evaluator(jobs, deadline if self.history.generations else None):
                yield index, outcome
                self.observer.evaluated(outcome)

        evaluator.log, population = self.store.log, self.record.space.search.population
        if population < 2 * evaluator.pool.size and population < 1000:
            self.observer.note(
                f"Hint: a population of {population} leaves some of {evaluator.pool.size} workers idle. "
                f"A new run with --population {4 * evaluator.pool.size} would keep them busy."
            )
        done = len(self.history.trials) + sum(trial.outcome is not None for trial in self.search.current)
        self.observer.started(self.store.folder, done, generations and generations * population, deadline)
        while generations is None or self.history.generations < generations:
            if (self.history.generations and deadline and time.monotonic() > deadline) or not self.search.advance(
                evaluate
            ):
                break
            self.observer.advanced(self.history)
        if generations is None:  # Time was the only budget, so the run is complete as it stands.
            self.set_budget(max(self.history.generations, self.record.space.search.generations))

    def set_budget(self, generations: int) -> None:
        if generations != self.record.space.search.generations:
            self.record = self.record.model_copy(update={"space": self.record.space.changed(generations=generations)})
            self.store.set_record(self.record)

    def confirm(self, evaluator: Evaluator) -> None:
        self.observer.confirming()
        evaluator.log = self.store.log
        confirmation = Confirmation(self.history, self.record.seed, evaluator, self.store)
        if (winner := confirmation.race()) is None:
            return
        findings, experiment, params = (
            confirmation.report(winner),
            self.problem.experiment,
            self.record.space.fixed | winner,
        )
        verdict = Verdict(
            generations=self.history.generations,
            baselines=experiment.baselines(params),
            derived=experiment.derived(params),
            protocol=experiment.protocol(params),
            **findings._asdict(),
        )
        self.store.set_verdict(verdict)
