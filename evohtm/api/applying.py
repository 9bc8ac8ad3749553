"""`apply`: use a genome on new rows."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evohtm.api.evaluating import fix_genome
from evohtm.api.resuming import find_problem
from evohtm.data.columns import read_new_rows
from evohtm.data.corpus import read_new_series
from evohtm.data.frames import save_frame
from evohtm.data.sequences import Sequences
from evohtm.errors import InputError, RunError
from evohtm.inputs import Params, PathLike, plain
from evohtm.models.jit import announcing_compilation
from evohtm.observer import Observer
from evohtm.outputs import write_text
from evohtm.reporting.formats import as_csv
from evohtm.reporting.run import Run
from evohtm.reporting.summary import without_result
from evohtm.space import SERIES, SpaceLike, read_space
from evohtm.storage import store
from evohtm.tasks.problem import Problem
from evohtm.tasks.series import SeriesExperiment
from evohtm.tasks.table import TableExperiment

Applied = tuple[pd.DataFrame, dict[str, Any]]
"""The rows as they are written, and the columns to add."""
_NEEDS = "apply needs a built-in model on a table or a time series, as `evohtm init --data` sets one up"


def apply(
    source: SpaceLike,
    data: PathLike | pd.DataFrame | pd.Series,
    *,
    params: PathLike | Mapping[str, Any] | None = None,
    label: str | None = None,
    order: str | None = None,
    group: str | None = None,
    set: Mapping[str, Any] | None = None,
    output: PathLike | None = None,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """Add a genome's predictions or anomaly scores to the rows of a table.

    For a table, it trains on all labelled rows of the search's table, and predicts the label of each row of `data`.
    For a time series, a new model learns from `data` as it goes.

    Args:
        source: A run, for its winner, or a space, for its default genome. "anomaly" and "forecast" need no search.
        data: The rows, as a file or a data frame, or a folder of time series. A table needs no label.
        params: A genome to use instead, as an exported file or a dict.
        label: For a time series, the column of values, if that is not plain.
        order: Its column of times.
        group: Its column that tells several series apart.
        set: Parameters to fix, and settings of the file such as "data.decimal".
        output: A CSV file to write the result to.
        observer: Hears notes.

    Returns:
        The rows of `data`, with the column `prediction`, or with `anomaly_score` and `alarm`.

    >>> from sklearn.datasets import load_digits
    >>> apply("digits-incremental", load_digits(as_frame=True).data.head(3))["prediction"].tolist()[:2]
    ['0', '1']
    """
    observer, (problem, winner, training) = observer or Observer(), _load(source)
    roles = {key: name for key, name in (("label", label), ("order", order), ("group", group)) if name is not None}
    settings = {n.removeprefix("data."): plain(value) for n, value in (set or {}).items() if n.startswith("data.")}
    fixed = {name: value for name, value in (set or {}).items() if not name.startswith("data.")}
    values = fix_genome(problem, winner if params is None else params, fixed)[1]
    frame = pd.DataFrame(data) if isinstance(data, pd.DataFrame | pd.Series) else None
    if output is not None:
        inputs = [problem.folder / training.get("path", ""), *([Path(str(data))] if frame is None else [])]
        if Path(output).suffix.lower() not in (".csv", "") or Path(output).resolve() in map(Path.resolve, inputs):
            raise InputError(f"{output}: the predictions need a CSV file of their own; choose another name")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(str(data)) if frame is None else Path(scratch, "data.csv")
        settings = settings if frame is None else save_frame(frame, path) | settings
        if isinstance(experiment := problem.experiment, SeriesExperiment):
            rows, added = _on_series(experiment, values, training, settings | roles | {"path": str(path)}, observer)
        elif not isinstance(experiment, TableExperiment) or roles:
            raise InputError(
                f"{problem.name}: {'--label, --order and --group are for time series' if roles else _NEEDS}"
            )
        else:
            problem.check([values])
            rows, added = _on_table(experiment, values, path, settings, observer)
    if taken := [name for name in added if name in rows]:
        raise InputError(f"the table has a column called {taken[0]} already; rename it")
    if frame is not None and len(frame) != len(rows):
        raise InputError("the data frame has an empty row, or notes at its end; remove those")
    result = (rows.reset_index(drop=True) if frame is None else frame).assign(**added)
    if output is not None:
        write_text(store.outside_the_store(Path(output)), as_csv(result, typed=False))
    return result


def _load(source: SpaceLike) -> tuple[Problem, Params | None, Params]:
    """Return the problem, a run's winner, and the space's [data]. A time series' own rows are not read."""
    name = "the space" if isinstance(source, Mapping) else str(source)
    if isinstance(source, Mapping) and source.get("experiment") not in SERIES:
        return (problem := Problem.load(source)), None, problem.space.data or {}
    if isinstance(source, Mapping) or not Path(source).is_dir() or (name in SERIES and not store.exists(Path(name))):
        space, path = read_space(source)
        folder, winner = path.parent if path else Path(), None
    else:
        if not (run := Run(source)).best:
            raise InputError(f"{source}: {without_result(run)}")
        if not run.space.has_test_rows:
            raise InputError(f"{source}: {_NEEDS}")
        space, folder, winner = run.space, run.folder / run.record.folders[0], run.best.estimate.genome
        if space.experiment not in SERIES:
            return find_problem(run.record, run.folder), winner, space.data or {}
    own = space.model_copy(update={"data": None}) if space.experiment in SERIES else space
    return Problem(own, name, folder), winner, space.data or {}


def _on_table(experiment: TableExperiment, values: Params, path: Path, settings: Params, observer: Observer) -> Applied:
    dataset = experiment.data
    rows, features, own = read_new_rows(path, dataset.settings, settings)
    play = Sequences.of_new_rows(rows, own) if experiment.needs_order(values) else None
    order, sequences = (play.order(), play.of_rows) if play else (np.arange(len(rows)), None)
    positions = dataset.scales.positions(features)
    for name, column, known in zip(features, features.notna().to_numpy().T, ~np.isnan(positions).T, strict=True):
        if name in dataset.settings.categorical and (new := (column & ~known).sum()):
            observer.note(f"In column {name!r}, {new:,} cells hold a category that training did not tell apart.")
    try:
        predicted = experiment.predict(
            values,
            0,
            dataset.rows.take(dataset.order),
            positions[order],
            None if sequences is None else sequences[order],
        )[np.argsort(order)]
    except FloatingPointError as error:
        raise RunError(f"training failed: {error}") from None
    return rows, {"prediction": predicted if experiment.regress else np.array(dataset.label_names, object)[predicted]}


def _on_series(
    experiment: SeriesExperiment, values: Params, training: Params, given: Params, observer: Observer
) -> Applied:
    warm_up = getattr(experiment.model.settings.parse(values, strict=True), "warm_up_rows", 0)
    files, tables, columns = read_new_series(training, given, experiment.forecasting), [], []
    for name, file, series in files:
        short = [f"The first {warm_up} rows of a series raise no alarm, and it has no more; see warm_up_rows."]
        for note in file.notes + short * any(len(one.places) <= warm_up for one in series):
            observer.note(f"{name}: {note}" if len(files) > 1 else note)
        with announcing_compilation(observer.note):
            outputs = [pd.DataFrame(experiment.outputs(values, 0, one.rows), one.places) for one in series]
        columns.append(pd.concat(outputs).sort_index())
        tables.append(file.table)
    if Path(given["path"]).is_dir():
        key = "file" if all("file" not in table for table in tables) else "source file"
        tables = [pd.concat(tables, keys=[name for name, *_ in files], names=[key]).reset_index(key)]
    return tables[0], {str(name): column.to_numpy() for name, column in pd.concat(columns).items()}
