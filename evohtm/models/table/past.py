"""What a row sees of the rows before it in its sequence. Nothing here looks ahead."""

import math

import numpy as np

from evohtm.models.jit import kernel

PACE_STEPS = 4
"""A jump is measured against the mean of so many changes before it."""


def running_statistics(numbers: np.ndarray, starts: np.ndarray, wanted: np.ndarray, window: int) -> np.ndarray:
    """Return [row, column, statistic] for the `wanted` rows: the mean, and then `parameters.STATISTICS`.

    Earlier values fade by 1 / `window` a row. Missing ones are skipped, and a statistic is NaN until it has a value.
    """
    statistics = np.empty((np.count_nonzero(wanted), numbers.shape[1], 5), np.float32)
    _follow(np.require(numbers, np.float32, ("C", "W")), starts, wanted, 1 - 1 / window, statistics)
    return statistics


@kernel
def _follow(numbers: np.ndarray, starts: np.ndarray, wanted: np.ndarray, fade: float, statistics: np.ndarray) -> None:
    for column in range(numbers.shape[1]):
        written, last = 0, math.nan
        weight = total = squares = pairs = trend = change = 0.0
        for row in range(len(numbers)):
            if starts[row]:
                weight = total = squares = pairs = trend = change = 0.0
                last = math.nan
            value = np.float64(numbers[row, column])
            if not math.isnan(value):
                weight, total, squares = fade * weight + 1, fade * total + value, fade * squares + value**2
                if not math.isnan(last):
                    pairs, trend, change = (
                        fade * pairs + 1,
                        fade * trend + value - last,
                        fade * change + abs(value - last),
                    )
                last = value
            if wanted[row]:
                spread = math.sqrt(abs(squares / weight - (total / weight) ** 2))
                for i, statistic in enumerate((total / weight, value, spread, trend / pairs, change / pairs)):
                    statistics[written, column, i] = statistic
                written += 1


def with_jumps(positions: np.ndarray, starts: np.ndarray, jump: float) -> np.ndarray:
    """Return `starts`, and the rows that differ from the one before `jump` times as much as the last few did."""
    changes, breaks = np.zeros(len(positions)), starts.copy()
    _find_jumps(np.require(positions, np.float32, ("C", "W")), jump, changes, breaks)
    return breaks


@kernel
def _find_jumps(positions: np.ndarray, jump: float, changes: np.ndarray, breaks: np.ndarray) -> None:
    known = 0
    for row in range(1, len(positions)):
        if breaks[row]:
            known = 0
            continue
        for column in range(positions.shape[1]):
            difference = abs(positions[row, column] - positions[row - 1, column])
            changes[row] += min(difference, 1) if difference > 0 else 0  # Any two categories differ by 1.
        recent = 0.0
        for back in range(known):
            recent += changes[row - 1 - back]
        breaks[row], known = 0 < jump * recent < changes[row] * known, min(known + 1, PACE_STEPS)
