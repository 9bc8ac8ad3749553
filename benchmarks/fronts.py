"""Pareto fronts beside other tuners': `python -m benchmarks.fronts [PROBLEM ...]`.

The peers' results are cached under runs/, since they take long.
"""

import argparse
import collections
import functools

import joblib
import moocore
import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.peers import PEERS, Tried
from benchmarks.problems import means_on_fresh_seeds, measure, problem
from evohtm.objectives import Fitness
from evohtm.optimizer import Optimizer
from evohtm.space import SearchSettings
from tests.helpers import search

FRONTS = {  # The worst merit of each objective that still adds volume.
    "quick": (0.9, 0, -1, -1),
    "zdt1-8": (-1.1, -2),
    "zdt3-6": (-1.1, -2),
    "dtlz2-7": (-1.2, -1.2, -1.2),
    "zdt2-10": (-1.1, -2),
}
BUDGETS = (300, 600)
FIRST_RUN = 100  # Lower seeds were used for tuning.


def hypervolume(name: str, seed: int, tried: Tried) -> float:
    """Of the genomes on the front, measured again on two fresh seeds."""
    task = problem(name, seed)
    front = Fitness.of(task.space.objectives, [metrics for _, metrics in tried]).front()
    fitness = means_on_fresh_seeds(task, [tried[row][0] for row in front], 2)
    return moocore.hypervolume(-fitness.merits[fitness.feasible], ref=-np.array(FRONTS[name]))


@joblib.Memory("runs/benchmark-cache", verbose=0).cache
def run_peer(peer: str, name: str, seed: int) -> list[float]:
    tried = PEERS[peer](problem(name, seed), seed, BUDGETS[-1])
    return [hypervolume(name, seed, tried[:budget]) for budget in BUDGETS]


def run_evohtm(_: str, name: str, seed: int) -> list[float]:
    """With the default population, and the smaller budget only."""
    task = problem(name, seed)
    space = task.space.changed(population=SearchSettings().population, selection="pareto", trials=BUDGETS[0])
    search(optimizer := Optimizer(space, seed=seed), functools.partial(measure, task), space.budget.search)
    return [hypervolume(name, seed, [(trial.genome, trial.metrics) for trial in optimizer.trials])]


def main() -> None:
    """Print a row per problem and budget: means with 95% confidence intervals."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(FRONTS))
    parser.add_argument("--methods", nargs="+", default=["evohtm", *PEERS])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--first", type=int, default=FIRST_RUN, help="the first run's seed")
    parser.add_argument("--workers", type=int, default=-1)
    options, cells = parser.parse_args(), collections.defaultdict(dict)
    for name in options.problems:
        for method in options.methods:
            run = joblib.delayed(run_evohtm if method == "evohtm" else run_peer)
            seeds = range(options.first, options.first + options.runs)
            results = np.array(joblib.Parallel(options.workers)(run(method, name, seed) for seed in seeds))
            for budget, scores in zip(BUDGETS, results.T, strict=False):
                margin = stats.sem(scores) * stats.t.ppf(0.975, len(scores) - 1)
                cells[name, budget][method] = f"{scores.mean():.3f} ± {margin:.3f}"
    table = pd.DataFrame(cells).T.fillna("not run").rename_axis(["problem", "evaluations"]).reset_index()
    print(table.to_markdown(index=False))


if __name__ == "__main__":
    main()
