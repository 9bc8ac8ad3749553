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


def sequence_starts(rows: int, sequences: np.ndarray | None) -> np.ndarray:
    """Return whether each row begins a sequence. Without `sequences`, all rows are one."""
    return np.arange(rows) == 0 if sequences is None else np.append(True, sequences[1:] != sequences[:-1])


def in_order(resets: np.ndarray, passes: int) -> np.ndarray:
    """Show all rows in turn, `passes` times, with a reset before those that `resets` marks."""
    return np.tile(np.insert(np.arange(len(resets), dtype=np.int32), np.flatnonzero(resets), RESET), passes)
