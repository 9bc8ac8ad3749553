"""The anomaly detector as an object."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from evohtm.inputs import Params
from evohtm.models.storage import Contents, nested, part, restore
from evohtm.models.streams import evidence
from evohtm.models.streams.base import StreamModel
from evohtm.models.streams.pipeline import Pipeline, PipelineParameters, Rows

ALARM = 0.5
"""The score from which a row is an alarm."""


class DetectorParameters(PipelineParameters):
    """The defaults are the genome of the bundled space `anomaly`."""

    stage_defaults: ClassVar[Params] = {
        "max_segments": 24,
        "value_bits": 3,
        "deviation_bits": 8,
        "deviation_rows": 10.5,
        "resolution": 0.15,
        "day_bits": 10,
        "day_buckets": 4,
        "cells_per_column": 1,
        "new_synapses": 6,
        "activation_threshold": 3,
        "min_threshold": 2,
        "initial_permanence": 0.2083,
        "permanence_dec": 0.0004258,
    }

    warm_up_rows: int = Field(150, ge=0, description="Rows before a rule may raise an alarm")
    short_rows: float = Field(37.43, ge=1, description="Rows in the raw anomaly's short mean")
    long_rows: float = Field(1295, ge=2, description="Rows in its long distribution")
    least_spread: float = Field(0.04896, gt=0, description="Added to that distribution's spread")
    likelihood_threshold: float = Field(1.002, gt=0, description="Spreads above its mean that alarm")
    range_rows: float = Field(97860, ge=2, description="Rows in which a range forgets")
    range_lag: float = Field(2.136, ge=1, description="Rows in which a range catches up")
    range_margin: float = Field(0.02929, gt=0, description="Share beyond the value's range that alarms")
    means_margin: float = Field(0.07916, gt=0, description="The same for the means' ranges")
    outlier_factor: float = Field(2, gt=1, description="Times the usual deviations that alarms")
    rare_rows: int = Field(200, ge=0, le=10**9, description="Rows between outliers that stay unusual")
    quiet_rows: int = Field(28, ge=0, le=10**9, description="Calm rows before the next alarm")
    alarm_again: float = Field(1.442, ge=1, description="Times the evidence that ends that early")


class Detection(NamedTuple):
    anomaly_score: float
    alarm: bool


class AnomalyDetector(StreamModel):
    """Scores each row of a time series from 0 to 1 as it comes, and learns from it. Use it from one thread at a time.

    Each column of numbers has a model of its own, and the strongest evidence counts. Text is context for all of them.

    Args:
        seed: Decides the ties and the random choices of synapses.
        parameters: Any that docs/streams.md lists. The defaults are the genome of the bundled space `anomaly`.

    >>> detector = AnomalyDetector()
    >>> load = pd.Series(np.sin(np.arange(2000) / 24 * 2 * np.pi), pd.date_range("2024", periods=2000, freq="h"))
    >>> bool(detector.run(load)["alarm"].iloc[500:].any())
    False
    >>> detector.step(5.0, "2024-03-24 08:00").alarm
    True
    """

    settings = DetectorParameters

    def step(self, value: Any, time: Any = None) -> Detection:
        """Take one row, and return its `anomaly_score` and `alarm`.

        `value` is a number, a list of numbers or a dict of columns, with None for what is missing. `time` is a
        datetime, ISO 8601 text or seconds since 1970.
        """
        score = self.scores(self.columns.row(value, time)).item()
        return Detection(score, score >= ALARM)

    def run(self, data: Any, times: Any = None) -> pd.DataFrame:
        """Take the rows of `data`, a frame, series or array, and return `anomaly_score` and `alarm` for each.

        `times` is a column's name or a time for each row. By default it is the column or index of dates, if any.
        """
        scores = self.scores(self.columns.frame(data, times))
        return pd.DataFrame({"anomaly_score": scores, "alarm": scores >= ALARM}, pd.DataFrame(data).index)

    def scores(self, rows: Rows) -> np.ndarray:
        scores, first = np.zeros(len(rows.times)), 0
        for batch in self.batches(rows):
            found = scores[first : (first := first + len(batch.times))]
            for column, (pipeline, watch) in enumerate(self.watched):
                own = batch._replace(numbers=batch.numbers[:, column, None].copy()) if len(self.watched) > 1 else batch
                output = pipeline.run(own)
                evidence.weigh(self.rules, *watch.values(), own.numbers, output.rows, output.anomalies, found)
            evidence.score(self.rules, self.quiet, found)
        return scores

    def build(self, numbers: int, categories: int) -> None:
        p = self.parameters
        self.rules = evidence.Rules(*(float(getattr(p, name)) for name in evidence.Rules._fields))
        self.watched = [(Pipeline(p, 0, categories, 0, self.seed), evidence.new_watch()) for _ in range(numbers)]
        self.quiet = np.zeros(1, evidence.QUIET)
        super().build(numbers, categories)

    @staticmethod
    def memory_bytes(p: PipelineParameters, numbers: int, categories: int) -> int:
        return numbers * p.pipeline_bytes(categories)

    def parts(self) -> Contents:
        columns = {str(n): pipeline.contents() | watch for n, (pipeline, watch) in enumerate(self.watched)}
        return nested(columns) | {"quiet": self.quiet}

    def restore(self, contents: Contents) -> None:
        restore({"quiet": self.quiet}, contents)
        for number, (pipeline, watch) in enumerate(self.watched):
            pipeline.restore(own := part(contents, str(number)))
            restore(watch, own)
