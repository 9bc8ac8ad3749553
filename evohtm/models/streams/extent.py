"""The range of a signal so far, which slowly forgets and which one wild value cannot spoil."""

import numpy as np

from evohtm.models.jit import Record, step

EXTENT = np.dtype([("rows", "i8"), *((name, "f8") for name in ("mean", "spread", "low", "high", "lowest", "highest"))])
"""`spread` is the mean distance from the mean. Only `lowest` and `highest` include wild values."""
SLOW_ROWS = 20_000
"""How long the ranges last that only give a scale."""


@step
def include(extent: Record, value: float, lasting: float) -> float:
    """Widen the range for a value, and let it shrink over about `lasting` rows. Returns the value, cut if it is wild.

    A value is wild if it would more than double the range, and nothing as far out has been seen before.
    """
    if not extent.rows:
        extent.mean = extent.low = extent.high = extent.lowest = extent.highest = value
    span, tame = extent.high - extent.low, value
    if span > 0:
        tame = min(max(value, min(extent.low - span, extent.lowest)), max(extent.high + span, extent.highest))
    extent.rows += 1
    extent.mean += (tame - extent.mean) / min(extent.rows, lasting)
    extent.spread += (abs(tame - extent.mean) - extent.spread) / min(extent.rows, lasting)
    extent.low = min(tame, extent.low + (extent.mean - extent.low) / lasting)
    extent.high = max(tame, extent.high + (extent.mean - extent.high) / lasting)
    extent.lowest = min(value, extent.lowest + (extent.mean - extent.lowest) / lasting)
    extent.highest = max(value, extent.highest + (extent.mean - extent.highest) / lasting)
    return tame
