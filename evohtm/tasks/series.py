"""What the experiments on time series share."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from evohtm.data.corpus import Corpus
from evohtm.data.series import Series
from evohtm.inputs import Metrics, Params
from evohtm.models.jit import announcing_compilation
from evohtm.models.streams.pipeline import Rows
from evohtm.tasks.base import Experiment

MAX_PLOTS = 6


class SeriesExperiment(Experiment):
    """Plays each series to a new model, which learns as it goes."""

    model: ClassVar[Any]
    forecasting = False
    method: str
    """The split, in a sentence."""

    def __init__(self, data: Corpus, version: str) -> None:
        self.data, self.fingerprint, self.notes = data, {"experiment": version, "data": data.digest}, data.notes
        self.data_settings = data.settings.model_dump(exclude_none=True) if data.settings else None

    @classmethod
    def outputs(cls, params: Params, seed: int, rows: Rows) -> dict[str, np.ndarray]:
        """Return the columns that `apply` adds to a series."""
        raise NotImplementedError

    def check(self, params: Params) -> None:
        super().check(params)
        self.known_metrics(params)

    def prepare(self, params: Params, announce: Callable[[str], None]) -> None:
        with announcing_compilation(announce):
            self.outputs({"pooler": params.get("pooler", False)}, 0, self.data.series[0].rows.take(slice(2)))

    def known_metrics(self, params: Params) -> Metrics:
        return {"memory_mb": self.model.memory_bytes(self.model.settings.parse(params), *self.data.sizes) / 1e6}

    def cost(self, params: Params) -> float:
        p = self.model.settings.parse(params)
        return p.memory * p.columns(sum(self.data.sizes) - 1)[1] * p.new_synapses


def time_axis(series: Series, rows: np.ndarray) -> dict[str, Any]:
    """Return the column that a plot of some rows has as x."""
    if np.isnan(series.rows.times[0]):
        return {"row": rows}
    return {"time": pd.to_datetime(series.stamps[rows], unit="s").to_numpy()}
