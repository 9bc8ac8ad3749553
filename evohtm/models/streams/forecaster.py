"""The forecaster as an object."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from evohtm.inputs import Params
from evohtm.models.simd import Layout, sizes
from evohtm.models.storage import Contents, nested, part, require, restore
from evohtm.models.streams import readout
from evohtm.models.streams.base import StreamModel
from evohtm.models.streams.extent import EXTENT
from evohtm.models.streams.pipeline import Pipeline, PipelineParameters, Rows


class ForecasterParameters(PipelineParameters):
    """The defaults are the genome of the bundled space `forecast`."""

    stage_defaults: ClassVar[Params] = {
        "max_segments": 2,
        "max_synapses": 32,
        "value_bits": 6,
        "change_bits": 2,
        "day_bits": 6,
        "day_buckets": 12,
        "week_bits": 2,
        "cells_per_column": 4,
        "new_synapses": 12,
        "activation_threshold": 8,
        "min_threshold": 5,
        "initial_permanence": 0.45,
        "permanence_dec": 0.01,
    }

    horizon: int = Field(1, ge=1, le=10_000, description="Rows ahead")
    lags: int = Field(12, ge=1, le=200, description="Earlier rows in the linear model")
    ridge: float = Field(0.001, ge=0, le=100, description="How much its weights are held back")
    fit_rows: float = Field(3000, ge=10, description="Rows in which it forgets")
    column_rate: float = Field(0.05, ge=0, le=1, description="Rate of the columns' corrections")
    cell_rate: float = Field(0.01, ge=0, le=1, description="Rate of the cells' corrections")

    def layout(self, numbers: int, categories: int) -> Layout:
        """Return the shape and type of each array of the read-out."""
        inputs, (cols, active) = readout.SEASONAL + self.lags + numbers - 1, self.columns(numbers - 1 + categories)
        return {
            "recent": ((self.lags + 1,), float),
            "extents": ((numbers - 1,), EXTENT),
            "products": ((inputs, inputs + 1), float),
            "weights": ((inputs,), float),
            "column_weights": ((cols, readout.CUES), float),
            "cell_weights": ((cols * self.cells_per_column, readout.CUES), float),
            "clock": ((1,), readout.CLOCK),
            "inputs": ((self.horizon, inputs + 1), float),
            "cues": ((self.horizon, readout.CUES), float),
            "cells": ((self.horizon, active + 1), np.int32),
            "made": ((self.horizon, 3), float),
        }


class Forecaster(StreamModel):
    """Forecasts a time series `horizon` rows ahead, and learns from each row. Use it from one thread at a time.

    It forecasts the first column of numbers. Any others, and text, are further inputs.

    Args:
        seed: Decides the ties and the random choices of synapses.
        parameters: `horizon`, and any other that docs/streams.md lists.

    >>> forecaster = Forecaster(horizon=2, season=4)
    >>> forecaster.run([10, 20, 30, 20] * 100).iloc[-4:].round().tolist()
    [10.0, 20.0, 30.0, 20.0]
    >>> round(forecaster.step(10))
    30
    """

    settings = ForecasterParameters

    def step(self, value: Any, time: Any = None) -> float:
        """Take one row, and return the forecast for `horizon` rows later.

        `value` is a number, a list of numbers or a dict of columns, with None for what is missing. `time` is a
        datetime, ISO 8601 text or seconds since 1970.
        """
        return self.forecasts(self.columns.row(value, time))[1].item()

    def run(self, data: Any, times: Any = None) -> pd.Series:
        """Take the rows of `data`, a frame, series or array. Returns each one's forecast, from `horizon` rows before.

        `times` is a column's name or a time for each row. By default it is the column or index of dates, if any.
        """
        return pd.Series(
            self.forecasts(self.columns.frame(data, times))[0], pd.DataFrame(data).index, name="prediction"
        )

    def forecasts(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return the forecast for each row, and the one that is made in it."""
        due, made, first = np.empty(len(rows.times)), np.empty(len(rows.times)), 0
        for batch in self.batches(rows):
            output = self.pipeline.run(batch)
            readout.forecast(self.readout, batch.numbers, output.rows, output.cells, due[first:], made[first:])
            first += len(batch.times)
        return due, made

    def build(self, numbers: int, categories: int) -> None:
        p = self.parameters
        self.pipeline = Pipeline(p, numbers - 1, categories, p.horizon, self.seed)
        self.arrays = {name: np.zeros(*kind) for name, kind in p.layout(numbers, categories).items()}
        self.arrays["recent"][0] = np.nan
        fields: dict[str, Any] = {n: float(getattr(p, n)) for n in ("ridge", "fit_rows", "column_rate", "cell_rate")}
        fields |= self.arrays
        self.readout = readout.Readout(p.cells_per_column, **fields)
        super().build(numbers, categories)

    @staticmethod
    def memory_bytes(p: Any, numbers: int, categories: int) -> int:
        return p.pipeline_bytes(numbers - 1 + categories) + sum(sizes(p.layout(numbers, categories)))

    def parts(self) -> Contents:
        return nested({"pipeline": self.pipeline.contents(), "readout": self.arrays})

    def restore(self, contents: Contents) -> None:
        self.pipeline.restore(part(contents, "pipeline"))
        restore(self.arrays, part(contents, "readout"), finite=False)
        counts, cells = self.readout.cells[:, 0], self.readout.cells[:, 1:]
        require((self.readout.cells >= 0).all() and (counts <= cells.shape[1]).all(), "cells")
        require((cells < len(self.readout.cell_weights)).all(), "cells")
