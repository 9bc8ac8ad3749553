"""`run` and `resume`."""

import contextlib
import importlib.metadata
import itertools
import math
import os
import platform
import re
import time as clock
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from evohtm.api.resuming import find_problem, require_same_run
from evohtm.api.starters import inherit_trials, read_starters
from evohtm.errors import InputError
from evohtm.execution.runner import Resources, open_runner
from evohtm.inputs import PathLike
from evohtm.observer import Observer
from evohtm.reporting.run import Run
from evohtm.space import SpaceLike
from evohtm.storage import store
from evohtm.storage.records import RunRecord, StoredRun
from evohtm.storage.store import RUNS, Store
from evohtm.study import Study, reopen_failures
from evohtm.tasks.problem import ObjectiveFunction, Problem
from evohtm.toml_text import toml_value

_LIBRARIES = ("evohtm", "deap", "numba", "numpy", "scikit-learn", "scipy")


def run(
    space: SpaceLike = "quick",
    *,
    experiment: ObjectiveFunction | str | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    seed: int = 0,
    population: int | None = None,
    generations: int | None = None,
    trials: int | None = None,
    lag: int | None = None,
    time: str | float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    start_from: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    argv: Sequence[str] | None = None,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """Start a search, store it in a folder, and confirm its winner on fresh seeds.

    Args:
        space: A space file, a bundled name, or a dict with a space file's contents.
        experiment: The objective, in place of the space's: a function, or "file.py:function" or "module:function".
        out: The run's folder. By default a new one under runs/.
        resume: Whether to continue the run in `out`, if there is one.
        seed: The same seed gives the same run.
        population: Trials per generation.
        generations: The budget in generations.
        trials: The budget in evaluations, for the search and the choice of the winner together.
        lag: How many trials may still be running when more are bred. Twice the workers keeps them all busy.
        time: How long to search, such as "90s" or "1h30m". With no other budget, the search goes on until then.
        workers: How many processes to use. By default one per core, or as many as fit in memory.
        scheduler: A Dask scheduler's address, to use its workers instead.
        start_from: An earlier run, whose trials count if they measured the same thing, or a table of genomes.
        set: Parameters to fix, by name.
        argv: Command-line arguments for the objective's file or command.
        observer: Hears notes and progress. By default they go to the logger "evohtm".

    Returns:
        The recommended genome's record, with the run's folder in `attrs["run"]`.

    >>> space = {"genes": {"x": {"low": -5, "high": 5}}, "objectives": {"loss": {"goal": "min"}}}
    >>> best = run(space, experiment=lambda params: (params["x"] - 2) ** 2, trials=40)
    >>> round(best["x"].item(), 1)
    2.0
    """
    observer = observer or Observer()
    resources, here = Resources(workers, scheduler, _deadline(time)), Path.cwd()
    budget = _budget(generations, trials)
    if resume and out is None:
        raise InputError("--resume needs --out, to say which run to start or continue")
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}")
    if out is not None and store.exists(Path(out)) and not resume:
        raise InputError(f"{out}: there is a run here already; add --resume to continue it, or choose another --out")
    problem = Problem.load(space, argv, experiment)
    problem.fix({"--set": set or {}})
    problem.space = problem.space.changed(population=population, generations=generations, trials=trials, lag=lag)
    if not problem.space.genes:
        raise InputError(f"{problem.name}: there are no [genes] to search; add one, or use `evohtm evaluate`")
    problem.check(problem.space.probes())

    if out is not None and store.exists(Path(out)):
        with Store.open(Path(out), observer.note) as writer:
            stored = store.read(writer.folder)
            require_same_run(stored.record, problem, seed, writer.folder)
            _go_on(problem, stored, writer, budget, resources, observer)
        return _result(Path(out), here)

    starters = read_starters(start_from, problem.space, observer) if start_from is not None else []
    inherited = inherit_trials(Path(start_from), problem, observer) if start_from and Path(start_from).is_dir() else []
    command = ["space.toml" if isinstance(space, Mapping) else str(space)]
    command += [f"--set={name}={_as_typed(value)}" for name, value in (set or {}).items()]
    command += [f"--start-from={start_from}"] if start_from is not None else []
    for note in problem.experiment.notes:
        observer.note(note)
    with open_runner(problem, resources, observer, problem.space.search.population) as runner:
        folder = Path(out) if out is not None else _new_folder(Path(command[0]).stem)
        record = RunRecord(
            space=problem.space,
            seed=seed,
            starters=starters,
            command=command,
            folders=[os.path.relpath(problem.folder, folder.resolve()), str(problem.folder)],
            fingerprint=(store.read(Path(start_from or "")).record.fingerprint if inherited else {})
            | problem.experiment.fingerprint,
            versions={"python": platform.python_version()}
            | {name: importlib.metadata.version(name) for name in _LIBRARIES},
            descriptions=problem.descriptions,
            default_name=problem.experiment.default_name,
            nesting=runner.loaded.answer,
            working_folder=str(here),
        )
        with Store.open(folder, observer.note, new=(stored := StoredRun(record, None, [], inherited))) as writer:
            _finish(Study(stored, writer, runner, observer), budget, resources)
    return _result(folder, here)


def resume(
    run: PathLike,
    *,
    experiment: ObjectiveFunction | None = None,
    generations: int | str | None = None,
    trials: int | str | None = None,
    time: str | float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """Continue a run, to the same results as if it had never stopped.

    Args:
        run: The run's folder.
        experiment: The objective again, if the run was started with a Python function.
        generations: A new total or, as in "+10", what to add to the budget.
        trials: The same, in evaluations.
        time: How long to search, such as "90s" or "1h30m". With no other budget, the search goes on until then.
        workers: How many processes to use. By default one per core, or as many as fit in memory.
        scheduler: A Dask scheduler's address, to use its workers instead.
        observer: Hears notes and progress. By default they go to the logger "evohtm".

    Returns:
        The recommended genome's record.

    >>> _ = run("forgetting", out="run", generations=1)
    >>> resume("run", generations="+1")["confirmed"].item()
    True
    """
    observer, resources, here = observer or Observer(), Resources(workers, scheduler, _deadline(time)), Path.cwd()
    with Store.open(store.require(Path(run)), observer.note) as writer:
        stored = store.read(writer.folder)
        _go_on(
            find_problem(stored.record, writer.folder, experiment),
            stored,
            writer,
            _budget(generations, trials),
            resources,
            observer,
        )
    return _result(Path(run), here)


def _budget(generations: int | str | None, trials: int | str | None) -> dict[str, str]:
    """Return the budget that was given, if any, by its unit."""
    given = {unit: str(size) for unit, size in (("generations", generations), ("trials", trials)) if size is not None}
    if len(given) > 1:
        raise InputError("give --generations or --trials, not both")
    for unit, size in given.items():
        if not re.fullmatch(r"\+?0*[1-9]\d{0,13}", size):
            raise InputError(f"--{unit} should be a total such as 60, or an addition such as +20, not {size}")
    return given


def _go_on(
    problem: Problem, run: StoredRun, writer: Store, budget: dict[str, str], resources: Resources, observer: Observer
) -> None:
    """Continue a stored run, unless there is nothing left to do."""
    space = max(run.record.space, problem.space, key=lambda space: space.budget.search)
    generations = math.ceil(max(run.done, space.budget.search) / space.search.population)
    space = space.changed(generations=generations) if run.done > space.budget.search else space  # Time took it further.
    for unit, size in budget.items():
        before = generations if unit == "generations" else space.search.trials or space.budget.search
        space = space.changed(None, **{unit: int(size) + before * size.startswith("+")})
        if (space.search.trials or space.budget.search) < run.done:
            done = run.done if unit == "trials" else math.ceil(run.done / space.search.population)
            raise InputError(f"{writer.folder}: it has {done} {unit} already; --{unit} is the total, or +N")
    writer.set_record(record := run.record.model_copy(update={"space": space}))
    run = store.read(writer.folder) if reopen_failures(run, writer) else run._replace(record=record)
    if not run.verdict or run.done < space.budget.search or (resources.deadline and not budget):
        with open_runner(problem, resources, observer, space.search.population) as runner:
            _finish(Study(run, writer, runner, observer), budget, resources, run.done)


def _finish(study: Study, budget: dict[str, str], resources: Resources, done: int = 0) -> None:
    """Search and confirm. With a time and no budget given, the search goes on until then."""
    study.search(
        None if resources.deadline and not budget else max(done, study.space.budget.search), resources.deadline
    )
    study.confirm()


def _result(folder: Path, working_folder: Path) -> pd.DataFrame:
    table = (stored := Run(working_folder / folder)).record_of(stored.best)
    table.attrs["run"] = str(folder)
    return table


def _deadline(duration: str | float | None) -> float | None:
    """Return when a duration that starts now ends, on the monotonic clock. A bare number counts seconds."""
    if duration is None:
        return None
    with contextlib.suppress(ValueError):
        text = re.sub(r"d(?![a-z])", "D", str(duration).strip().lower())
        if (seconds := pd.Timedelta(text if text[-1:].isalpha() or ":" in text else f"{text}s").total_seconds()) > 0:
            return clock.monotonic() + seconds
    raise InputError(f"--time takes a duration such as 90s, 30m, 8h or 1h30m, not {duration!r}")


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else toml_value(value.item() if hasattr(value, "item") else value)


def _new_folder(stem: str) -> Path:
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (RUNS / f"{stem}-{number}").mkdir(parents=True)
            break
    return RUNS / f"{stem}-{number}"
