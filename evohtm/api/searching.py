"""`run` and `resume`."""

import contextlib
import importlib.metadata
import itertools
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evohtm.api.evaluator import Hardware
from evohtm.api.matching import find_problem, require_same_run
from evohtm.api.starters import read_starters
from evohtm.errors import InputError
from evohtm.inputs import Params, PathLike
from evohtm.observer import Observer
from evohtm.storage import store
from evohtm.storage.records import RunRecord
from evohtm.storage.store import RUNS, Store
from evohtm.study import Sitting
from evohtm.tasks.problem import Problem, SpaceLike
from evohtm.toml_text import toml_value

if TYPE_CHECKING:
    import pandas as pd

_LIBRARIES = ("evohtm", "deap", "numba", "numpy", "scikit-learn", "scipy")


def run(
    space: SpaceLike = "quick",
    *,
    out: PathLike | None = None,
    resume: bool = False,
    seed: int = 0,
    population: int | None = None,
    generations: int | None = None,
    time: str | float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    start_from: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    argv: Sequence[str] | None = None,
    observer: Observer | None = None,
) -> "pd.DataFrame":
    """Start a search. Returns the recommended genome's record, with the run's folder in `attrs["run"]`."""
    observer = observer or Observer()
    sitting = Sitting(generations, time, Hardware(workers, scheduler), observer)
    if resume and out is None:
        raise InputError("--resume needs --out, to say which run to start or continue")
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}")
    if out is not None and store.exists(Path(out)) and not resume:
        raise InputError(f"{out}: there is a run here already; add --resume to continue it, or choose another --out")
    problem = Problem.load(space, argv)
    problem.fix({"--set": set or {}})
    problem.space = problem.space.changed(population=population, generations=generations)
    if not problem.space.genes:
        raise InputError(f"{problem.name}: there are no [genes] to search; add one, or use `evohtm evaluate`")
    problem.check(problem.space.probes())

    if out is not None and store.exists(Path(out)):
        with Store.open(Path(out), observer.note) as writer:
            contents = store.read(writer.folder)
            require_same_run(contents.record, problem, seed, writer.folder)
            sitting.go_on(problem, writer, contents)
        return _result(writer.folder, sitting.working_folder)

    starters = read_starters(start_from, problem.space, observer) if start_from is not None else []
    command = ["space.toml" if isinstance(space, Mapping) else str(space)]
    command += [f"--set={name}={_as_typed(value)}" for name, value in (set or {}).items()]
    command += [f"--start-from={start_from}"] if start_from is not None else []
    for note in problem.experiment.notes:
        observer.note(note)
    with sitting.hardware.evaluator(problem, observer, problem.space.search.population) as evaluator:
        folder = Path(out) if out is not None else _new_folder(Path(command[0]).stem)
        record = _describe(problem, seed, starters, command, folder, evaluator.shape)
        with Store.open(folder, observer.note, new=record) as writer:
            sitting.work(evaluator, writer, record)
    return _result(folder, sitting.working_folder)


def resume(
    run: PathLike,
    *,
    generations: int | str | None = None,
    time: str | float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    observer: Observer | None = None,
) -> "pd.DataFrame":
    """Continue a run. `generations` is its new total or, as in "+10", what to add to its budget."""
    sitting = Sitting(generations, time, Hardware(workers, scheduler), observer or Observer())
    with Store.open(store.require(Path(run)), sitting.observer.note) as writer:
        contents = store.read(writer.folder)
        sitting.go_on(find_problem(contents.record, writer.folder), writer, contents)
    return _result(writer.folder, sitting.working_folder)


def _result(folder: Path, working_folder: Path) -> "pd.DataFrame":
    from evohtm.reporting.run import Run  # pandas is slow to import, and the first trials need not wait for it.

    table = Run(working_folder / folder).recommended()
    table.attrs["run"] = str(folder)
    return table


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else toml_value(value.item() if hasattr(value, "item") else value)


def _new_folder(stem: str) -> Path:
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (RUNS / f"{stem}-{number}").mkdir(parents=True)
            break
    return RUNS / f"{stem}-{number}"


def _describe(
    problem: Problem, seed: int, starters: list[Params], command: list[str], folder: Path, shape: Any
) -> RunRecord:
    return RunRecord(
        space=problem.space,
        seed=seed,
        starters=starters,
        command=command,
        folders=[os.path.relpath(problem.folder, folder.resolve()), str(problem.folder)],
        fingerprint=dict(problem.experiment.fingerprint),
        versions={"python": platform.python_version()}
        | {name: importlib.metadata.version(name) for name in _LIBRARIES},
        descriptions=problem.descriptions,
        default_name=problem.experiment.default_name,
        shape=shape,
        working_folder=str(Path.cwd()),
    )
