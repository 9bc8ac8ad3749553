"""`init`: a space file to start from."""

import ast
import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from evohtm.api.series_space import for_series
from evohtm.api.table_space import for_table
from evohtm.api.templating import relative, render
from evohtm.data.frames import save_frame
from evohtm.data.settings import BUNDLED_TABLES
from evohtm.errors import InputError
from evohtm.execution.runner import Resources, open_runner
from evohtm.inputs import Params, PathLike, flatten, plain, read_bytes, read_text
from evohtm.observer import Observer
from evohtm.outputs import write_text
from evohtm.space import BUILT_IN, RESERVED, SERIES, find_space, read_space
from evohtm.tasks.problem import Problem
from evohtm.toml_text import toml_lines

_FRACTION = re.compile(
    r"sparsity|densit|frac|prob|perm|percent|momentum|dropout|decay|(?<![a-z])(pct|rate|share|duty|alpha|inc|dec)"
    r"(rement)?(?![a-z])"
)
"""The names of parameters that cannot pass 1. A value below 1 alone does not show that."""


def init(
    file: PathLike,
    *,
    source: PathLike | None = None,
    data: PathLike | pd.DataFrame | None = None,
    label: str | None = None,
    group: str | None = None,
    sequence: str | None = None,
    order: str | None = None,
    split: str | None = None,
    windows: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    argv: Sequence[str] | None = None,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """Write a space file to edit.

    Args:
        file: The file to write, which must not exist.
        source: A space to copy, or a Python file to tune. By default "quick". For a time series, "anomaly" or
            "forecast". For a stream of views with one label per object, "views".
        data: A table to learn from: a file, or a data frame, which is saved as CSV beside the space. Time series
            may be a folder.
        label: Its column that names the object or holds the target.
        group: Its column that names the subject, which no split divides.
        sequence: Its column that names the recording, which is played in one piece. By default the group.
        order: Its column that gives the time.
        split: Its column of train, test and, if wanted, select.
        windows: The known anomalies of time series: NAB's JSON, a table of file, start and end, or a column of 0 and 1.
        set: Further settings of the table, such as "data.decimal". For time series also parameters, such as "horizon".
        argv: Command-line arguments for the Python file.
        observer: Hears notes and progress. By default they go to the logger "evohtm".

    Returns:
        For a table, each column's role.

    >>> init("digits.toml", data="sklearn:digits", label="digit")["role"].iloc[-1]
    'label'
    """
    file, observer, roles = Path(file), observer or Observer(), dict[str, str]()
    if file.exists():
        raise InputError(f"{file}: the file exists already; choose another name")
    given = {"label": label, "group": group, "sequence": sequence, "order": order, "split": split, "windows": windows}
    settings = {name: plain(column) for name, column in given.items() if column is not None}
    settings |= {name.removeprefix("data."): plain(value) for name, value in (set or {}).items()}
    if data is None and settings:
        raise InputError("--label, --group, --order, --set and the like describe a table; give it with --data")
    is_script = source is not None and Path(source).suffix == ".py"
    if argv and not is_script:
        raise InputError("arguments after -- are for the script that --from names")
    if data is not None:
        model = read_space(source)[0] if source and not is_script else None
        is_series = model and model.experiment in SERIES
        if is_script or (label is None and not is_series and not str(data).lower().endswith(".npz")):
            raise InputError("--data needs --label, the column to learn; with it, --from can only name a space")
        if model and model.experiment not in BUILT_IN:
            raise InputError(f"{source}: with --data, --from needs a space of a built-in experiment")
        if windows is not None and not is_series:
            raise InputError("--windows is for time series; add --from anomaly")
        with contextlib.ExitStack() as on_failure:
            if isinstance(frame := data, pd.DataFrame):
                if (data := file.with_suffix(".csv")).exists():
                    raise InputError(f"{data}: the data frame would go there, but the file exists; choose another name")
                on_failure.callback(data.unlink, missing_ok=True)
                settings = save_frame(frame, data) | settings
            if model and is_series:
                text, roles, notes = for_series(file, model, {"path": str(data)} | settings)
            else:
                text, roles, notes = for_table(file, model, {"path": str(data)} | settings)
            on_failure.pop_all()
        for note in notes:
            observer.note(note)
    else:
        text = (
            _for_script(file, Path(source or ""), argv or [], observer)
            if is_script
            else _copy(file, find_space(source or "quick"))
        )
    write_text(file, text)
    return pd.DataFrame(list(roles.items()), columns=["column", "role"])


def _copy(file: Path, original: Path) -> str:
    """Return a space's text with its comments, and with paths that lead to the same files from the new place."""
    space, document = read_space(original)[0], tomlkit.parse(read_text(original))
    if space.experiment and (original.parent / space.experiment.rpartition(":")[0]).is_file():
        document["experiment"] = relative(original.parent / space.experiment, file)
    if space.command and original.resolve().parent != file.resolve().parent:
        raise InputError(f"{original}: its command runs in its folder, so the copy must go there too")
    if (path := (space.data or {}).get("path")) and path not in BUNDLED_TABLES:
        document["data"]["path"] = relative(original.parent / path, file)
    if (windows := (space.data or {}).get("windows")) and (original.parent / windows).is_file():
        document["data"]["windows"] = relative(original.parent / windows, file)
    return document.as_string()


def _for_script(file: Path, script: Path, argv: Sequence[str], observer: Observer) -> str:
    """Return a space for a script. A module for htm.core's optimiser is loaded to learn its parameters."""
    source = read_bytes(script)
    try:
        names = {node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{script}: not valid Python: {error}") from None
    function = "main" if b"default_parameters" in source else "evaluate"
    if function == "evaluate" and function not in names:
        raise InputError(
            f"{script}: it needs evaluate(params, seed), or default_parameters and main(parameters, argv, verbose)"
        )
    problem = Problem.load({"experiment": f"{script}:{function}", "objectives": {"fitness": {"goal": "max"}}}, argv)
    with open_runner(problem, Resources(1), observer, 1) as runner:
        defaults = flatten(runner.loaded.answer or {})
    taken = (*RESERVED, "fitness")  # Such as a seed, which is nothing to search anyway.
    genes = {name: gene for name, value in defaults.items() if name not in taken and (gene := _around(name, value))}
    if runner.loaded.answer is not None and not genes:
        raise InputError(f"{script}: default_parameters holds no number to search")
    fixed = {name: value for name, value in defaults.items() if name not in genes}
    experiment = f"{relative(script, file)}:{function}"
    return render(
        "script.toml", file, experiment=experiment, argv=argv, genes=toml_lines(genes), fixed=toml_lines(fixed)
    )


def _around(name: str, default: Any) -> Params | None:
    """Return a range around a default, of the same type and sign. What is named like a fraction stays within 1."""
    if isinstance(default, bool) or not isinstance(default, int | float) or not math.isfinite(default):
        return None
    size = abs(default)
    if isinstance(default, int):
        gene: Params = {"low": math.ceil(size / 2), "high": max(1, 2 * size), "integer": True}
    else:
        gene = {"low": size / 4, "high": 4 * size or 1.0}
        if size <= 1 and _FRACTION.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.rpartition(".")[2]).lower()):
            gene["high"] = min(gene["high"], 1.0)
    if default < 0:
        gene |= {"low": -gene["high"], "high": -gene["low"]}
    return gene | ({"log": True} if default > 0 else {}) | {"default": default}
