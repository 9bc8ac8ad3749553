"""The pooler's parameters and the layout of its memory.

Segment `s` of column `c` is row `s * cols + c` of the per-segment tables. Where segments lie side by
side for vector arithmetic, it has the slot `s * width + c`, with `width` a multiple of `TILE`.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pydantic import Field

from evohtm.inputs import Settings
from evohtm.models.simd import LANES, WORDS, Layout, round_up, sizes

UNITS = 65535
"""Permanences are 16-bit fixed point: this many units make 1."""
TILE = 64 * WORDS
"""The connection bits in one vector."""

CLOCK = np.dtype([("cycle", "i8"), ("active", "i8"), ("decay", "f8")])
HISTORY = np.dtype([("frequency", "f8"), ("lessons", "i8")])


class PoolerRules(Settings):
    """The parameters of the paper's Table 1 but for the input's size. The defaults are its published genome."""

    init_mean: float = Field(0.049742999835167091, ge=0, le=1, description="Mean new permanence")
    init_std: float = Field(0.032157580415712081, ge=0, description="Spread of new permanences")
    alpha: float = Field(0.00694063418348, ge=0, lt=1, description="Rate of the boosting average")
    cols: int = Field(2000, ge=1, le=1_000_000, description="Columns")
    col_sparsity: float = Field(0.01, gt=0, lt=1, description="Share of columns that win")
    pool_fraction: float = Field(1394 / 1950, gt=0, le=1, description="Potential pool's share of input")
    dec: float = Field(0.00357969954117, ge=0, le=1, description="Permanence decrement")
    inc: float = Field(0.0620456340463, ge=0, le=1, description="Permanence increment")
    thresh: float = Field(0.138191824662, ge=0, le=1, description="Connection threshold")
    prox_segs: int = Field(7, ge=1, le=255, description="Proximal segments per column")
    min_stab: float = Field(0.642926775309, ge=0, le=1, description="Target stability")

    @property
    def winners(self) -> int:
        return max(1, round(self.cols * self.col_sparsity))

    @property
    def target_frequency(self) -> float:
        return self.col_sparsity / self.prox_segs


class PoolerParameters(PoolerRules):
    enc_size: int = Field(1950, ge=1, le=1_000_000, description="Input bits")
    keep: bool = Field(False, description="Stable columns displace winners")

    @property
    def pool_size(self) -> int:
        return round(self.enc_size * self.pool_fraction)


class State(NamedTuple):
    """All that the kernels read and write."""

    cols: int
    prox_segs: int
    winners: int
    stable_winners: int  # round(k × min_stab)
    keep: bool
    inc: float  # in units
    dec: float  # in units
    thresh: int  # in units
    alpha: float
    log_target: float

    pools: np.ndarray  # [row, word] a bit per input in the segment's potential pool
    permanences: np.ndarray  # [row, synapse] for the pool's inputs alone, in ascending order
    connections: np.ndarray  # [input, word] a bit per slot; the last input is a spare with none set
    history: np.ndarray  # [row] activity average / clock.decay, and how often the segment has learned
    log_frequencies: np.ndarray  # [slot] the logarithm of history.frequency
    tie_keys: np.ndarray  # [column] odd random numbers
    active: np.ndarray  # the first clock.active entries are the last cycle's active columns
    clock: np.ndarray  # one CLOCK record

    # Working space, which means nothing between cycles.
    counts: np.ndarray  # [base-256 digit, word] each slot's count of connected, active inputs
    boosting: np.ndarray  # the slope and the offset that turn log_frequencies into boosts
    multipliers: np.ndarray  # [segment] odd random numbers
    excitement: np.ndarray  # [column] float32 bit patterns, which sort as the numbers do
    learners: np.ndarray  # the best segment of each active column
    contenders: np.ndarray  # columns
    scores: np.ndarray  # their excitement
    chosen: np.ndarray  # columns
    won: np.ndarray  # [column]
    input_words: np.ndarray  # [word] a bit per active input
    synapse_words: np.ndarray  # [word] a bit per synapse of one segment
    flips: np.ndarray  # [entry] a word of inputs whose connection changes, and where they are


WORKING_ARRAYS = State._fields[State._fields.index("counts") :]


def layout(p: PoolerParameters) -> Layout:
    """Return the shape and type of each array of `State`."""
    rows, width = p.prox_segs * p.cols, round_up(p.cols, TILE)
    input_words, slot_words = round_up(p.enc_size) // 64, p.prox_segs * width // 64
    return {
        "pools": ((rows, input_words), np.uint64),
        "permanences": ((rows, round_up(p.pool_size)), np.uint16),
        "connections": ((p.enc_size + 1, slot_words), np.uint64),
        "history": ((rows,), HISTORY),
        "log_frequencies": ((p.prox_segs * width,), np.float32),
        "tie_keys": ((width,), np.int32),
        "active": ((2 * p.winners + 1,), np.int32),
        "clock": ((1,), CLOCK),
        "counts": ((round_up(p.enc_size.bit_length(), 8) // 8, 8 * slot_words), np.uint64),
        "boosting": ((2,), np.float32),
        "multipliers": ((p.prox_segs,), np.uint32),
        "excitement": ((width,), np.int32),
        "learners": ((2 * p.winners + 1,), np.uint8),
        "contenders": ((width + LANES,), np.int32),
        "scores": ((width + LANES,), np.int32),
        "chosen": ((2 * p.winners + 1,), np.int32),
        "won": ((width,), np.uint8),
        "input_words": ((input_words,), np.uint64),
        "synapse_words": ((input_words + 2,), np.uint64),
        "flips": ((2 * p.winners * input_words + 1, 2), np.uint64),
    }


def memory_bytes(p: PoolerParameters) -> int:
    """Return what a pooler allocates, known before it does."""
    return sum(sizes(layout(p)))


def assemble(p: PoolerParameters, arrays: Mapping[str, np.ndarray]) -> State:
    return State(
        p.cols,
        p.prox_segs,
        p.winners,
        round(p.winners * p.min_stab),
        p.keep,
        p.inc * UNITS,
        p.dec * UNITS,
        math.ceil(p.thresh * UNITS),
        p.alpha,
        math.log(p.target_frequency),
        **arrays,
    )
