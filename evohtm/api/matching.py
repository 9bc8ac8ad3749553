"""Making sure that a run goes on with the experiment and the settings that it began with."""

import os
from pathlib import Path

from evohtm.errors import InputError
from evohtm.inputs import Params, flatten
from evohtm.space import Space
from evohtm.storage.records import RunRecord
from evohtm.tasks.problem import Problem


def find_problem(record: RunRecord, folder: Path) -> Problem:
    """The run's files may have moved with it, stayed behind, or been put beside it. Their contents must match."""
    changed, missing = [], []
    for place in [*(folder.resolve() / place for place in record.folders), folder, Path()]:
        try:
            problem = Problem(record.space, str(folder), Path(os.path.normpath(place)))
        except InputError as error:
            missing.append(error)
            continue
        if all(problem.experiment.digest(part) == digest for part, digest in record.fingerprint.items()):
            return problem
        changed.append(problem)
    if changed:
        _require_same_experiment(record, changed[0], folder)
    raise InputError(f"{missing[1]}. To go on, put the run's files back, or into the run folder or the working folder")


def _require_same_experiment(record: RunRecord, problem: Problem, folder: Path) -> None:
    for part, digest in record.fingerprint.items():
        if problem.experiment.digest(part) != digest:
            restore = f"install evohtm {record.versions['evohtm']}" if part == "experiment" else "restore it"
            raise InputError(changed_message(folder, part, restore))


def changed_message(folder: Path, part: str, restore: str = "restore it") -> str:
    return (
        f"{folder}: the {part} has changed since the run began, and old and new results must not mix. "
        f"Either {restore}, or start a new run from this one's best: evohtm run SPACE --start-from {folder}"
    )


def require_same_run(record: RunRecord, problem: Problem, seed: int, folder: Path) -> None:
    def settings(space: Space, seed: int) -> Params:
        return flatten(space.changed(generations=1).model_dump() | {"seed": seed})

    stored, given = settings(record.space, record.seed), settings(problem.space, seed)
    for name in stored | given:
        if stored.get(name) != given.get(name):
            raise InputError(
                f"{folder}: this run has {name} = {stored.get(name)!r}, not {given.get(name)!r}. "
                f"Continue it as it is with `evohtm resume {folder}`, or choose another --out"
            )
    _require_same_experiment(record, problem, folder)
