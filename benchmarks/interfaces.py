"""Timings of what users call: the commands, the workers and the library. Each returns a table."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import evohtm
from evohtm.execution.runner import Resources, open_runner
from evohtm.genes import Genes
from evohtm.optimizer import Optimizer
from evohtm.search.screened import Screened
from evohtm.storage import store
from evohtm.tasks.problem import Problem
from evohtm.trial import Trial
from tests.helpers import COMMAND, cli, finished_trials, project, query, wait_for

TRIVIAL = "return {'a': sum(params.values()), 'b': sum(v * v for v in params.values()), 'c': seed % 7}"
ELEVEN_GENES = "\n".join(f"x{i} = {{ low = -1, high = 1, default = 0.0 }}" for i in range(11))
OBJECTIVES = "\n".join(f'{name} = {{ goal = "min" }}' for name in "abc")


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory(dir=parent.resolve()) as folder, contextlib.chdir(folder):
        yield


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


class Stopwatch(evohtm.Observer):
    """Times a search without its start-up and confirmation, and its breeding apart."""

    def __init__(self, *arguments: object, **options: object) -> None:
        self.busy = self.breeding = 0.0
        breed = Screened.propose

        def timed_breed(*given: object) -> object:
            started, genomes = time.perf_counter(), breed(*given)
            self.breeding += time.perf_counter() - started
            return genomes

        with mock.patch.object(Screened, "propose", timed_breed):
            evohtm.run(*arguments, observer=self, **options)

    def started(self, *_: object) -> None:
        self.began = time.perf_counter()

    def evaluated(self, outcome) -> None:
        self.busy += outcome.seconds

    def confirming(self) -> None:
        self.total = time.perf_counter() - self.began


def workers(seed: int) -> list[tuple]:
    one, two = (Stopwatch("stability", generations=6, seed=seed, workers=count) for count in (1, 2))
    trivial = Stopwatch(project(TRIVIAL, ELEVEN_GENES, OBJECTIVES, population=24, generations=40), workers=2)
    return [
        ("searching", "figure"),
        ("`stability`, 6 generations: throughput of two workers against one", f"{one.total / two.total:.2f}×"),
        ("two workers busy", f"{two.busy / 2 / two.total:.0%}"),
        ("breeding's share of the time", f"{two.breeding / two.total:.1%}"),
        ("trivial evaluations a second, stored, breeding aside", f"{960 / (trivial.total - trivial.breeding):.0f}"),
    ]


def until_a_new_result(run: str, *arguments: str, **options: object) -> float:
    count = "SELECT max(trial) FROM trials WHERE status IS NOT NULL"
    before = query(run, count) or [(None,)]
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    spent = seconds(lambda: wait_for(lambda: query(run, count) not in ([], before)))
    process.kill()
    process.wait()
    return spent


def commands(_: int) -> list[tuple]:
    cli("run", "--out", "small", "--generations", 3)
    cold = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    rows = {
        "`--help`": seconds(lambda: cli("--help"), 5),
        "`run quick`, to the first stored result": until_a_new_result("warm", "run", "--out", "warm"),
        "the same with compilation, once per install": until_a_new_result("cold", "run", "--out", "cold", env=cold),
        "`evaluate quick`": seconds(lambda: cli("evaluate"), 3),
        "`export`, 48 trials": seconds(lambda: cli("export", "small"), 3),
        "`report`, 48 trials": seconds(lambda: cli("report", "small"), 3),
        "`resume`, to the first new result": until_a_new_result("small", "resume", "small", "--generations", "9"),
    }
    return [("command", "seconds"), *((name, f"{spent:.2f}") for name, spent in rows.items())]


def filled_run(name: str, trials: int) -> None:
    """A run of one real generation, padded with random trials."""
    evohtm.run(project(TRIVIAL, ELEVEN_GENES, OBJECTIVES, population=20, generations=1), out=name)
    problem = Problem.load("space.toml")
    genomes = Genes(problem.space.genes).genomes(np.random.default_rng(0).random((trials - 20, 11)))
    with (
        open_runner(problem, Resources(1), evohtm.Observer(), 1) as runner,
        store.Store.open(Path(name), print) as writer,
    ):
        writer.save(runner.run([Trial(n, genome, n, generation=n // 20) for n, genome in enumerate(genomes, 20)]))
    assert finished_trials(name) == trials


def large_run(_: int) -> list[tuple]:
    filled_run("large", 100_000)
    filled_run("medium", 20_000)
    rows = {
        "`status`": seconds(lambda: cli("status", "large")),
        "`export`": seconds(lambda: cli("export", "large")),
        "`export --pareto`": seconds(lambda: cli("export", "large", "--pareto")),
        "`export --all -o all.csv`": seconds(lambda: cli("export", "large", "--all", "-o", "all.csv")),
        "`resume`, to the first new result": until_a_new_result("large", "resume", "large", "--generations", "6000"),
    }
    spent, size = seconds(lambda: cli("report", "medium")), Path("medium/report.html").stat().st_size / 1e6
    rows[f"`report` on 20,000 trials, {size:.1f} MB"] = spent
    contents = store.read(Path("large"))
    optimizer = Optimizer(contents.record.space)
    for trial in contents.trials[:99_980]:
        optimizer.add(trial)
        optimizer.tell(trial)
    rows["breeding a generation"] = seconds(lambda: [optimizer.ask() for _ in range(20)], 3)
    return [("100,000 trials of 11 genes", "seconds"), *((name, f"{spent:.2f}") for name, spent in rows.items())]


def library(seed: int) -> list[tuple]:
    rng = np.random.default_rng(seed)

    def per_step(pooler: evohtm.Pooler, on: int) -> float:
        inputs = [rng.choice(pooler.parameters.enc_size, on, replace=False) for _ in range(2000)]
        return seconds(lambda: [pooler.step(bits) for bits in inputs], 3) / len(inputs)

    table, x = rng.random((20_000, 20)), rng.random((1, 1))
    model, online = evohtm.StabilityPooler(passes=1).fit(table[:2000]), evohtm.SDRRBFRegressor()
    rows = {
        "`Pooler.step`, published genome": per_step(evohtm.Pooler(), 33),
        "`Pooler.step`, 100 columns of one segment": per_step(evohtm.Pooler(cols=100, prox_segs=1, enc_size=200), 10),
        "`StabilityPooler.transform`, per row of 20,000 (380 bits on)": seconds(lambda: model.transform(table))
        / 20_000,
        "`StabilityPooler.transform`, one row": seconds(lambda: model.transform(table[:1]), 99),
        "`SDRRBFRegressor.partial_fit`, one row": seconds(lambda: online.partial_fit(x, x[0]), 99),
    }
    return [("call", "µs"), *((name, f"{spent * 1e6:.0f}") for name, spent in rows.items())]


def ask_and_tell(seed: int) -> list[tuple]:
    def rate(count: int, **search: str) -> str:
        genes = {f"x{i}": {"low": -1, "high": 1} for i in range(10)}
        objectives = {name: {"goal": "min"} for name in "ab"}
        optimizer = Optimizer({"genes": genes, "objectives": objectives, "search": search}, seed=seed)

        def step() -> None:
            x = (trial := optimizer.ask()).params.values()
            optimizer.tell(trial, {"a": sum(v * v for v in x), "b": sum(abs(v - 0.5) for v in x)})

        return f"{count / seconds(lambda: [step() for _ in range(count)]):,.0f}"

    return [
        ("ask and tell, 10 genes and 2 objectives", "evaluations a second"),
        ("`genetic`, over 100,000", rate(100_000, strategy="genetic")),
        ("`genetic` with `pareto`, over 100,000", rate(100_000, strategy="genetic", selection="pareto")),
        ("`screened`, over 400", rate(400)),
    ]


READING = """
import psutil, re, time
from evohtm.tasks.problem import Problem
import evohtm.tasks.stability_table, sklearn.model_selection
before, started = psutil.Process().memory_info().rss, time.perf_counter()
problem = Problem.load("table.toml")
peak = 1024 * int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])  # ru_maxrss would be the parent's.
print(time.perf_counter() - started, (peak - before) / 1e6)
"""


def tables(seed: int) -> list[tuple]:
    """Reading includes every guess, the split and the scaling. Each size is read by a new process."""
    rows, rng = [("rows of 50 columns", "their numbers, MB", "reading, s", "peak, MB")], np.random.default_rng(seed)
    space = 'experiment = "stability"\ndata = { path = "table.csv", label = "kind" }\nobjectives.accuracy.goal = "max"'
    Path("table.toml").write_text(space)
    centres = rng.normal(size=(10, 50))
    for count in (10_000, 100_000, 1_000_000):
        with Path("table.csv").open("w") as file:
            for first in range(0, count, 10_000):
                labels = rng.integers(10, size=10_000)
                table = pd.DataFrame(centres[labels] + rng.normal(size=(10_000, 50))).add_prefix("f")
                table.round(4).assign(kind=labels).to_csv(file, index=False, header=not first)
        spent, peak = map(float, subprocess.check_output([sys.executable, "-c", READING], text=True).split())
        rows.append((f"{count:,}", f"{count * 50 * 8 / 1e6:.0f}", f"{spent:.1f}", f"{peak:.0f}"))
    return rows
