"""From a space's `experiment` and [data] to an experiment. Each is imported only when it is needed."""

from collections.abc import Collection, Sequence
from pathlib import Path

from evohtm.errors import InputError
from evohtm.inputs import Params, unknown
from evohtm.tasks.base import Experiment

BUILT_IN = ("stability", "forgetting")


def build_experiment(
    name: str, data: Params | None, objectives: Collection[str], folder: Path, argv: Sequence[str] = ()
) -> Experiment:
    """Paths are relative to `folder`."""
    if name not in BUILT_IN:
        return _script(name, data, objectives, folder, argv)
    if argv:
        raise InputError(f"argv is for your own objective; {name} takes no arguments")
    if data is None:
        return _paper_task(name)
    from evohtm.data.parsing import load_dataset
    from evohtm.tasks.forgetting_table import LabelledRows
    from evohtm.tasks.stability_table import LabelledObjects

    dataset = load_dataset(data, folder)
    return LabelledObjects(dataset) if name == "stability" else LabelledRows(dataset, regress="mse" in objectives)


def _paper_task(name: str) -> Experiment:
    if name == "stability":
        from evohtm.tasks.stability import RandomObjects

        return RandomObjects()
    from evohtm.tasks.forgetting import Sine

    return Sine()


def _script(
    name: str, data: Params | None, objectives: Collection[str], folder: Path, argv: Sequence[str]
) -> Experiment:
    from evohtm.tasks.script import Script

    file, _, function = name.rpartition(":")
    if not file or not function.isidentifier():
        raise InputError(f'{unknown("experiment", name, BUILT_IN)} (your own is written "my_model.py:evaluate")')
    if data is not None and (data.keys() != {"path"} or not isinstance(data["path"], str)):
        raise InputError("with your own objective, [data] takes a path and nothing else")
    return Script(
        folder / file, function, (folder / data["path"]).resolve() if data else None, next(iter(objectives)), argv
    )
