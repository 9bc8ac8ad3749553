"""`run` and `resume`."""

import contextlib
import importlib.metadata
import itertools
import os
import platform
import re
import time as clock
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evohtm.api.evaluator import Evaluator, Hardware, evaluator
from evohtm.api.matching import find_problem, require_same_run
from evohtm.api.observer import Observer
from evohtm.api.problem import Problem, SpaceLike
from evohtm.api.session import Session
from evohtm.api.starters import read_starters
from evohtm.errors import InputError
from evohtm.inputs import Params, PathLike
from evohtm.results import store
from evohtm.results.records import RunRecord
from evohtm.results.store import RUNS, Store
from evohtm.search.history import whole_generations

if TYPE_CHECKING:
    import pandas as pd

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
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
    observer: Observer | None = None,
) -> "pd.DataFrame":
    """Start a search. Returns the recommended genome's record, with the run's folder in `attrs["run"]`."""
    observer, deadline, hardware = observer or Observer(), _deadline(time), Hardware(workers, scheduler)
    if resume and out is None:
        raise InputError("--resume needs --out, to say which run to start or continue")
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}")
    if out is not None and store.exists(Path(out)) and not resume:
        raise InputError(f"{out}: there is a run here already; add --resume to continue it, or choose another --out")
    problem = Problem.load(space)
    problem.fix({"--set": set or {}})
    problem.space = problem.space.changed(population=population, generations=generations)
    if not problem.space.genes:
        raise InputError(f"{problem.name}: there are no [genes] to search; add one, or use `evohtm evaluate`")
    problem.check(problem.space.probes())
    open_ended = deadline is not None and generations is None

    if out is not None and store.exists(Path(out)):
        with Store.open(Path(out), observer.note) as writer:
            contents = store.read(writer.folder)
            require_same_run(contents.record, problem, seed, writer.folder)
            budget = generations or max(problem.space.search.generations, contents.record.space.search.generations)
            return _continue(problem, writer, contents, budget, open_ended, deadline, hardware, observer)

    starters = read_starters(start_from, problem.space, observer) if start_from is not None else []
    command = ["space.toml" if isinstance(space, Mapping) else str(space)]
    command += [f"--set={name}={_as_typed(value)}" for name, value in (set or {}).items()]
    command += [f"--start-from={start_from}"] if start_from is not None else []
    for note in problem.experiment.notes:
        observer.note(note)
    with evaluator(problem, hardware, observer, problem.space.search.population) as ready:
        folder = Path(out) if out is not None else _new_folder(Path(command[0]).stem)
        record = _describe(problem, seed, starters, command, folder, ready.shape)
        with Store.open(folder, observer.note, new=record) as writer:
            _work(Session(problem, writer, record, [], observer), ready, open_ended, deadline, hardware)
    return _result(folder)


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
    observer, deadline, folder = observer or Observer(), _deadline(time), store.require(Path(run))
    if generations is not None and not re.fullmatch(r"\+?0*[1-9]\d{0,17}", str(generations)):
        raise InputError(f"--generations takes a total such as 60, or an addition such as +20, not {generations!r}")
    with Store.open(folder, observer.note) as writer:
        contents = store.read(folder)
        budget = contents.record.space.search.generations
        if generations is not None:
            budget = int(generations) + (budget if str(generations).startswith("+") else 0)
        problem, open_ended = find_problem(contents.record, folder), deadline is not None and generations is None
        return _continue(
            problem, writer, contents, budget, open_ended, deadline, Hardware(workers, scheduler), observer
        )


def _continue(
    problem: Problem,
    writer: Store,
    contents: store.Contents,
    budget: int,
    open_ended: bool,
    deadline: float | None,
    hardware: Hardware,
    observer: Observer,
) -> "pd.DataFrame":
    record, verdict, trials = contents
    done = whole_generations(trials, record.space.search.population)
    if budget < done:
        raise InputError(
            f"{writer.folder}: it has {done} generations already; --generations is the total, or +N to add"
        )
    session = Session(problem, writer, record, trials, observer)
    if open_ended or done < budget or not (verdict and verdict.generations == done):
        with evaluator(problem, hardware, observer, record.space.search.population) as ready:
            session.set_budget(budget)
            _work(session, ready, open_ended, deadline, hardware)
    else:
        session.set_budget(budget)
    return _result(writer.folder)


def _work(session: Session, ready: Evaluator, open_ended: bool, deadline: float | None, hardware: Hardware) -> None:
    session.evolve(ready, None if open_ended else session.record.space.search.generations, deadline)
    # A deadline ends the workers, so confirmation then needs new ones.
    with (
        evaluator(session.problem, hardware, session.observer, 1)
        if deadline
        else contextlib.nullcontext(ready) as fresh
    ):
        session.confirm(fresh)


def _result(folder: Path) -> "pd.DataFrame":
    from evohtm.results.run import Run  # pandas is slow to import, and the first trials need not wait for it.

    return Run(folder).recommended()


def _deadline(duration: str | float | None) -> float | None:
    if duration is None:
        return None
    text, part = str(duration).replace(" ", "").lower(), r"(\d+(?:\.\d*)?)(d|h|m|s|$)(?:in)?"
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or seconds <= 0:
        raise InputError(f"--time takes a duration such as 90s, 30m, 8h or 1h30m, not {duration!r}")
    return clock.monotonic() + seconds


def _as_typed(value: Any) -> str:
    from evohtm.results.formats import toml_value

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
    )
