"""Search quality beside other tuners: `python -m benchmarks.search [PROBLEM ...]`.

Prints the tables of docs/search.md. The peers' results are cached under runs/, since they take long.
"""

import argparse
import collections
import functools
import importlib.util

import joblib
import moocore
import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.peers import PEERS, Tried, measure
from benchmarks.problems import Problem, problem
from evohtm.objectives import Fitness
from evohtm.optimizer import Optimizer
from evohtm.search.confirmation import Confirmation
from evohtm.space import SearchSettings
from evohtm.trial import Estimate
from tests.helpers import evaluating, search

SINGLE = [
    "quick",
    "forgetting",
    "sphere-20",
    "rosenbrock-5",
    "rastrigin-10",
    "svr",
    "ellipsoid-10",
    "ackley-8",
    "levy-15",
    "boosting",
    "griewank-12",
    "schaffer-6",
]
FRONTS = {  # The worst merit of each objective that still adds volume.
    "quick": (0.9, 0, -1, -1),
    "zdt1-8": (-1.1, -2),
    "zdt3-6": (-1.1, -2),
    "dtlz2-7": (-1.2, -1.2, -1.2),
    "zdt2-10": (-1.1, -2),
}
BUDGETS = {False: (160, 320), True: (300, 600)}
FRESH_SEEDS = range(2**31, 2**31 + 10)  # Above any that a search uses.
FIRST_RUN = 100  # Lower seeds were used for tuning.


def judge(task: Problem, name: str, genomes: list[dict], pareto: bool) -> float:
    """The score of the first genome on fresh seeds or, for a front, the hypervolume of all."""
    seeds = FRESH_SEEDS[: 2 if pareto else None]
    evaluate = evaluating(lambda genome, seed: measure(task, genome, seed), task.space)
    means = [Estimate.of(trials[0].genome, trials).mean for trials in evaluate("report", genomes, seeds)]
    fitness = Fitness.of(task.space.objectives, means)
    if pareto:
        return moocore.hypervolume(-fitness.merits[fitness.feasible], ref=-np.array(FRONTS[name]))
    return float(-np.log10(-fitness.score[0]) if task.log_scale else fitness.score[0])


def best_of(task: Problem, tried: Tried, pareto: bool) -> list[dict]:
    fitness = Fitness.of(task.space.objectives, [metrics for _, metrics in tried])
    return [tried[row][0] for row in (fitness.front() if pareto else fitness.ranking()[:1])]


@joblib.Memory("runs/benchmark-cache", verbose=0).cache
def run_peer(peer: str, name: str, seed: int, pareto: bool) -> list[float]:
    task = problem(name, seed)
    tried = PEERS[peer](task, seed, BUDGETS[pareto][1])
    return [judge(task, name, best_of(task, tried[:budget], pareto), pareto) for budget in BUDGETS[pareto]]


def run_evohtm(_: str, name: str, seed: int, pareto: bool) -> list[float]:
    """With the default population. The final race and check count against the budget."""
    task = problem(name, seed)
    population = SearchSettings().population
    space = task.space.changed(population=population, selection="pareto" if pareto else "weighted")

    objective, optimizer, results = functools.partial(measure, task), Optimizer(space, seed=seed), []
    for budget in BUDGETS[pareto][: 1 if pareto else 2]:
        optimizer.history.space = space = space.changed(trials=budget)
        search(optimizer, objective, space.budget.search)
        if pareto:
            genomes = best_of(task, [(trial.genome, trial.metrics) for trial in optimizer.history.trials], pareto)
        else:
            genomes = [Confirmation(optimizer.history, seed, evaluating(objective, space)).recommend()]
        results.append(judge(task, name, genomes, pareto))
    return results


def compare(names: list[str], methods: list[str], pareto: bool, options: argparse.Namespace) -> None:
    """A row per problem and budget: means with 95% confidence intervals."""
    cells = collections.defaultdict(dict)
    for name in names:
        for method in methods:
            run = joblib.delayed(run_evohtm if method == "evohtm" else run_peer)
            seeds = range(options.first, options.first + options.runs)
            results = np.array(joblib.Parallel(options.workers)(run(method, name, seed, pareto) for seed in seeds))
            for budget, scores in zip(BUDGETS[pareto], results.T, strict=False):
                margin = stats.sem(scores) * stats.t.ppf(0.975, len(scores) - 1)
                cells[name, budget][method] = f"{scores.mean():.3f} ± {margin:.3f}"
    if cells:
        table = pd.DataFrame(cells).T.fillna("").rename_axis(["problem", "evaluations"]).reset_index()
        print(table.to_markdown(index=False), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", help="names, with front: before those of fronts (default: all)")
    parser.add_argument("--methods", nargs="+", default=["evohtm", *PEERS])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--first", type=int, default=FIRST_RUN, help="the first run's seed")
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    problems = options.problems or SINGLE + [f"front:{name}" for name in FRONTS]
    methods = [m for m in options.methods if m != "Optuna GP" or importlib.util.find_spec("torch")]
    singles, fronts = [n for n in problems if ":" not in n], [n.partition(":")[2] for n in problems if ":" in n]
    compare(singles, [m for m in methods if "NSGA" not in m], False, options)
    compare(fronts, [m for m in methods if "NSGA" in m or m in ("evohtm", "random")], True, options)


if __name__ == "__main__":
    main()
