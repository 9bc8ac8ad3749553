"""The generation loop: breed, store, evaluate, store."""

import time
from collections.abc import Sequence
from typing import Protocol

from evohtm.errors import RunError
from evohtm.inputs import Params
from evohtm.search.history import History, whole_generations
from evohtm.search.screened import breed
from evohtm.search.seeds import Purpose, seeds
from evohtm.space import Space
from evohtm.trial import Evaluate, Job, Outcome, Trial


class Journal(Protocol):
    def add_trials(self, trials: Sequence[Trial]) -> None: ...
    def finish_trial(self, number: int, outcome: Outcome) -> None: ...


class Search:
    """A search that goes on from `trials`. It holds no state that does not follow from them."""

    def __init__(
        self, space: Space, seed: int, journal: Journal, starters: Sequence[Params] = (), trials: Sequence[Trial] = ()
    ) -> None:
        self.seed, self.journal, self.starters, self.history = seed, journal, starters, History(space)
        finished = whole_generations(trials, space.search.population) * space.search.population
        self.history.extend(trials[:finished])
        self.current = list(trials[finished:])
        self.streak: list[tuple[float, Trial]] = []
        """The failures since the last result, each with its time on the monotonic clock."""

    def advance(self, evaluate: Evaluate) -> bool:
        """Finish one more generation. Returns False if `evaluate` ended before it was whole."""
        if not self.current:
            self._breed()
        waiting = [place for place, trial in enumerate(self.current) if trial.outcome is None]
        for index, outcome in evaluate([Job(self.current[i].genome, self.current[i].seed) for i in waiting]):
            trial = self.current[waiting[index]]
            self.journal.finish_trial(trial.number, outcome)
            self.current[waiting[index]] = trial._replace(outcome=outcome)
            if outcome.status == "ok":
                self.streak.clear()
            elif outcome.failed:
                self.streak.append((time.monotonic(), trial))
        if any(trial.outcome is None for trial in self.current):
            return False
        self.history.extend(self.current)
        self.current = []
        return True

    def _breed(self) -> None:
        genomes, first = breed(self.history, self.seed, self.starters), len(self.history.trials)
        pairs = zip(genomes, seeds(self.seed, Purpose.SEARCH, first, len(genomes)), strict=True)
        self.current = [Trial(first + i, self.history.generations, *pair) for i, pair in enumerate(pairs)]
        self.journal.add_trials(self.current)

    def stop_in_an_outage(self, evaluate: Evaluate) -> None:
        """Call `require_working` if the last generation has failures and no result."""
        outcomes = [t.outcome for t in self.history.trials[-self.history.space.search.population :] if t.outcome]
        if not any(outcome.status == "ok" for outcome in outcomes):
            require_working(outcomes, self.history.trials, evaluate)


def require_working(outcomes: Sequence[Outcome], trials: Sequence[Trial], evaluate: Evaluate) -> None:
    """Raise RunError if failures among `outcomes` are not their genomes' fault: a trial that worked now fails too."""
    if not (failures := [outcome for outcome in outcomes if outcome.failed]):
        return
    worked = [(t.outcome.seconds, t.number, t) for t in trials if t.outcome and t.outcome.status == "ok"]
    if not worked:
        raise RunError(f"every trial failed. Mend the cause, then resume. The first one:\n{failures[0].reason}")
    *_, trial = min(worked)
    [(_, again)] = evaluate([Job(trial.genome, trial.seed)])
    if again.failed:
        raise RunError(
            f"trials keep failing, and so does trial {trial.number}, which worked before. Mend the cause, then "
            f"resume, which redoes them. The failure:\n{again.reason}"
        )


def last_failures(trials: Sequence[Trial]) -> list[Trial]:
    """The failures that an outage may have caused: those from the last generation with a result on."""
    last = max((t.generation for t in trials if t.outcome and t.outcome.status == "ok"), default=0)
    return [t for t in trials if t.generation >= last and t.outcome and t.outcome.failed]
