"""Running evohtm as users do."""

import collections
import json
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

import evohtm
from evohtm.trial import Trial

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "evohtm"]

BOWL = 'return {"loss": (params["x"] - 0.3) ** 2 + (params["y"] + 0.2) ** 2 + random.Random(seed).gauss(0, 1e-3)}'
GENES = "x = { low = -1, high = 1, default = 0.0 }\ny = { low = -1, high = 1, default = 0.5 }"


def project(body=BOWL, genes=GENES, objectives='loss = { goal = "min" }', extra="", population=6, generations=3):
    """Write an objective with this body and a space for it. Returns the space's path."""
    header = "import ctypes, math, os, pathlib, random, signal, subprocess, sys, time\n\n\n"
    code = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    Path("model.py").write_text(f"{header}def evaluate(params, seed):\n{code}\n")
    search = f"population = {population}\ngenerations = {generations}\nreport_seeds = 3"
    tables = f"[genes]\n{genes}\n[objectives]\n{objectives}\n[search]\n{search}\n{extra}\n"
    Path("space.toml").write_text(f'experiment = "model.py:evaluate"\n{tables}')
    return "space.toml"


def cli(*arguments, status=0, **options):
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=280, **options)
    assert result.returncode == status, result.stderr
    return result


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def start(*arguments):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def records(run):
    """Every search evaluation, without the one column that differs between equal runs."""
    return evohtm.export(run, all=True).drop(columns="seconds").to_csv()


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def query(run, statement):
    """Nothing, while there is no store."""
    if not Path(run, "run.sqlite").exists():
        return []
    with closing(sqlite3.connect(Path(run, "run.sqlite"), timeout=30)) as database, database:
        return database.execute(statement).fetchall()


def finished_trials(run):
    return len(query(run, "SELECT trial FROM trials WHERE status IS NOT NULL"))


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def evaluating(function, space):
    """An `Evaluate` that calls `function(genome, seed)` here. It returns metrics, or nothing for a failure."""

    def evaluate(purpose, genomes, seeds):
        trials = [[Trial(0, genome, seed, purpose) for seed in seeds] for genome in genomes]
        return [
            [trial.with_result(function(trial.genome, trial.seed) or None, space) for trial in row] for row in trials
        ]

    return evaluate


def advance(optimizer, function, generations=1):
    search(optimizer, function, len(optimizer.trials) + generations * optimizer.space.search.population)


def search(optimizer, function, trials):
    """Ask and tell until there are so many trials. Each result is told as late as a run tells it."""
    running = collections.deque()
    for number in range(len(optimizer.trials), trials + 1):
        while running and (number == trials or running[0].number < optimizer.space.search.bred_from(number)):
            trial = running.popleft()
            optimizer.tell(trial, function(trial.genome, trial.seed) or None)
        if number < trials:
            running.append(optimizer.ask())
