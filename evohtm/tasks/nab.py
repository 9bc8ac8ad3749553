"""The score of the Numenta Anomaly Benchmark (Lavin and Ahmad, 2015), for any alarms and windows."""

from typing import NamedTuple

import numpy as np

from evohtm.inputs import Metrics

PROFILES = {"nab_score": (0.11, 1), "nab_low_fp": (0.22, 1), "nab_low_fn": (0.11, 2)}
"""What a false alarm and a missed window cost, where an alarm at a window's start earns 1."""


class Tally(NamedTuple):
    """What the alarms in some rows come to. Tallies add up."""

    windows: float
    detected: float
    reward: float
    false_alarms: float
    penalty: float
    """The false alarms, of which those just after a window count less."""
    rows: float

    def metrics(self) -> Metrics:
        """Return the scores, from 0 for no alarm to 100 for a perfect detector, and the plain counts."""
        windows = max(1, self.windows)
        scores = {
            name: 100 * (self.reward + missed * self.detected - false * self.penalty) / ((1 + missed) * windows)
            for name, (false, missed) in PROFILES.items()
        }
        return scores | {
            "detected": self.detected / windows,
            "false_alarms": 1000 * self.false_alarms / max(1, self.rows),
        }


def probation(rows: int) -> int:
    """Return how many of a series' first rows are not scored, since a detector learns on them."""
    return min(int(0.15 * rows), 750)


def tally(alarms: np.ndarray, windows: np.ndarray, first: int) -> Tally:
    """Count a boolean per row, from the row `first` on. Only the earliest alarm in a window earns anything."""
    rows = first + np.flatnonzero(alarms[first:])
    starts, ends = np.vstack([(-(10**12), -(10**12) + 1), windows]).T  # Every row then has a window before it.
    latest = np.searchsorted(starts, rows, "right") - 1
    inside, widths = rows <= ends[latest], (ends - starts + 1)[latest]
    hits = np.flatnonzero(inside)[np.unique(latest[inside], return_index=True)[1]]
    reward = _sigmoid((rows - ends[latest] - 1)[hits] / widths[hits]).sum() / _sigmoid(np.array(-1.0))
    penalty = -_sigmoid(((rows - ends[latest]) / np.maximum(widths - 1, 1))[~inside]).sum()
    scored = ((ends >= first) & (starts < len(alarms))).sum()
    return Tally(scored, len(hits), reward, (~inside).sum(), penalty, len(alarms) - first)


def total(tallies: list[Tally]) -> Tally:
    return Tally(*np.sum(tallies, axis=0).tolist())


def _sigmoid(position: np.ndarray) -> np.ndarray:
    """Return nearly 1 at a window's start, which is position -1, 0 at its end, and -1 far past it."""
    return np.where(position > 3, -1, -np.tanh(2.5 * position))
