"""Other tuners, as their documentation would have them used.

Each takes a problem, a seed and a budget, and returns the genomes that it tried with their results.
"""

import warnings
from collections.abc import Callable

import numpy as np
import optuna

from benchmarks.problems import Problem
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

    def loss(self, genome: Params) -> float:
        """One number to minimise. Errors go by their logarithm, which suits model-based tuners."""
        fitness = self.fitness(genome)
        score, violation = float(fitness.score[0]), float(fitness.violation[0])
        if np.isnan(score):
            return 3.0
        return float(np.log10(max(-score, 1e-12))) if self.problem.log_scale else violation - score * (not violation)

    def genome(self, point: np.ndarray) -> Params:
        return self.genes.genomes(np.array([point]))[0]


def measure(problem: Problem, genome: Params, seed: int) -> Metrics:
    try:
        return problem.evaluate(genome, seed)
    except (FloatingPointError, ValueError):
        return {}


def random_search(problem: Problem, seed: int, budget: int) -> Tried:
    trials = Trials(problem, seed)
    points = np.random.default_rng(seed).random((budget, len(trials.genes)))
    points[0] = points[0] if trials.start is None else trials.start
    for genome in trials.genes.genomes(points):
        trials.fitness(genome)
    return trials.tried


def pycma(problem: Problem, seed: int, budget: int) -> Tried:
    import cma

    trials = Trials(problem, seed)
    start = np.full(len(trials.genes), 0.5) if trials.start is None else trials.start
    strategy = cma.CMAEvolutionStrategy(start, 0.25, {"bounds": [0, 1], "seed": seed + 1, "verbose": -9})
    if trials.start is not None:
        trials.loss(trials.genome(start))
    while len(trials.tried) < budget:
        points = strategy.ask()
        strategy.tell(points, [trials.loss(trials.genome(point)) for point in points])
    return trials.tried[:budget]


def suggest(trial: optuna.Trial, name: str, gene: Gene) -> object:
    if gene.choices:
        return trial.suggest_categorical(name, gene.choices)
    if gene.integer:
        return trial.suggest_int(name, int(gene.low), int(gene.high), log=gene.log)
    return trial.suggest_float(name, gene.low, gene.high, log=gene.log)


def optuna_with(sampler: str) -> Callable[[Problem, int, int], Tried]:
    def search(problem: Problem, seed: int, budget: int) -> Tried:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        trials, space, pareto = Trials(problem, seed), problem.space, sampler == "NSGAIISampler"

        def objective(trial: optuna.Trial) -> float | list[float]:
            genome = {name: suggest(trial, name, gene) for name, gene in space.genes.items()}
            if not pareto:
                return trials.loss(genome)
            fitness = trials.fitness(genome)
            trial.set_user_attr("violation", fitness.violation.tolist())
            return np.nan_to_num(-fitness.merits[0], nan=FAILED).tolist()

        options = {"population_size": 24, "constraints_func": lambda t: t.user_attrs["violation"]} if pareto else {}
        with warnings.catch_warnings(action="ignore"):
            directions = ["minimize"] * (len(space.objectives) if pareto else 1)
            study = optuna.create_study(
                sampler=getattr(optuna.samplers, sampler)(seed=seed, **options), directions=directions
            )
            if space.default_genome:
                study.enqueue_trial(space.default_genome)
            study.optimize(objective, budget)
        return trials.tried

    return search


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


PEERS = {
    "random": random_search,
    "pycma": pycma,
    "Optuna TPE": optuna_with("TPESampler"),
    "Optuna GP": optuna_with("GPSampler"),
    "Optuna NSGA-II": optuna_with("NSGAIISampler"),
    "pymoo NSGA-II": pymoo_nsga2,
}
