"""Ask and tell, in memory: no files and no processes."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from evohtm.inputs import Params
from evohtm.search import screened
from evohtm.search.history import History
from evohtm.search.offspring import Offspring
from evohtm.space import Space
from evohtm.trial import Trial, seeds


class Optimizer:
    """Proposes trials and learns from their results."""

    def __init__(self, space: Space, *, seed: int = 0, starters: Sequence[Params] = ()) -> None:
        self.space, self.seed, self.history = space, seed, History(space)
        self._starters = [*filter(None, [space.default_genome]), *starters]
        self._pending: dict[int, Trial] = {}
        self._bred: collections.deque[Trial] = collections.deque()
        self._asked = 0

    def ask(self) -> Trial:
        """Return the next trial. Several may be open at once."""
        if not self._bred:
            self._breed()
        self.add(trial := self._bred.popleft())
        return trial

    def add(self, trial: Trial) -> None:
        """Open a trial that was asked for earlier, as when a run is resumed."""
        self._pending[trial.number], self._asked = trial, trial.number + 1

    def tell(self, trial: Trial, result: Any = None) -> None:
        """Close a trial with its result."""
        del self._pending[trial.number]
        self.history.trials.append(trial if trial.status else trial.with_result(result, self.space))

    def _breed(self) -> None:
        generation = self._asked // self.space.search.population
        offspring = Offspring(self.history, list(self._pending.values()), generation)
        for genome in () if generation else self._starters:
            offspring.add(offspring.genes.points([genome]), genome)
        [seed] = seeds(self.seed, "breeding", 1, generation)
        screened.propose(offspring, seed)
        offspring.fill_at_random(np.random.default_rng(seed))
        pairs = zip(offspring.genomes, seeds(self.seed, "search", offspring.size, self._asked), strict=True)
        for number, pair in enumerate(pairs, self._asked):
            self._bred.append(Trial(number, *pair, generation=generation, fixed=self.space.fixed))
