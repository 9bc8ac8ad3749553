"""Step 1: how excited each column is."""

import math

import numpy as np

from evohtm.models.bits import ONE, random_word
from evohtm.models.jit import step
from evohtm.models.pooler.overlap import byte_digits, count_overlaps, overlaps
from evohtm.models.pooler.state import State
from evohtm.models.simd import (
    LANES,
    Vector,
    first_lane,
    load,
    maximum,
    multiply_add,
    prefetch,
    reinterpret,
    store,
    to_float,
)

SCALE = 2.0**25
"""Excitement is kept this many times too large, so that a 24-bit number is a tie-breaker in [0, 0.5)."""


@step
def excite(s: State, inputs: np.ndarray, salt: np.uint64, upcoming: np.ndarray) -> None:
    """Fill `excitement`. The tie-breakers follow from `salt`."""
    count_overlaps(s, inputs)
    per_log = SCALE / s.log_target
    s.boosting[0], s.boosting[1] = per_log, math.log(s.clock[0].decay) * per_log
    for segment in range(s.prox_segs):
        s.multipliers[segment] = random_word(salt, segment) | ONE
    if len(inputs) < 256:  # The usual case gets a copy without the loop over digits, whose vectors fit in registers.
        excite_columns(s, 1, upcoming)
    else:
        excite_columns(s, byte_digits(inputs), upcoming)


@step
def excite_columns(s: State, digits: int, upcoming: np.ndarray) -> None:
    """Give each column its best segment's excitement. The `upcoming` inputs' connections are fetched meanwhile."""
    width, words = len(s.excitement), s.connections.shape[1]
    for column in range(0, width, LANES):
        store(s.excitement, column, 0)
    for segment in range(s.prox_segs):
        for column in range(0, width, LANES):
            best = maximum(segment_excitement(s, digits, segment, column), load(s.excitement, column))
            store(s.excitement, column, best)
            word = (segment * width + column) >> 6
            for i in range(word & 7, len(upcoming), 8):
                prefetch(s.connections, upcoming[np.uint64(i)] * words + (word & -8))


@step
def segment_excitement(s: State, digits: int, segment: int, column: int) -> Vector:
    """Return one segment's excitement in the columns from `column` on. Lanes past the last column mean nothing."""
    slot = segment * len(s.excitement) + column
    boost = multiply_add(load(s.log_frequencies, slot), s.boosting[0], s.boosting[1])
    product = load(s.tie_keys, column) * s.multipliers[np.uint64(segment)]  # Its high bits are random.
    return reinterpret(multiply_add(overlaps(s, digits, slot), boost, to_float(product >> 8)))


@step
def best_segment(s: State, inputs: np.ndarray, column: int) -> int:
    """Return the first of a column's most excited segments. Only active columns need it, so `excite` keeps none."""
    best, highest = 0, 0
    for segment in range(s.prox_segs):
        excitement = first_lane(segment_excitement(s, byte_digits(inputs), segment, column))
        best, highest = segment if excitement > highest else best, max(excitement, highest)
    return best
