"""Each kind of data through each interface, small and large. The data are new for each seed."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import evohtm
from benchmarks.interfaces import seconds
from evohtm.tasks.problem import Problem
from tests.helpers import cli


def classes(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    labels = rng.integers(10, size=rows)
    table = pd.DataFrame(rng.normal(size=(10, 20))[labels] + rng.normal(size=(rows, 20))).add_prefix("f")
    return table.round(4).assign(y=labels)


def quantity(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    return (table := classes(rows, rng)).assign(y=table["f0"] * table["f1"])


def sequences(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    table = classes(rows, rng).sort_values("y", ignore_index=True)
    return table.assign(recording=np.arange(rows) * 50 // rows, time=np.arange(rows))


def images(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    labels, smooth = np.arange(rows) // 20 % 10, rng.normal(size=(10, 16, 16)).cumsum(1).cumsum(2)
    pixels = (smooth[labels] + rng.normal(size=(rows, 16, 16))).reshape(rows, -1)
    return pd.DataFrame(pixels).add_prefix("p").round(1).assign(y=labels)


def series(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    values = np.sin(np.arange(rows) / 288 * 2 * np.pi) + rng.normal(0, 0.1, rows)
    return pd.DataFrame({"time": pd.date_range("2020", periods=rows, freq="5min"), "y": values.round(4)})


class Kind(NamedTuple):
    make: Callable[[int, np.random.Generator], pd.DataFrame]
    large: int
    model: str
    options: tuple[tuple[str, object], ...] = ()
    """For `init`."""


KINDS = {
    "classes": Kind(classes, 50_000, "StabilityClassifier"),
    "a quantity": Kind(quantity, 50_000, "SDRRBFRegressor"),
    "sequences": Kind(sequences, 50_000, "StabilityClassifier", (("sequence", "recording"), ("order", "time"))),
    "images": Kind(images, 10_000, "StabilityClassifier"),
    "views": Kind(images, 10_000, "StabilityPooler", (("source", "views"),)),
    "anomalies": Kind(series, 500_000, "AnomalyDetector", (("source", "anomaly"),)),
    "forecasts": Kind(series, 500_000, "Forecaster", (("source", "forecast"),)),
}
SMALL = 1000


def times(kind: Kind, rows: int, seed: int) -> list[str]:
    """Return the cells of one line of the table."""
    table, options = kind.make(rows, np.random.default_rng(seed)), dict(kind.options)
    table.to_csv("data.csv", index=False)
    space, commands = "anomaly", [None, None]
    if kind.model != "AnomalyDetector":  # Its searches need known anomalies.
        Path(space := "space.toml").unlink(missing_ok=True)
        flags = [f"--{name.replace('source', 'from')}={value}" for name, value in options.items()]
        commands[0] = seconds(lambda: cli("init", space, "--data=data.csv", "--label=y", *flags))
        commands[1] = seconds(lambda: cli("evaluate", space, "--rows=selection"))
    commands.append(seconds(lambda: cli("apply", space, "data.csv", "-o", "out.csv")))
    commands.append(seconds(lambda: evohtm.apply(space, table)))
    problem = Problem.load(space)
    model = getattr(evohtm, kind.model).from_table(problem.space.fixed | problem.space.default_genome)
    if kind.make is series:
        learning, bulk = None, seconds(lambda: model.run(table))
        one = functools.partial(model.step, 0.5, table["time"].iloc[-1])
    else:
        X = table.filter(regex=r"^[fp]\d").to_numpy()
        groups = {"groups": table["recording"]} if "recording" in table else {}
        learning = seconds(lambda: model.fit(X, None if "source" in options else table["y"], **groups))
        answer = getattr(model, "predict", None) or model.transform
        bulk, one = seconds(lambda: answer(X)), functools.partial(answer, X[:1])
    cells = ["" if spent is None else f"{spent:.2f}" for spent in (*commands, learning)]
    return [*cells, f"{bulk / rows * 1e6:.1f}", f"{seconds(one, 99) * 1e6:.0f}"]


def features(seed: int) -> list[tuple]:
    head = ("data", "rows", "`init`, s", "`evaluate`, s", "`apply`, s", "`apply()`, s", "`fit`, s", "µs a row")
    lines = [(*head, "one row, µs")]
    for name, kind in KINDS.items():
        times(kind, SMALL, seed + 1)  # It compiles and loads the kernels.
        lines += [(name, f"{rows:,}", *times(kind, rows, seed)) for rows in (SMALL, kind.large)]
    return lines
