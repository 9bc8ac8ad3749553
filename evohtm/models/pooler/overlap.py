"""Counting each segment's connected synapses on active inputs, a tile of 512 segments at a time."""

import numpy as np

from evohtm.models.bits import ZERO, bit_length
from evohtm.models.jit import step
from evohtm.models.pooler.state import State
from evohtm.models.simd import WORDS, Vector, load, load_bytes, store, to_float


@step
def count_overlaps(s: State, inputs: np.ndarray) -> None:
    """Leave the counts in `counts`, a byte per slot and base-256 digit."""
    size = 8 * byte_digits(inputs) * s.connections.shape[1]
    for plane in range(0, size, WORDS):
        store(s.counts, plane, ZERO)
    for first in range(0, len(inputs), 8):
        add_eight_inputs(s, inputs[first:], bit_length(min(first + 8, len(inputs))))
    for tile in range(0, size, 8 * WORDS):
        transpose(s.counts, tile)


@step
def byte_digits(inputs: np.ndarray) -> int:
    """Return how many base-256 digits an overlap with these inputs may have."""
    return (bit_length(len(inputs) | 1) + 7) >> 3


@step
def add_eight_inputs(s: State, inputs: np.ndarray, digits: int) -> None:
    """Add to the counts through a tree of carry-save adders. A tile has a vector per binary digit."""
    table, words = s.connections, s.connections.shape[1]
    a, b, c, d = four_rows(table, inputs, 0)
    e, f, g, h = four_rows(table, inputs, 4)
    for word in range(0, words, WORDS):
        tile = 8 * word
        ones, twos, fours = load(s.counts, tile), load(s.counts, tile + WORDS), load(s.counts, tile + 2 * WORDS)
        ones, two_ab = full_adder(ones, load(table, a + word), load(table, b + word))
        ones, two_cd = full_adder(ones, load(table, c + word), load(table, d + word))
        ones, two_ef = full_adder(ones, load(table, e + word), load(table, f + word))
        ones, two_gh = full_adder(ones, load(table, g + word), load(table, h + word))
        twos, four_abcd = full_adder(twos, two_ab, two_cd)
        twos, four_efgh = full_adder(twos, two_ef, two_gh)
        fours, carry = full_adder(fours, four_abcd, four_efgh)
        store(s.counts, tile, ones)
        store(s.counts, tile + WORDS, twos)
        store(s.counts, tile + 2 * WORDS, fours)
        for digit in range(3, digits):
            position = (digit & -8) * words + tile + (digit & 7) * WORDS
            plane = load(s.counts, position)
            store(s.counts, position, plane ^ carry)
            carry = plane & carry


@step
def four_rows(connections: np.ndarray, inputs: np.ndarray, first: int) -> tuple[int, int, int, int]:
    """Return where four inputs' connection bits start. Past the last input it is the spare, empty row."""

    def start(i: int) -> int:
        return (inputs[i] if i < len(inputs) else len(connections) - 1) * connections.shape[1]

    return start(first), start(first + 1), start(first + 2), start(first + 3)


@step
def full_adder(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector]:
    return a ^ b ^ c, (a & b) | ((a ^ b) & c)


@step
def transpose(counts: np.ndarray, tile: int) -> None:
    """Turn eight vectors of binary digits into bytes: bit j of vector i becomes bit i of vector j, per byte."""
    for distance, mask in ((4, 0x0F0F0F0F0F0F0F0F), (2, 0x3333333333333333), (1, 0x5555555555555555)):
        for pair in range(4):
            first = tile + (pair + (pair & -distance)) * WORDS
            low, high = load(counts, first), load(counts, first + distance * WORDS)
            store(counts, first, (low & mask) | ((high << distance) & ~mask))
            store(counts, first + distance * WORDS, ((low >> distance) & mask) | (high & ~mask))


@step
def connection_bit(slot: int) -> int:
    """Return which bit of an input's row stands for a slot, so that `transpose` leaves the slots in order."""
    return (slot & -512) | (slot & 63) << 3 | (slot >> 6 & 7)


@step
def overlaps(s: State, digits: int, slot: int) -> Vector:
    """Return the counts of the slots from `slot` on."""
    count = to_float(load_bytes(s.counts, slot))
    for digit in range(1, digits):
        count = count + to_float(load_bytes(s.counts, 8 * digit * s.counts.shape[1] + slot)) * (1 << 8 * digit)
    return count
