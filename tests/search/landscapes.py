"""Small spaces, and searches of them without workers or a store."""

import numpy as np

from evohtm.optimizer import Optimizer
from evohtm.search.confirmation import Confirmation
from evohtm.space import Space
from evohtm.trial import Trial
from tests.helpers import advance, evaluating

LOSS = {"loss": {"goal": "min"}}


def cube(size):
    return {f"x{i}": {"low": 0, "high": 1} for i in range(size)}


def space_of(genes, objectives=LOSS, **search):
    return Space.parse({"experiment": "", "genes": genes, "objectives": objectives, "search": search})


def solve(function, space, generations, seed=0):
    """Returns the history and the recommended genome's values."""

    def objective(genome, seed):
        return function(list(genome.values()), np.random.default_rng(seed))

    advance(optimizer := Optimizer(space, seed=seed), objective, generations)
    return optimizer.history, list(
        Confirmation(optimizer.history, seed, evaluating(objective, space)).recommend().values()
    )


def having_tried(space, points, loss, seed=0):
    """An optimizer whose first trials were these points."""
    optimizer = Optimizer(space, seed=seed)
    for n, x in enumerate(np.asarray(points).tolist()):
        optimizer.add(
            trial := Trial(n, dict(zip(space.genes, x, strict=True)), n, generation=n // space.search.population)
        )
        optimizer.tell(trial, {"loss": loss(x)})
    return optimizer
