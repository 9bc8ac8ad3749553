"""How busy overlapping generations keep workers, and what that costs per evaluation: `python -m benchmarks.overlap`."""

import argparse
import functools
import heapq
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
from scipy import stats
from tabulate import tabulate

import evohtm
from benchmarks.problems import means_on_fresh_seeds, measure, problem
from evohtm.search.confirmation import Confirmation
from evohtm.space import SearchSettings
from tests.helpers import evaluating, search

PROBLEMS = (
    "sphere-20",
    "rosenbrock-5",
    "rastrigin-10",
    "ellipsoid-10",
    "ackley-8",
    "levy-15",
    "griewank-12",
    "schaffer-6",
)


def busy_share(workers: int, trials: int, lag: int | None) -> float:
    """Simulate the schedule of a search whose trials take from 1 to 10 units of time."""
    settings, rng = SearchSettings(lag=lag), np.random.default_rng(0)
    free, ends = [0.0] * workers, [0.0]  # ends[n] is when the first n trials have finished.
    durations = rng.uniform(1, 10, trials)
    for number, duration in enumerate(durations):
        heapq.heappush(free, end := max(ends[settings.bred_from(number)], heapq.heappop(free)) + duration)
        ends.append(max(ends[-1], end))
    return durations.sum() / workers / ends[-1]


def quality(name: str, seed: int, trials: int, lag: int | None) -> float:
    """The recommended genome's score on fresh seeds, after a search that sees results as late as a run does."""
    task = problem(name, seed)
    space = task.space.changed(lag=lag)
    search(optimizer := evohtm.Optimizer(space, seed=seed), objective := functools.partial(measure, task), trials)
    winner = Confirmation(optimizer.history, seed, evaluating(objective, space)).recommend()
    return -np.log10(-means_on_fresh_seeds(task, [winner], 10).score[0])


def loss(trials: int, lag: int | None, seeds: range, cache: dict) -> str:
    """The mean difference from a search without overlap, in powers of ten of the error, with its 95% interval."""
    for setting in (0, lag):
        if (trials, setting) not in cache:
            runs = (joblib.delayed(quality)(name, seed, trials, setting) for name in PROBLEMS for seed in seeds)
            cache[trials, setting] = np.array(joblib.Parallel(-1)(runs))
    differences = cache[trials, lag] - cache[trials, 0]
    return f"{differences.mean():+.2f} ± {stats.sem(differences) * stats.t.ppf(0.975, len(differences) - 1):.2f}"


class Stopwatch(evohtm.Observer):
    def started(self, *_: object) -> None:
        self.began, self.busy = time.perf_counter(), 0.0

    def evaluated(self, trial: evohtm.Trial) -> None:
        self.busy += trial.seconds

    def confirming(self) -> None:
        self.total = time.perf_counter() - self.began


def busy_share_on_dask(workers: int, trials: int, lag: int | None) -> float:
    """A real search on real Dask workers, with trials that sleep for 0.2 to 2 s."""
    from distributed import LocalCluster

    def objective(params: dict, seed: int) -> float:
        time.sleep(np.random.default_rng(seed).uniform(0.2, 2))
        return sum((x - 0.3) ** 2 for x in params.values())

    genes = {f"x{i}": {"low": 0, "high": 1} for i in range(5)}
    space, watch = {"genes": genes, "objectives": {"loss": {"goal": "min"}}, "search": {"report_seeds": 2}}, Stopwatch()
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=workers // 2, **local) as cluster,
        tempfile.TemporaryDirectory() as out,
    ):
        address = cluster.scheduler_address
        evohtm.run(
            space, experiment=objective, out=Path(out), trials=trials, lag=lag, scheduler=address, observer=watch
        )
    return watch.busy / workers / watch.total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2, help="for each problem")
    parser.add_argument("--first", type=int, default=100, help="the first run's seed")
    options = parser.parse_args()
    seeds, cache = range(options.first, options.first + options.runs), {}
    rows = [
        (workers, "simulated", trials, lag, f"{busy_share(workers, trials, lag):.0%}", loss(trials, lag, seeds, cache))
        for workers, trials, lag in ((4, 320, None), (4, 1200, None), (64, 1200, 128))
    ]
    for workers, lag in ((4, None), (16, 32)):
        rows.append(
            (
                workers,
                "Dask",
                20 * workers + 120,
                lag,
                f"{busy_share_on_dask(workers, 20 * workers + 120, lag):.0%}",
                "",
            )
        )
    print(
        tabulate(
            rows, ["Workers", "Kind", "Trials", "Lag", "Busy", "Score against lag 0"], "github", missingval="default"
        )
    )


if __name__ == "__main__":
    main()
