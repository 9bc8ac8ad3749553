"""Step 1: how excited each column is."""

import math

import numpy as np

from evohtm.models.bits import ONE, random_word
from evohtm.models.jit import step
from evohtm.models.pooler.overlap import count_overlaps, overlaps
from evohtm.models.pooler.state import State
from evohtm.models.simd import (
    LANES,
    WORDS,
    load,
    maximum,
    multiply_add,
    prefetch,
    reinterpret,
    splat,
    store,
    to_float,
    where,
)

SCALE = 2.0**25
"""Excitement is kept this many times too large, so that a 24-bit number is a tie-breaker in [0, 0.5)."""


@step
def excite(s: State, inputs: np.ndarray, salt: np.uint64, upcoming: np.ndarray) -> None:
    """Fill `excitement` and `best_segment`. The tie-breakers follow from `salt`.

    This is mostly arithmetic, so the connections of the `upcoming` inputs are fetched meanwhile.
    """
    byte_digits = count_overlaps(s, inputs)
    width, words = len(s.excitement), s.connections.shape[1]
    per_log = SCALE / s.log_target
    idle_boost = math.log(s.clock[0].decay) * per_log
    for segment in range(s.prox_segs):
        s.multipliers[segment] = random_word(salt, segment) | ONE
    for column in range(0, width, LANES):
        keys, best, best_segment = load(s.tie_keys, column), splat(np.int32(0)), splat(np.uint8(0))
        for segment in range(s.prox_segs):
            slot = segment * width + column
            boost = multiply_add(load(s.log_frequencies, slot), per_log, idle_boost)
            tie_breaker = to_float((keys * s.multipliers[segment]) >> 8)  # The product's high bits are random.
            excitement = reinterpret(multiply_add(overlaps(s, byte_digits, slot), boost, tie_breaker))
            best_segment, best = where(excitement > best, segment, best_segment), maximum(excitement, best)
        store(s.excitement, column, best)
        store(s.best_segment, column, best_segment)
        for i in range(column // LANES, len(upcoming), width // LANES):
            for word in range(0, words, WORDS):
                prefetch(s.connections, upcoming[i] * words + word)
