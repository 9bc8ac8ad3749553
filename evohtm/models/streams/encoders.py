"""From a series' rows to SDRs, without knowing any range in advance.

Each active bit has a block of inputs to itself, and cuts its signal into buckets at its own offset. So two values share
the more bits the nearer they are, and none if they are a bucket's width apart.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from evohtm.inputs import Settings
from evohtm.models.bits import random_below
from evohtm.models.jit import kernel, step
from evohtm.models.sdrs import SDRs
from evohtm.models.streams.extent import EXTENT, SLOW_ROWS, include

GOLDEN = (math.sqrt(5) - 1) / 2
"""Its multiples, modulo 1, are spread evenly."""
SCALE = np.dtype([("origin", "f8"), ("unit", "f8"), ("last", "f8")])
VALUE, CHANGE, DEVIATION, OWN_SIGNALS = range(4)
"""The value, its change and its mean deviation come before any further numbers."""
SPREAD_SHARE = 0.6
"""A signal's scale is a geometric mean of its range and its spread, so that rare spikes do not make it coarse."""


class EncoderParameters(Settings):
    value_bits: int = Field(8, ge=1, le=200, description="Active bits for the value")
    change_bits: int = Field(0, ge=0, le=200, description="For its change from the last row")
    deviation_bits: int = Field(0, ge=0, le=200, description="For its mean deviation from the expected")
    deviation_rows: float = Field(12, ge=1, description="Rows in that mean")
    resolution: float = Field(0.2, ge=0.01, le=1, description="A bucket's share of the scale")
    day_bits: int = Field(4, ge=0, le=200, description="Active bits for the time of day")
    day_buckets: int = Field(8, ge=2, le=300, description="Buckets in a day")
    week_bits: int = Field(0, ge=0, le=200, description="Active bits for the day of the week")
    feature_bits: int = Field(4, ge=0, le=200, description="For each further column")

    @property
    def block(self) -> int:
        """The inputs for one active bit. Buckets repeat only after several times the scale."""
        return max(self.day_buckets, 32, math.ceil(4 / self.resolution))

    def active_bits(self, features: int) -> int:
        own = self.value_bits + self.change_bits + self.deviation_bits + self.day_bits + self.week_bits
        return own + features * self.feature_bits


class Encoders(NamedTuple):
    block: int
    resolution: float
    deviation_rows: float
    day_buckets: int
    bits: np.ndarray  # [signal] the numbers, then the day, the week and the categories
    extents: np.ndarray  # [number]
    scales: np.ndarray  # [number]

    @staticmethod
    def new(p: EncoderParameters, numbers: int, categories: int) -> Encoders:
        """Return encoders for a value with so many further numbers and categories."""
        own, further = [p.value_bits, p.change_bits, p.deviation_bits], [p.feature_bits]
        bits = np.array([*own, *further * numbers, p.day_bits, p.week_bits, *further * categories])
        states = (np.zeros(OWN_SIGNALS + numbers, kind) for kind in (EXTENT, SCALE))
        return Encoders(p.block, float(p.resolution), float(p.deviation_rows), p.day_buckets, bits, *states)


@kernel
def encode(s: Encoders, rows: np.ndarray, numbers: np.ndarray, categories: np.ndarray, sdrs: SDRs) -> None:
    """Write each row's SDR. A category is any integer that stands for it. NaN and category 0 turn on no bits."""
    end, count = 0, len(s.scales)
    for i, row in enumerate(rows):
        if row.first_season:
            s.extents[DEVIATION].rows, s.scales[DEVIATION].unit = 0, 0
        change = row.value - s.scales[VALUE].last if s.extents[VALUE].rows else 0 * row.value
        mean = s.scales[DEVIATION].last
        mean += (row.value - row.expected - mean) / min(s.extents[DEVIATION].rows + 1, s.deviation_rows)
        own = row.value, change, mean
        first = 0
        for signal, bits in enumerate(s.bits):
            if signal < count:
                value = own[signal] if signal < OWN_SIGNALS else numbers[i, signal - OWN_SIGNALS + 1]
                end = encode_number(s, signal, value, first, sdrs.bits, end)
            elif signal < count + 2:
                phase, buckets = (row.day_phase, s.day_buckets) if signal == count else (row.week_phase, 7)
                for bit in range(0 if math.isnan(phase) else bits):
                    sdrs.bits[end] = (first + bit) * s.block + int(phase * buckets + (bit + 0.5) / bits) % buckets
                    end += 1
            elif categories[i, signal - count - 2]:
                for bit in range(bits):
                    bucket = random_below(np.uint64(categories[i, signal - count - 2]), bit, s.block)
                    sdrs.bits[end] = (first + bit) * s.block + bucket
                    end += 1
            first += bits
        sdrs.starts[i + 1] = end


@step
def encode_number(s: Encoders, signal: int, value: float, first: int, bits: np.ndarray, end: int) -> int:
    """Append a number's bits, and return their end.

    Buckets follow the scale so far. Each bit doubles its buckets at another scale, so the code changes gradually.
    """
    if math.isnan(value):
        return end
    extent, scale, count = s.extents[signal], s.scales[signal], s.bits[signal]
    span = (extent.high - extent.low) ** (1 - SPREAD_SHARE) * (4 * extent.spread) ** SPREAD_SHARE if extent.rows else 0
    scale.last = value
    if not scale.unit:
        scale.origin, scale.unit = extent.mean if extent.rows else value, span
    doublings = math.log2(max(span / scale.unit, 1e-9)) if scale.unit else 0.0
    position = (value - scale.origin) / (scale.unit * s.resolution) if scale.unit else value != scale.origin
    for bit in range(count):
        turn = (bit + 0.5) / count
        level = np.floor(doublings + turn)
        bucket = (np.floor(position * np.exp2(turn - level - 0.5) + (bit + 1) * GOLDEN % 1) + 13 * level) % s.block
        bits[end + bit] = (first + bit) * s.block + (int(bucket) if bucket < s.block else 0)
    include(extent, value, SLOW_ROWS)
    return end + count
