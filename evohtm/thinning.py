"""Making do with fewer rows."""

import numpy as np


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """Return at most `most` of the numbers below `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)
