"""Invented series for the bundled spaces: a daily and weekly load with noise, and anomalies of known kinds."""

import numpy as np

from evohtm.data.corpus import Corpus
from evohtm.data.series import Series
from evohtm.models.streams.pipeline import Rows

ROWS, ROWS_A_DAY = 4032, 96
START = 1_704_067_200
"""The first Monday of 2024."""
WINDOW_ROWS = 100


def generate(count: int, anomalies: int) -> Corpus:
    """Return so many series, each with so many anomalies. They are the same every time."""
    return Corpus([_series(number, anomalies) for number in range(count)])


def _series(number: int, anomalies: int) -> Series:
    rng, rows = np.random.default_rng(number), np.arange(ROWS)
    days = rows / ROWS_A_DAY
    daily = sum(rng.uniform(0.3, 1) / k * np.sin(2 * np.pi * (k * days + rng.random())) for k in (1, 2, 3))
    drift = np.convolve(rng.normal(0, 0.03, ROWS), 0.97 ** np.arange(200))[:ROWS]
    values = (
        daily * np.where(days % 7 < 5, 1, rng.uniform(0.3, 1)) + drift + rng.normal(0, rng.uniform(0.03, 0.15), ROWS)
    )
    starts = np.linspace(1200, ROWS - 300, anomalies).astype(int) + rng.integers(-150, 150, anomalies)
    for start in starts:
        _disturb(values[start : start + WINDOW_ROWS // 2], rng)
    times = START + rows * 86_400.0 / ROWS_A_DAY
    given = Rows(times, 100 + 20 * values[:, None], np.empty((ROWS, 0), np.int64))
    return Series(f"load {number + 1}", given, times, rows, np.add.outer(starts, (0, WINDOW_ROWS - 1)))


def _disturb(values: np.ndarray, rng: np.random.Generator) -> None:
    """Add a spike, a shift or noise to some values, or make them stick."""
    size = rng.choice((-1, 1)) * rng.uniform(0.5, 1.5)
    match rng.integers(4):
        case 0:
            values[0] += 1.5 * size
        case 1:
            values += size
        case 2:
            values += rng.normal(0, abs(size) / 3, len(values))
        case 3:
            values[:] = values[0]
