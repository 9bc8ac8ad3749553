"""evohtm and its peers. Each takes a problem, a seed and some budgets, and recommends a genome for each budget."""

import contextlib
import functools
import json
import subprocess
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import optuna

from benchmarks.peers import suggest
from benchmarks.search.problems import Problem, is_active
from evohtm.genes import Gene
from evohtm.inputs import Params
from evohtm.optimizer import Optimizer
from evohtm.search.confirmation import Confirmation
from evohtm.search.history import History
from evohtm.space import Space
from tests.helpers import evaluating, search

Method = Callable[[Problem, int, Sequence[int]], list[Params]]


class BudgetSpent(Exception):
    pass


class Log:
    """Evaluates genomes until the largest budget is spent, and remembers them."""

    def __init__(self, problem: Problem, budgets: Sequence[int]) -> None:
        self.problem, self.budgets, self.genomes, self.losses = problem, budgets, [], []

    def loss(self, genome: Params) -> float:
        if len(self.losses) == max(self.budgets):
            raise BudgetSpent
        self.genomes.append(genome)
        self.losses.append(self.problem.loss(genome))
        return self.losses[-1]

    def best(self) -> list[Params]:
        return [self.genomes[np.argmin(self.losses[:budget])] for budget in self.budgets]


def space_of(problem: Problem) -> Space:
    return Space.parse({"genes": problem.genes, "objectives": {"error": {"goal": "min"}}})


def evohtm(problem: Problem, seed: int, budgets: Sequence[int], **settings: Any) -> list[Params]:
    """A shorter search is the beginning of a longer one."""

    def objective(genome: Params, seed: int) -> Params:
        return {"error": problem.loss(genome, seed)}

    spaces = [space_of(problem).changed(trials=budget, **settings) for budget in budgets]
    search(optimizer := Optimizer(spaces[-1], seed=seed), objective, spaces[-1].budget.search)
    histories = [History(space, optimizer.trials[: space.budget.search]) for space in spaces]
    return [Confirmation(history, seed, evaluating(objective, history.space)).recommend() for history in histories]


def random_search(problem: Problem, seed: int, budgets: Sequence[int]) -> list[Params]:
    log, points = Log(problem, budgets), np.random.default_rng(seed).random((max(budgets), len(problem.genes)))
    for genome in space_of(problem).encoding.genomes(points):
        log.loss(genome)
    return log.best()


def optuna_with(sampler: str, problem: Problem, seed: int, budgets: Sequence[int]) -> list[Params]:
    """The GP sampler is told whether there is noise, and TPE models the genes jointly, by their conditions."""
    log = Log(problem, budgets)

    def objective(trial: optuna.Trial) -> float:
        genome: Params = {}
        for name, gene in problem.genes.items():
            if is_active(gene, genome):
                genome[name] = suggest(trial, name, Gene(**gene))
        return log.loss(genome)

    options = (
        {"deterministic_objective": not problem.noisy}
        if sampler == "GPSampler"
        else {"multivariate": True, "group": True}
    )
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed, **options))
        study.optimize(objective, max(budgets))
    return log.best()


def lq_cma_es(problem: Problem, seed: int, budgets: Sequence[int]) -> list[Params]:
    """With restarts, and pycma's handling of integers. Under noise it recommends its mean, as pycma advises."""
    import cma

    log, genes, means = Log(problem, budgets), space_of(problem).encoding, {}
    levels = np.array(
        [len(g.choices or ()) or (g.integer and not g.log) * (g.high - g.low + 1) for g in genes.genes.values()]
    )
    widths, lows = np.maximum(levels, 1.0), -0.5 * (levels > 0)

    def genome(point: np.ndarray) -> Params:
        return genes.genomes(((np.array([point]) - lows) / widths).clip(0, 1))[0]

    def note_mean(strategy: cma.CMAEvolutionStrategy) -> None:
        means[len(log.losses)] = genome(strategy.result.xfavorite)

    options = {
        "bounds": [lows, lows + widths],
        "CMA_stds": widths,
        "integer_variables": np.flatnonzero(levels).tolist(),
    }
    options |= {"seed": seed + 1, "verbose": -9}
    with contextlib.suppress(BudgetSpent), warnings.catch_warnings(action="ignore"):
        cma.fmin_lq_surr2(
            lambda x: log.loss(genome(x)), lows + widths / 2, 0.25, options, restarts=9, callback=note_mean
        )
    return [means[max(n for n in means if n <= budget)] for budget in budgets] if problem.noisy else log.best()


def elsewhere(python: str, peer: str, problem: Problem, seed: int, budgets: Sequence[int]) -> list[Params]:
    """Run a peer in another Python. SMAC plans its start by its budget, so it runs once for each."""
    if peer == "SMAC3" and len(budgets) > 1:
        return [elsewhere(python, peer, problem, seed, [budget])[0] for budget in budgets]
    log, command = Log(problem, budgets), [python, "-P", str(Path(__file__).with_name("remote.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        task = {"peer": peer, "genes": problem.genes, "noisy": problem.noisy, "seed": seed, "budget": max(budgets)}
        print(json.dumps(task), file=process.stdin, flush=True)
        for message in map(json.loads, process.stdout):
            if isinstance(message, list):
                return message
            print(log.loss(message), file=process.stdin, flush=True)
    if process.returncode:
        raise RuntimeError(f"{peer} failed")
    return log.best()


def methods(hebo_python: str, smac_python: str) -> dict[str, Method]:
    return {
        "evohtm": evohtm,
        "random": random_search,
        "lq-CMA-ES": lq_cma_es,
        "Optuna TPE": functools.partial(optuna_with, "TPESampler"),
        "Optuna GP": functools.partial(optuna_with, "GPSampler"),
        "SMAC3": functools.partial(elsewhere, smac_python, "SMAC3"),
        "HEBO": functools.partial(elsewhere, hebo_python, "HEBO"),
    }
