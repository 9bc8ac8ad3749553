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
from evohtm.data.frames import save_frame
from evohtm.errors import InputError, RunError
from evohtm.inputs import PathLike
from evohtm.observer import Observer
from evohtm.outputs import write_text
from evohtm.reporting.formats import as_csv
from evohtm.reporting.run import Run
from evohtm.reporting.summary import without_result
from evohtm.space import SpaceLike
from evohtm.storage import store
from evohtm.tasks.problem import Problem
from evohtm.tasks.table import TableExperiment


def apply(
    source: SpaceLike,
    data: PathLike | pd.DataFrame,
    *,
    params: PathLike | Mapping[str, Any] | None = None,
    output: PathLike | None = None,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """Train a genome on all labelled rows of its table, and predict the label of each row of another.

    Args:
        source: A run on a table, for its winner, or a space, for its default genome.
        data: The rows to predict, as a file or a data frame. They need the features, in any order, and no label.
        params: A genome to use instead, as an exported file or a dict.
        output: A CSV file to write the result to.
        observer: Hears notes.

    Returns:
        The rows of `data`, with the column `prediction`.

    >>> from sklearn.datasets import load_digits
    >>> apply("digits-incremental", load_digits(as_frame=True).data.head(3))["prediction"].tolist()[:2]
    ['0', '1']
    """
    observer = observer or Observer()
    if not isinstance(source, Mapping) and Path(source).is_dir():
        if not (run := Run(source)).best:
            raise InputError(f"{source}: {without_result(run)}")
        if not run.space.has_test_rows:
            raise InputError(f"{source}: {_NEEDS_A_TABLE}")
        problem, params = find_problem(run.record, run.folder), run.best.estimate.genome if params is None else params
    else:
        problem = Problem.load(source)
    if not isinstance(experiment := problem.experiment, TableExperiment):
        raise InputError(f"{problem.name}: {_NEEDS_A_TABLE}")
    dataset, (_, values) = experiment.data, fix_genome(problem, params, None)
    inputs = [problem.folder / dataset.settings.path, *([] if isinstance(data, pd.DataFrame) else [Path(data)])]
    if output is not None and (
        Path(output).suffix.lower() not in (".csv", "") or Path(output).resolve() in map(Path.resolve, inputs)
    ):
        raise InputError(f"{output}: the predictions need a CSV file of their own; choose another name")
    with tempfile.TemporaryDirectory() as scratch:
        layout = save_frame(data, Path(scratch, "data.csv")) if isinstance(data, pd.DataFrame) else {}
        rows, features = read_new_rows(Path(scratch, "data.csv") if layout else inputs[1], dataset.settings, layout)
    positions = dataset.scales.positions(features)
    for name, column, known in zip(features, features.notna().to_numpy().T, ~np.isnan(positions).T, strict=True):
        if name in dataset.settings.categorical and (new := (column & ~known).sum()):
            observer.note(f"In column {name!r}, {new:,} cells hold a category that training did not tell apart.")
    try:
        predicted = experiment.predict(values, 0, dataset.take(dataset.order), positions)
    except FloatingPointError as error:
        raise RunError(f"training failed: {error}") from None
    rows = data if isinstance(data, pd.DataFrame) else rows.reset_index(drop=True)
    if len(rows) != len(predicted) or "prediction" in rows:
        raise InputError("the table must have no column called prediction, and a data frame no empty row")
    result = rows.assign(
        prediction=predicted if experiment.regress else np.array(dataset.label_names, object)[predicted]
    )
    if output is not None:
        write_text(store.outside_the_store(Path(output)), as_csv(result, typed=False))
    return result


_NEEDS_A_TABLE = "apply needs a built-in model on a table, as `evohtm init --data` sets one up"
