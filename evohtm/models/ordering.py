"""The order in which rows are shown. A stream is an array of row numbers."""

import numpy as np

from evohtm.models.pooler.cycle import RESET

MAX_CYCLES = 100_000_000


def by_object(labels: np.ndarray, cycles: int, dwell: int, rng: np.random.Generator) -> np.ndarray:
    """Pick a random object every `dwell` cycles, and show a random row of it in each cycle."""
    rows = np.argsort(labels, kind="stable").astype(np.int32)
    _, firsts, sizes = np.unique(labels[rows], return_index=True, return_counts=True)
    dwell = max(1, min(dwell, cycles))
    objects = rng.integers(len(sizes), size=(-(-cycles // dwell), 1))
    return rows[firsts[objects] + rng.integers(sizes[objects], size=(len(objects), dwell))].ravel()[:cycles]


def in_order(groups: np.ndarray, passes: int) -> np.ndarray:
    """Show all rows in turn, `passes` times, with a reset wherever a group or a pass starts."""
    starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
    return np.tile(np.insert(np.arange(len(groups), dtype=np.int32), starts, RESET), passes)
