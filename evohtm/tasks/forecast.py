"""The forecast experiment: the error of forecasts that are made as a series comes in."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import numpy as np

from evohtm.data.corpus import Corpus, load_corpus
from evohtm.data.generated import generate
from evohtm.errors import InputError
from evohtm.inputs import Metrics, Params
from evohtm.models.streams.forecaster import Forecaster, ForecasterParameters
from evohtm.models.streams.pipeline import Rows
from evohtm.space import Space
from evohtm.tasks.base import Experiment, PlotData
from evohtm.tasks.forecast_baselines import BASELINES, last_value
from evohtm.tasks.series import MAX_PLOTS, SeriesExperiment, time_axis
from evohtm.trial import Resampled

SELECTION, TEST = (0.3, 0.8), (0.8, 1.0)
"""Where each part lies, as shares of a series' rows. The rows before them only train."""
STRETCHES = 8
"""The jackknife's blocks of test rows."""
PLOT_ROWS = 300


class Forecasts(SeriesExperiment):
    settings, model, forecasting = ForecasterParameters, Forecaster, True
    metrics = ("mae", "relative_mae", "rmse", "memory_mb")
    ablations: ClassVar[dict[str, Params]] = {
        "without the memory": {"cell_rate": 0.0},
        "linear model alone": {"memory": False},
    }
    method = "Split in time: the last fifth of the rows tests, and the half before that selects."

    def __init__(self, data: Corpus) -> None:
        if data.settings and data.settings.windows:
            raise InputError('data.windows is for experiment = "anomaly"; remove it')
        super().__init__(data, "forecast 1")

    @classmethod
    def outputs(cls, params: Params, seed: int, rows: Rows) -> dict[str, np.ndarray]:
        return {"prediction": Forecaster(seed=seed, **params).forecasts(rows)[0]}

    def check(self, params: Params) -> None:
        super().check(params)
        horizon = ForecasterParameters.parse(params).horizon
        for one in self.data.series:
            for name, held_out in (("select", False), ("test", True)):
                if len(_measured(one.rows, horizon, held_out)) < STRETCHES:
                    raise InputError(f"{one.name} has too few values to {name} on with horizon = {horizon}; add rows")

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Metrics:
        return self._measure(
            lambda rows: self.outputs(params, seed, rows)["prediction"], params, held_out, self.known_metrics(params)
        )

    def _measure(self, predict: Callable[[Rows], np.ndarray], params: Params, held_out: bool, more: Metrics) -> Metrics:
        """Return the metrics, as means over the series."""
        horizon, sums = ForecasterParameters.parse(params).horizon, []
        for one in self.data.series:
            measured = _measured(one.rows, horizon, held_out)
            rows = one.rows.take(slice(measured[-1] + 1))
            errors, naive = (
                np.abs(p - rows.numbers[:, 0])[measured] for p in (predict(rows), last_value(rows, horizon))
            )
            starts = np.arange(STRETCHES) * len(measured) // STRETCHES
            sums.append(np.add.reduceat([np.ones(len(errors)), errors, errors**2, naive], starts, axis=1))
        table = np.array(sums).T  # [stretch, kind of sum, series]
        others = (_metrics(np.delete(table, stretch, axis=0)) for stretch in range(STRETCHES if held_out else 0))
        return Resampled(_metrics(table) | more, others)

    def protocol(self, params: Params) -> str:
        return (
            f"{self.method} Figures are for the test rows, and errors cover their luck. The horizon is "
            f"{ForecasterParameters.parse(params).horizon}. The model never stops learning, and the two "
            "regressions are fitted once, on the rows before the test."
        )

    def baselines(self, params: Params, objective: str) -> dict[str, Metrics]:
        p = ForecasterParameters.parse(params)
        seasonal = p.season or not np.isnan(self.data.series[0].rows.times[0])
        return {
            name: self._measure(lambda rows, method=method: method(rows, p), params, True, {})  # type: ignore[misc]
            for name, method in BASELINES.items()
            if seasonal or "season" not in name
        }

    def plot_data(self, params: Params, seed: int, held_out: bool) -> list[PlotData]:
        plots, label = [], self.data.settings.label if self.data.settings else "value"
        for one in self.data.series[:MAX_PLOTS]:
            shown = _measured(one.rows, ForecasterParameters.parse(params).horizon, held_out)[-PLOT_ROWS:]
            predicted = self.outputs(params, seed, one.rows.take(slice(shown[-1] + 1)))["prediction"]
            curves = time_axis(one, shown) | {"actual": one.rows.numbers[shown, 0], "forecast": predicted[shown]}
            plots.append(PlotData("curves", f"Latest forecasts of {one.name}", next(iter(curves)), label, curves))
        return plots


def _measured(rows: Rows, horizon: int, held_out: bool) -> np.ndarray:
    """Return the rows of a part that have a value, and one at least `horizon` rows before."""
    known = np.flatnonzero(~np.isnan(rows.numbers[:, 0]))
    first, end = (int(share * len(rows.times)) for share in (TEST if held_out else SELECTION))
    return known[(known >= max(first, int(known.min(initial=end)) + horizon)) & (known < end)]


def _metrics(sums: np.ndarray) -> Metrics:
    count, absolute, squared, naive = sums.sum(axis=0)
    relative = np.divide(absolute, naive, out=np.ones(len(naive)), where=naive > 0)
    by_series = {"mae": absolute / count, "relative_mae": relative, "rmse": np.sqrt(squared / count)}
    return {name: float(values.mean()) for name, values in by_series.items()}


def build(space: Space, folder: Path) -> Experiment:
    return Forecasts(load_corpus(space.data, folder, forecasting=True) if space.data else generate(1, anomalies=0))
