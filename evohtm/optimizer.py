"""Ask and tell, in memory: no files and no processes."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

from evohtm.errors import InputError, RunError
from evohtm.inputs import Params, plain
from evohtm.search.genetic import Genetic
from evohtm.search.history import History
from evohtm.search.offspring import Offspring
from evohtm.search.screened import Screened
from evohtm.search.stopping import BEHIND, Curve
from evohtm.space import Space, SpaceLike, read_space
from evohtm.trial import NOT_FINITE, Trial, seeds

MAX_TRIALS_PER_SEED = 32


class Optimizer:
    """Proposes trials and learns from their results. The caller owns the loop.

    Trials are bred a few at a time, from those that have been told. The same seed and the same order of calls
    give the same trials.

    Args:
        space: A space file, or a dict with its contents. It needs only `genes` and `objectives`.
        seed: Decides every random choice, and the trials' seeds.
        starters: Genomes to try first, after the default genome.

    >>> space = {"genes": {"x": {"low": -5, "high": 5}}, "objectives": {"loss": {"goal": "min"}}}
    >>> optimizer = Optimizer(space, seed=0)
    >>> for _ in range(40):
    ...     trial = optimizer.ask()
    ...     optimizer.tell(trial, (trial.params["x"] - 2) ** 2)
    >>> round(optimizer.best["x"], 1)
    2.0
    """

    def __init__(self, space: Space | SpaceLike, *, seed: int = 0, starters: Sequence[Params] = ()) -> None:
        self.space = space if isinstance(space, Space) else read_space(space)[0]
        if not self.space.genes:
            raise InputError("there are no genes to search; add one")
        if not isinstance(seed := plain(seed), int) or seed < 0:
            raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}")
        self.seed, self.history = seed, History(self.space)
        self._starters = [*filter(None, [self.space.default_genome]), *map(self.space.genome_of, starters)]
        self._strategy = Genetic(self.space) if self.space.search.strategy == "genetic" else Screened(self.history)
        self._pending: dict[int, Trial] = {}
        self._curves: dict[int, Curve] = {}
        self._bred: collections.deque[Trial] = collections.deque()
        self._asked = 0

    def ask(self) -> Trial:
        """Return the next trial, with its `number`, `params` and `seed`. Several may be open at once."""
        if not self._bred:
            self._breed()
        return self.add(self._bred.popleft())

    def add(self, trial: Trial) -> Trial:
        """Open a trial that was bred earlier or elsewhere, as when a run is resumed, and return it.

        Args:
            trial: One with a number of its own. Later trials get higher ones.
        """
        if cutoffs := self.history.cutoffs():
            trial = trial._replace(cutoffs=cutoffs)
        self._pending[trial.number], self._asked = trial, max(self._asked, trial.number + 1)
        return trial

    def should_stop(self, trial: Trial, step: float, value: float) -> bool:
        """Note an early value, and return whether the trial is clearly behind. If so, tell it with no result.

        Args:
            trial: An open trial.
            step: How far it is, such as the epoch. Trials are compared at equal steps.
            value: The first objective at that step.
        """
        curve = self._curves.setdefault(trial.number, Curve(self.space, self._open(trial).cutoffs))
        return curve.is_behind(step, value)

    def tell(self, trial: Trial, result: Mapping[str, Any] | float | None = None) -> None:
        """Close a trial with its result.

        Args:
            trial: An open trial, as `ask` returned it.
            result: Its metrics, or the value of the only objective. None or NaN means that it failed.
        """
        known, curve = self._open(trial), self._curves.get(trial.number)
        if not trial.status:
            if result is not None:
                trial = known.with_result(result, self.space)
            else:
                trial = (
                    known.failing("stopped", BEHIND) if curve and curve.behind else known.failing("error", "no result")
                )
            if trial.status == "invalid" and not trial.reason.endswith(NOT_FINITE):
                raise InputError(f"trial {trial.number}: {trial.reason}")
            trial = trial._replace(curve=self._curves.pop(trial.number).points) if curve else trial
        del self._pending[trial.number]
        self.history.trials.append(trial)

    @property
    def trials(self) -> list[Trial]:
        """The trials that have been told, each with its `status` and `metrics`."""
        return list(self.history.trials)

    @property
    def best_trial(self) -> Trial:
        """The trial with the best score among those that come closest to the constraints."""
        if not self.history.trials or (best := self.history.trials[self.history.fitness.ranking()[0]]).status != "ok":
            raise RunError("no trial has a result yet")
        return best

    @property
    def best(self) -> Params:
        """The parameters of `best_trial`."""
        return self.best_trial.params

    def _open(self, trial: Trial) -> Trial:
        if trial.number not in self._pending:
            raise InputError(f"trial {trial.number} is not open: it was told already, or another optimizer made it")
        return self._pending[trial.number]

    def _breed(self) -> None:
        numbers = range(self._asked, self.space.search.batch(self._asked).stop)
        offspring = Offspring(self.history, list(self._pending.values()), numbers)
        for genome in () if offspring.generation else self._starters:
            offspring.add(offspring.genes.points([genome]), genome)
        [seed] = seeds(self.seed, "breeding", 1, self._asked)
        self._strategy.propose(offspring, seed)
        offspring.fill_at_random(seed)
        sharing = offspring.size - offspring.repeats if self._strategy.shares_seeds else 0
        places = [*map(_first_with_same_seed, numbers[:sharing]), *numbers[sharing:]]
        stream = seeds(self.seed, "search", numbers.stop - places[0], places[0])
        for number, genome, place in zip(numbers, offspring.genomes, places, strict=True):
            seed = stream[place - places[0]]
            self._bred.append(Trial(number, genome, seed, generation=offspring.generation, fixed=self.space.fixed))


def _first_with_same_seed(number: int) -> int:
    """Return the trial whose seed a new genome gets. Each doubling of a search has eight seeds or more."""
    return number - number % min(2 ** (number // 16).bit_length(), MAX_TRIALS_PER_SEED)
