"""DEAP's plain genetic algorithm, (μ + λ), or its NSGA-II for fronts. There is no surrogate, so breeding is quick."""

import itertools

import numpy as np
from deap import tools

from evohtm.objectives import Fitness
from evohtm.search.offspring import Offspring
from evohtm.search.operators import Individual, Operators, individuals
from evohtm.space import Space
from evohtm.trial import Trial

CROSSOVER = 0.9
CROSSOVER_ETA, MUTATION_ETA = 15, 20
"""The usual distribution indices of simulated binary crossover and polynomial mutation."""
ATTEMPTS = 8
"""How often to breed again for places that known genomes would take, before they are filled at random."""


class Genetic:
    """Keeps the population, which follows from the finished trials alone."""

    shares_seeds = False
    """Without a model, nothing could tell a lucky seed from a good generation."""

    def __init__(self, space: Space) -> None:
        self.space, self.operators, self.seen = space, Operators(0), 0
        self.points, self.fitness = np.empty((0, len(space.genes))), Fitness.of(space.objectives, [])

    def propose(self, offspring: Offspring, seed: int) -> None:
        """Fill a generation with the children of the population."""
        trials = offspring.history.trials
        for _, generation in itertools.groupby(trials[self.seen :], lambda trial: trial.generation):
            self._select(list(generation))
        self.seen = len(trials)
        self.operators.seed(seed)
        for _ in range(ATTEMPTS):
            if offspring.room and len(self.points):
                offspring.add(self._vary(offspring.room))

    def _select(self, trials: list[Trial]) -> None:
        """Keep the best of the population and these trials, best first. Feasible genomes come before the others."""
        points = np.concatenate([self.points, self.space.encoding.points([trial.genome for trial in trials])])
        new = Fitness.of(self.space.objectives, [trial.metrics for trial in trials])
        fitness = Fitness(*map(np.concatenate, zip(self.fitness, new, strict=True))).take(np.arange(len(points)))
        order, size = fitness.ranking(), self.space.search.population
        if self.space.seeks_front and len(feasible := order[: fitness.feasible.sum()]):
            chosen = tools.selNSGA2(individuals(points[feasible], fitness.merits[feasible]), size, nd="log")
            order = np.concatenate([feasible[[individual.row for individual in chosen]], order[len(feasible) :]])
        self.points, self.fitness = points[order[:size]], fitness.take(order[:size])

    def _vary(self, count: int) -> np.ndarray:
        """Return children of the winners of tournaments of two."""
        operators, rng, width = self.operators, self.operators.random, self.points.shape[1]
        ranked: list[Individual] = individuals(self.points, -np.arange(len(self.points))[:, None])
        children = [list(parent) for parent in operators.selTournament(ranked, count + count % 2, tournsize=2)]
        for mother, father in zip(children[::2], children[1::2], strict=True):
            if rng.random() < CROSSOVER:
                operators.cxSimulatedBinaryBounded(mother, father, CROSSOVER_ETA, 0.0, 1.0)
        categorical = np.flatnonzero(self.space.encoding.categorical).tolist()
        for child in children:
            operators.mutPolynomialBounded(child, MUTATION_ETA, 0.0, 1.0, indpb=1 / width)
            operators.redraw(child, categorical)
        return self.space.encoding.snap(np.array(children))
