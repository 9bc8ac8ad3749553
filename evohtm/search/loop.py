"""The generation loop: breed, store, evaluate, store."""

from collections.abc import Sequence
from typing import Protocol

from evohtm.errors import RunError
from evohtm.inputs import Params
from evohtm.search.breeding import breed
from evohtm.search.history import History, whole_generations
from evohtm.search.seeds import Purpose, seeds
from evohtm.search.space import Space
from evohtm.trials import Evaluate, Job, Outcome, Trial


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
        self._require_a_result()

    def advance(self, evaluate: Evaluate) -> bool:
        """Finish one more generation. Returns False if `evaluate` ended before it was whole."""
        if not self.current:
            self._breed()
        waiting = [place for place, trial in enumerate(self.current) if trial.outcome is None]
        for index, outcome in evaluate([Job(self.current[i].genome, self.current[i].seed) for i in waiting]):
            trial = self.current[waiting[index]]
            self.journal.finish_trial(trial.number, outcome)
            self.current[waiting[index]] = trial._replace(outcome=outcome)
        if any(trial.outcome is None for trial in self.current):
            return False
        self.history.extend(self.current)
        self.current = []
        self._require_a_result()
        return True

    def _breed(self) -> None:
        genomes, first = breed(self.history, self.seed, self.starters), len(self.history.trials)
        pairs = zip(genomes, seeds(self.seed, Purpose.SEARCH, first, len(genomes)), strict=True)
        self.current = [Trial(first + i, self.history.generations, *pair) for i, pair in enumerate(pairs)]
        self.journal.add_trials(self.current)

    def _require_a_result(self) -> None:
        """A first generation without one result points to a fault in the objective, not to bad genomes."""
        outcomes = (
            [trial.outcome for trial in self.history.trials if trial.outcome] if self.history.generations == 1 else []
        )
        failures = [outcome for outcome in outcomes if outcome.status not in ("ok", "refused")]
        if failures and not any(outcome.status == "ok" for outcome in outcomes):
            raise RunError(f"every trial of the first generation failed. The first one:\n{failures[0].reason}")
