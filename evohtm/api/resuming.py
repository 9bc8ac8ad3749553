"""Finding a stored run's experiment again, and making sure that it has not changed."""

import itertools
import os
from pathlib import Path

from evohtm.data.settings import without_layout
from evohtm.errors import InputError
from evohtm.inputs import Params, flatten
from evohtm.space import Space
from evohtm.storage.records import RunRecord, changed_message
from evohtm.tasks.problem import ObjectiveFunction, Problem


def find_problem(record: RunRecord, folder: Path, function: ObjectiveFunction | None = None) -> Problem:
    """Load a run's problem. Its files may have moved with it, stayed behind, or been put beside it."""
    if (function is None) == record.space.needs_function:
        advice = "pass it again from Python, as experiment=function" if function is None else "leave out `experiment`"
        raise InputError(
            f"{folder}: this run's objective is {'' if function is None else 'not '}a Python function; {advice}"
        )
    changed, missing = [], []
    spaces = [record.space]
    if record.space.has_test_rows:  # The table may have been saved in another way.
        spaces.append(record.space.model_copy(update={"data": without_layout(record.space.data or {})}))
    for place, space in itertools.product(
        [*(folder.resolve() / place for place in record.folders), folder, Path()], spaces
    ):
        try:
            problem = Problem(space, str(folder), Path(os.path.normpath(place)), function)
        except InputError as error:
            missing.append(error)
            continue
        try:
            return _as_recorded(problem, record, folder)
        except InputError as error:
            changed.append(error)
    remedy = "To go on, put the run's files back, or into the run folder or the working folder"
    raise changed[0] if changed else InputError(f"{missing[len(spaces)]}. {remedy}")


def require_same_run(record: RunRecord, problem: Problem, seed: int, folder: Path) -> None:
    """Raise InputError unless this problem and seed are the run's."""

    def settings(space: Space, seed: int) -> Params:
        return flatten(
            space.changed(generations=1).model_dump() | {"seed": seed, "data": without_layout(space.data or {})}
        )

    stored, given = settings(record.space, record.seed), settings(problem.space, seed)
    for name in stored | given:
        if stored.get(name) != given.get(name):
            raise InputError(
                f"{folder}: this run has {name} = {stored.get(name)!r}, not {given.get(name)!r}. "
                f"Continue it as it is with `evohtm resume {folder}`, or choose another --out"
            )
    _as_recorded(problem, record, folder)


def _as_recorded(problem: Problem, record: RunRecord, folder: Path) -> Problem:
    for part, digest in record.fingerprint.items():
        if problem.experiment.digest(part) != digest:
            remedy = f"install evohtm {record.versions['evohtm']}" if part == "experiment" else "restore it"
            raise InputError(changed_message(folder, part, remedy))
    if not record.working_folder or Path(record.working_folder).is_dir():
        problem.experiment.working_folder = Path(record.working_folder) if record.working_folder else None
    return problem
