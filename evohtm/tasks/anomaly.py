"""The anomaly experiment: a detector's alarms, scored against known windows as NAB does it."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from evohtm.data.corpus import Corpus, load_corpus
from evohtm.data.generated import generate
from evohtm.data.series import Series
from evohtm.errors import InputError
from evohtm.inputs import Metrics, Params
from evohtm.models.streams.detector import ALARM, AnomalyDetector, DetectorParameters
from evohtm.models.streams.pipeline import Rows
from evohtm.space import Space
from evohtm.tasks import nab
from evohtm.tasks.base import Experiment, PlotData
from evohtm.tasks.series import MAX_PLOTS, SeriesExperiment, time_axis
from evohtm.trial import Resampled

SELECTING_WINDOWS = 0.6
"""In one series, the share of the windows that the search sees."""
JITTER = {"likelihood_threshold": 0.2, "range_margin": 0.5, "means_margin": 0.4}
"""While selecting, each series gets these moved at random, so that none settles just under a known anomaly."""
BLOCKS = 30
"""The jackknife leaves out the test series, or a single one's windows, in at most so many blocks."""
PLOT_POINTS = 600


class Part(NamedTuple):
    """The rows of a series that are scored. The model sees all rows before `end`."""

    series: Series
    first: int
    end: int


class Anomalies(SeriesExperiment):
    settings, model = DetectorParameters, AnomalyDetector
    metrics = (*nab.PROFILES, "detected", "false_alarms", "memory_mb")
    ablations: ClassVar[dict[str, Params]] = {"without the memory": {"memory": False}}

    def __init__(self, data: Corpus) -> None:
        super().__init__(data, "anomaly 1")
        self.selection, self.test, self.method = split(data.series)

    @classmethod
    def outputs(cls, params: Params, seed: int, rows: Rows) -> dict[str, np.ndarray]:
        scores = AnomalyDetector(seed=seed, **params).scores(rows)
        return {"anomaly_score": scores, "alarm": (scores >= ALARM).astype(int)}

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Metrics:
        given, rng = DetectorParameters.parse(params), np.random.default_rng(seed)

        def detect(rows: Rows) -> np.ndarray:
            moved = {name: getattr(given, name) * rng.lognormal(0, size) for name, size in JITTER.items()}
            return self.outputs(params if held_out else params | moved, seed, rows)["alarm"]

        return self._measure(detect, held_out, self.known_metrics(params))

    def _measure(self, detect: Callable[[Rows], np.ndarray], held_out: bool, more: Metrics) -> Metrics:
        parts = self.test if held_out else self.selection
        alarms = [detect(part.series.rows.take(slice(part.end))) for part in parts]
        if held_out and len(parts) == 1:
            parts = by_window(parts[0])
            alarms *= len(parts)
        tallies = [
            nab.tally(found[:end], one.windows, first) for found, (one, first, end) in zip(alarms, parts, strict=True)
        ]
        blocks = range(min(BLOCKS, len(parts)) if held_out else 0)
        others = ([tally for n, tally in enumerate(tallies) if n % BLOCKS != block] for block in blocks)
        return Resampled(nab.total(tallies).metrics() | more, (nab.total(rest).metrics() for rest in others))

    def protocol(self, params: Params) -> str:
        luck = f"errors cover the luck of those {'series' if len(self.test) > 1 else 'windows'}"
        return f"{self.method} Figures are for the test, and {luck}. False alarms are per 1,000 rows."

    def baselines(self, params: Params, objective: str) -> dict[str, Metrics]:
        rules = {"5% outside the range": outside_the_range, "5 standard deviations": far_from_the_mean}
        return {name: self._measure(rule, True, {}) for name, rule in rules.items()}

    def plot_data(self, params: Params, seed: int, held_out: bool) -> list[PlotData]:
        parts = sorted(self.test if held_out else self.selection, key=lambda part: not len(part.series.windows))
        return [self._plot(part, params, seed) for part in parts[:MAX_PLOTS]]

    def _plot(self, part: Part, params: Params, seed: int) -> PlotData:
        """Return a series in stretches, each with its extremes, so that a long one keeps every spike and alarm."""
        rows, inside = part.series.rows.take(slice(part.end)), np.zeros(part.end, bool)
        for first, last in part.series.windows:
            inside[first : last + 1] = True
        starts, values = np.unique(np.arange(PLOT_POINTS) * part.end // PLOT_POINTS), rows.numbers[:, 0]
        columns = time_axis(part.series, starts) | {
            "low": np.fmin.reduceat(values, starts),
            "high": np.fmax.reduceat(values, starts),
            "window": np.logical_or.reduceat(inside, starts),
            "alarm": np.logical_or.reduceat(self.outputs(params, seed, rows)["alarm"] > 0, starts),
            "scored": starts >= part.first,
        }
        label = self.data.settings.label if self.data.settings else "value"
        return PlotData("alarms", f"Alarms in {part.series.name}", next(iter(columns)), label, columns)


def split(series: list[Series]) -> tuple[list[Part], list[Part], str]:
    """Return what selects, what tests, and that in a sentence."""
    parts = [Part(one, nab.probation(len(one.stamps)), len(one.stamps)) for one in series]
    scored = [one.windows[one.windows[:, 1] >= first] for one, first, _ in parts]
    counts = [sum(map(len, scored[half::2])) for half in (0, 1)]
    if all(counts):
        sizes = (
            f"{len(parts[::2])} series with {counts[0]} windows select, and {len(parts[1::2])} with {counts[1]} test"
        )
        return parts[::2], parts[1::2], f"Split in turns by name: {sizes}."
    if max(map(len, scored)) < 2:
        need = "windows in two series that follow each other by name, or two in one series after its first 15%"
        raise InputError(f"a search needs {need}; see data.windows. Without labels, use `evohtm apply anomaly FILE`")
    selection, test, counts = [], [], [0, 0]
    for part, windows in zip(parts, scored, strict=True):
        early = min(round(SELECTING_WINDOWS * len(windows)), len(windows) - 1) if len(windows) > 1 else len(windows)
        cut = (windows[early - 1, 1] + windows[early, 0] + 1) // 2 if len(windows) > 1 else part.end
        selection.append(part._replace(end=cut))
        test += [part._replace(first=cut)] * int(cut < part.end)
        counts = [counts[0] + early, counts[1] + len(windows) - early]
    return selection, test, f"Split in time: the first {counts[0]} windows select, and the last {counts[1]} test."


def by_window(part: Part) -> list[Part]:
    """Return a part in stretches that have one window each. A lone window is set against the rows before it."""
    starts = part.series.windows[:, 0]
    cuts = [part.first, *starts[(starts > part.first) & (starts < part.end)].tolist(), part.end]
    cuts = [cuts[0], *cuts[2:]] if len(cuts) > 3 else cuts
    return [Part(part.series, first, end) for first, end in itertools.pairwise(cuts)]


def outside_the_range(rows: Rows) -> np.ndarray:
    """Return alarms where a value is more than 5% outside the range so far."""
    values = pd.DataFrame(rows.numbers)
    low, high = values.cummin().ffill().shift(), values.cummax().ffill().shift()
    return ((values > high + (high - low) / 20) | (values < low - (high - low) / 20)).any(axis=1).to_numpy()


def far_from_the_mean(rows: Rows) -> np.ndarray:
    """Return alarms where a value is the first in 100 rows to be 5 standard deviations from the mean so far."""
    values = pd.DataFrame(rows.numbers)
    far = ((values - values.expanding().mean().shift()).abs() > 5 * values.expanding().std().shift()).any(axis=1)
    return (far & (far.rolling(100, min_periods=1).sum() == 1)).to_numpy()


def build(space: Space, folder: Path) -> Experiment:
    return Anomalies(load_corpus(space.data, folder, forecasting=False) if space.data else generate(12, anomalies=3))
