"""From a pipeline's output to anomaly scores. Each rule gives evidence, and 1 or more is enough for an alarm."""

import math
from typing import NamedTuple

import numpy as np

from evohtm.models.jit import Record, kernel, step
from evohtm.models.streams.extent import EXTENT, include

MEAN_ROWS = (1.0, 4.0, 16.0, 64.0)
MEANS = 3 * len(MEAN_ROWS)
"""Three signals are averaged over each of those. The value itself is one more signal, the last."""
ROUNDING = 1e-9
"""Differences below this share of the value mean nothing."""

WATCH = np.dtype(
    [
        ("rows", "i8"),
        ("seasonal_rows", "i8"),
        ("outlier_row", "i8"),
        *((name, "f8") for name in ("last", "short_mean", "long_mean", "variance", "usual_size")),
    ]
    + [(name, "f8", MEANS + 1) for name in ("means", "low", "high")]
)
"""One value column's state. `low` and `high` follow each signal's range with a lag."""
QUIET = np.dtype([("rows", "i8"), ("peak", "f8")])


class Rules(NamedTuple):
    """The detector's parameters that its kernels need."""

    warm_up_rows: float
    short_rows: float
    long_rows: float
    least_spread: float
    likelihood_threshold: float
    range_rows: float
    range_lag: float
    range_margin: float
    means_margin: float
    outlier_factor: float
    rare_rows: float
    quiet_rows: float
    alarm_again: float


def new_watch() -> dict[str, np.ndarray]:
    return {"watch": np.zeros(1, WATCH), "ranges": np.zeros(MEANS + 1, EXTENT)}


@kernel
def weigh(
    r: Rules,
    state: np.ndarray,
    ranges: np.ndarray,
    numbers: np.ndarray,
    rows: np.ndarray,
    anomalies: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Raise each row's `evidence` to the strongest that a rule finds in the first column of `numbers`."""
    watch = state[0]
    for i, row in enumerate(rows):
        if math.isnan(numbers[i, 0]):
            continue
        watch.rows += 1
        noise = ROUNDING * (abs(row.value) + row.span)
        evidence[i] = max(
            evidence[i],
            unlikelihood(r, watch, anomalies[i]),
            beyond(excess(r, watch, ranges, MEANS, numbers[i, 0], r.range_lag, noise), r.range_margin),
            beyond(excess_of_means(r, watch, ranges, row, noise), r.means_margin),
            outlier(r, watch, abs(row.value - row.expected), noise),
        )


@step
def unlikelihood(r: Rules, watch: Record, anomaly: float) -> float:
    """The anomaly likelihood: how far the raw anomaly's short mean lies above its long distribution."""
    watch.short_mean += (anomaly - watch.short_mean) / min(watch.rows, r.short_rows)
    distance = watch.short_mean - watch.long_mean
    deviations = distance / (math.sqrt(watch.variance) + r.least_spread)
    rate = 1 / min(r.long_rows, max(1, watch.rows / 4))  # The first rows, which all burst, are soon forgotten.
    watch.long_mean += rate * distance
    watch.variance = (1 - rate) * (watch.variance + rate * distance**2)
    return deviations / r.likelihood_threshold if watch.rows > r.warm_up_rows else 0.0


@step
def excess_of_means(r: Rules, watch: Record, ranges: np.ndarray, row: Record, noise: float) -> float:
    """The mean excess of three signals at each time scale: the deviation from the expected, its size and a step's."""
    deviation, change, total = row.value - row.expected, row.value - watch.last if watch.rows > 1 else 0.0, 0.0
    watch.last, watch.seasonal_rows = row.value, 1 if row.first_season else watch.seasonal_rows + 1
    for kind, value in enumerate((deviation, abs(deviation), abs(change))):
        rows = watch.seasonal_rows if kind < 2 else watch.rows
        for scale, length in enumerate(MEAN_ROWS):
            signal = kind * len(MEAN_ROWS) + scale
            watch.means[signal] += (value - watch.means[signal]) / min(rows, length)
            if rows <= length:  # A mean of fewer rows varies more, and would widen the range for good.
                ranges[signal].rows = 0
            total += excess(r, watch, ranges, signal, watch.means[signal], max(r.range_lag, length), noise)
    return total / MEANS


@step
def outlier(r: Rules, watch: Record, size: float, noise: float) -> float:
    """A deviation's size against the largest usual one. A rare outlier widens no range here, so it alarms each time."""
    strength, gap = size / (r.outlier_factor * watch.usual_size + noise + 1e-300), watch.rows - watch.outlier_row
    if watch.seasonal_rows <= max(1, r.warm_up_rows):
        watch.usual_size = max(size, watch.usual_size) if watch.seasonal_rows > 1 else size
    elif strength < 1:
        watch.usual_size = max(size, watch.usual_size * (1 - 1 / r.range_rows))
    elif gap > r.rare_rows or not watch.outlier_row:
        watch.outlier_row = watch.rows
        return strength
    elif gap > r.quiet_rows:
        watch.outlier_row, watch.usual_size = watch.rows, size
    return 0.0


@step
def excess(r: Rules, watch: Record, ranges: np.ndarray, signal: int, value: float, lag: float, noise: float) -> float:
    """By what share a signal lies further out than its range, which lags so that a slow drift out of it adds up."""
    extent, low, high, reach = ranges[signal], watch.low[signal], watch.high[signal], 0.0
    if extent.rows >= max(1, r.warm_up_rows):
        centre = 0.8 * min(max(extent.mean, low), high) + 0.1 * (low + high)
        reach = abs(value - centre) / ((high - centre if value > centre else centre - low) + noise + 1e-300)
        if len(MEAN_ROWS) <= signal < MEANS:  # A size cannot fall far below its range, so its ratio counts.
            reach = max(reach, (low + 0.1 * centre) / (value + 0.1 * centre + noise + 1e-300))
    include(extent, value, r.range_rows)
    lag = lag if extent.rows > r.warm_up_rows else 1
    watch.low[signal], watch.high[signal] = low + (extent.low - low) / lag, high + (extent.high - high) / lag
    return min(max(0.0, reach - 1), 1e6)


@step
def beyond(excess: float, margin: float) -> float:
    """Return an excess as evidence. Past the margin it grows slowly, so that only a large one gives a high score."""
    return min(excess / margin, (1 + excess) / (1 + margin))


@kernel
def score(r: Rules, state: np.ndarray, evidence: np.ndarray) -> None:
    """Turn evidence into scores from 0 to 1, of which those from 0.5 on are alarms.

    After an alarm there is no other until `quiet_rows` rows were calm, unless its evidence is far stronger.
    """
    quiet = state[0]
    for i in range(len(evidence)):
        strength = min(evidence[i], 1e6)
        quiet.rows, quiet.peak = max(0, quiet.rows - 1), quiet.peak * (1 - 1 / (1 + r.quiet_rows))
        if strength >= 1:
            repeats = quiet.rows > 0 and strength < r.alarm_again * max(1, quiet.peak)
            quiet.rows, quiet.peak = r.quiet_rows, max(strength, quiet.peak if quiet.rows else 0)
            strength = strength / (1 + strength) if repeats else strength
        evidence[i] = strength**4 / (1 + strength**4)
