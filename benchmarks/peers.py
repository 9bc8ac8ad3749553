"""Other searches for a front, as their documentation would have them used.

Each takes a problem, a seed and a budget, and returns the genomes that it tried with their results.
"""

import warnings

import numpy as np
import optuna

from benchmarks.problems import Problem, measure
from evohtm.genes import Gene, Genes
from evohtm.inputs import Metrics, Params
from evohtm.objectives import Fitness

Tried = list[tuple[Params, Metrics]]
FAILED = 1e6


class Trials:
    """Evaluates genomes, each on a seed of its own, and remembers them."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem, self.seed, self.genes = problem, seed, Genes(problem.space.genes)
        self.tried: Tried = []
        default = problem.space.default_genome
        self.start = self.genes.points([default])[0] if default else None

    def fitness(self, genome: Params) -> Fitness:
        self.tried.append((genome, measure(self.problem, genome, self.seed * 10_000 + len(self.tried))))
        return Fitness.of(self.problem.space.objectives, [self.tried[-1][1]])

    def genome(self, point: np.ndarray) -> Params:
        return self.genes.genomes(np.array([point]))[0]


def random_search(problem: Problem, seed: int, budget: int) -> Tried:
    trials = Trials(problem, seed)
    points = np.random.default_rng(seed).random((budget, len(trials.genes)))
    points[0] = points[0] if trials.start is None else trials.start
    for genome in trials.genes.genomes(points):
        trials.fitness(genome)
    return trials.tried


def suggest(trial: optuna.Trial, name: str, gene: Gene) -> object:
    if gene.choices:
        return trial.suggest_categorical(name, gene.choices)
    if gene.integer:
        return trial.suggest_int(name, int(gene.low), int(gene.high), log=gene.log)
    return trial.suggest_float(name, gene.low, gene.high, log=gene.log)


def optuna_nsga2(problem: Problem, seed: int, budget: int) -> Tried:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    trials, space = Trials(problem, seed), problem.space

    def objective(trial: optuna.Trial) -> list[float]:
        fitness = trials.fitness({name: suggest(trial, name, gene) for name, gene in space.genes.items()})
        trial.set_user_attr("violation", fitness.violation.tolist())
        return np.nan_to_num(-fitness.merits[0], nan=FAILED).tolist()

    with warnings.catch_warnings(action="ignore"):
        sampler = optuna.samplers.NSGAIISampler(
            seed=seed, population_size=24, constraints_func=lambda trial: trial.user_attrs["violation"]
        )
        study = optuna.create_study(sampler=sampler, directions=["minimize"] * len(space.objectives))
        if space.default_genome:
            study.enqueue_trial(space.default_genome)
        study.optimize(objective, budget)
    return trials.tried


def pymoo_nsga2(problem: Problem, seed: int, budget: int) -> Tried:
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import ElementwiseProblem
    from pymoo.optimize import minimize

    trials = Trials(problem, seed)

    class Adapter(ElementwiseProblem):
        def _evaluate(self, point: np.ndarray, out: dict) -> None:
            fitness = trials.fitness(trials.genome(point))
            out["F"], out["G"] = np.nan_to_num(-fitness.merits[0], nan=FAILED), fitness.violation

    first = np.random.default_rng(seed).random((24, len(trials.genes)))
    first[0] = first[0] if trials.start is None else trials.start
    adapter = Adapter(n_var=len(trials.genes), n_obj=len(problem.space.objectives), n_ieq_constr=1, xl=0, xu=1)
    minimize(adapter, NSGA2(pop_size=24, sampling=first), ("n_eval", budget), seed=seed)
    return trials.tried[:budget]


PEERS = {"random": random_search, "Optuna NSGA-II": optuna_nsga2, "pymoo NSGA-II": pymoo_nsga2}
