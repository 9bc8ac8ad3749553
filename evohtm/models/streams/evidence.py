"""From a pipeline's output to anomaly scores. Each rule gives evidence, and 1 or more is enough for an alarm."""

import math
from typing import NamedTuple

import numpy as np

from evohtm.models.jit import Record, kernel, step
from evohtm.models.streams.extent import EXTENT, include

VALUE, DEVIATION, JUMP = range(3)
"""The signals that have a range rule."""
ROUNDING = 1e-9
"""Differences below this share of the value mean nothing."""

WATCH = np.dtype(
    [("rows", "i8"), ("seasonal", "i8")]
    + [(name, "f8") for name in ("deviation", "mean_deviation", "short_mean", "long_mean", "variance")]
    + [("low", "f8", 3), ("high", "f8", 3)]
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
    deviation_rows: float
    deviation_margin: float
    jump_margin: float
    quiet_rows: float
    alarm_again: float


def new_watch() -> dict[str, np.ndarray]:
    return {"watch": np.zeros(1, WATCH), "ranges": np.zeros(3, EXTENT)}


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
        deviation, noise = row.value - row.expected, ROUNDING * (abs(row.value) + row.span)
        if row.seasonal and not watch.seasonal:  # From the second day on, deviations are of another size.
            watch.seasonal, watch.deviation = True, deviation
            ranges[DEVIATION].rows = ranges[JUMP].rows = 0
        jump, watch.deviation = deviation - watch.deviation, deviation
        watch.mean_deviation += (deviation - watch.mean_deviation) / min(ranges[DEVIATION].rows + 1, r.deviation_rows)
        evidence[i] = max(
            evidence[i],
            unlikelihood(r, watch, anomalies[i]),
            excess(r, watch, ranges, VALUE, numbers[i, 0], r.range_margin, noise),
            excess(r, watch, ranges, DEVIATION, watch.mean_deviation, r.deviation_margin, noise),
            excess(r, watch, ranges, JUMP, jump, r.jump_margin, noise),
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
def excess(
    r: Rules, watch: Record, ranges: np.ndarray, signal: int, value: float, margin: float, noise: float
) -> float:
    """The range rule: how far a signal lies outside its range, which lags so that a slow drift out of it adds up."""
    extent, low, high, found = ranges[signal], watch.low[signal], watch.high[signal], 0.0
    if extent.rows >= max(1, r.warm_up_rows):
        centre = 0.8 * min(max(extent.mean, low), high) + 0.1 * (low + high)
        reach = abs(value - centre) / ((high - centre if value > centre else centre - low) + noise + 1e-300)
        found = min((reach - 1) / margin, reach / (1 + margin))
    include(extent, value, r.range_rows)
    lag = r.range_lag if extent.rows > r.warm_up_rows else 1
    watch.low[signal], watch.high[signal] = low + (extent.low - low) / lag, high + (extent.high - high) / lag
    return found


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
