"""Steps 4 and 5: permanences, connections and activity averages."""

import math

import numpy as np

from evohtm.models.bits import ONE, ZERO, bit, deposit, extract, lowest_bit, popcount
from evohtm.models.jit import step
from evohtm.models.pooler.excitation import best_segment
from evohtm.models.pooler.overlap import connection_bit
from evohtm.models.pooler.state import State
from evohtm.models.simd import LANES, load, prefetch, saturating_add, saturating_subtract, store, where

LOOKAHEAD = 2
"""How many segments ahead permanences are fetched, so that memory works while the processor does.

Processors drop requests that come in a burst, so two loops ask for half of a segment each.
"""


@step
def learn(s: State, inputs: np.ndarray) -> None:
    """Teach the best segment of each active column."""
    count = s.clock[0].active
    for i in range(count):
        s.learners[i] = best_segment(s, inputs, s.active[i])
        row = learner(s, i)
        prefetch(s.history, row)
        for word in range(0, s.pools.shape[1] + 7, 8):
            prefetch(s.pools, row * s.pools.shape[1] + word)
    for word in range(len(s.input_words)):
        s.input_words[word] = ZERO
    for position in inputs:
        s.input_words[position >> 6] |= bit(position)

    flips, size = 0, s.permanences.shape[1]
    for i in range(count):
        row, upcoming = learner(s, i), learner(s, min(i + LOOKAHEAD, count - 1)) * size
        find_active_synapses(s, row, upcoming)
        if adapt(s, row, upcoming + size // 2):
            flips = note_flips(s, row, learner_slot(s, i), flips)
    apply_flips(s, flips)


@step
def learner(s: State, i: int) -> int:
    return s.learners[i] * s.cols + s.active[i]


@step
def learner_slot(s: State, i: int) -> int:
    return s.learners[i] * len(s.excitement) + s.active[i]


@step
def find_active_synapses(s: State, row: int, fetch_from: int) -> None:
    """Turn the bit per active input into a bit per synapse, by leaving out what is not in the pool."""
    position, s.synapse_words[0] = 0, ZERO
    for word, pool in enumerate(s.pools[row]):
        prefetch(s.permanences, fetch_from + (position >> 1))
        piece, shift = extract(s.input_words[np.uint64(word)], pool), position & 63
        s.synapse_words[np.uint64(position >> 6)] |= piece << np.uint64(shift)
        s.synapse_words[np.uint64((position >> 6) + 1)] = (piece >> ONE) >> np.uint64(63 - shift)
        position += popcount(pool)


@step
def adapt(s: State, row: int, fetch_from: int) -> bool:
    """Change one segment's permanences, and say whether any crossed the threshold.

    The bits of the active synapses give way to the bits of those that did.
    """
    lessons, size = s.history[row].lessons, s.permanences.shape[1]
    s.history[row].lessons += 1
    inc, dec = whole_units(s.inc, lessons), whole_units(s.dec, lessons)
    any_flipped = ZERO
    for synapse in range(0, size, LANES):
        prefetch(s.permanences, fetch_from + (synapse >> 1))
        before = load(s.permanences, row * size + synapse)
        after = where(
            s.synapse_words[np.uint64(synapse >> 6)], saturating_add(before, inc), saturating_subtract(before, dec)
        )
        store(s.permanences, row * size + synapse, after)
        flipped = (before >= s.thresh) ^ (after >= s.thresh)
        s.synapse_words[np.uint64(synapse >> 6)] = flipped
        any_flipped |= flipped
    return any_flipped != ZERO


@step
def whole_units(rate: float, lessons: int) -> int:
    """Return this lesson's share of a fractional rate. Remainders add up, so a rate below one unit still acts."""
    return int(rate * (lessons + 1)) - int(rate * lessons)


@step
def note_flips(s: State, row: int, slot: int, flips: int) -> int:
    """Turn the bits of flipped synapses back into bits of inputs, and append them to `flips`."""
    position, target = 0, connection_bit(slot) << 32
    for word in range(len(s.input_words)):
        pool, shift = s.pools[row, word], np.uint64(position & 63)
        low, high = s.synapse_words[position >> 6], s.synapse_words[(position >> 6) + 1]
        flipped = deposit((low >> shift) | ((high << ONE) << (np.uint64(63) - shift)), pool)
        s.flips[np.uint64(flips), 0], s.flips[np.uint64(flips), 1] = flipped, target + word
        flips += flipped != ZERO
        position += popcount(pool)
    return flips


@step
def apply_flips(s: State, flips: int) -> None:
    entry = 0
    while entry < flips:
        flipped, place = s.flips[entry, 0], np.int64(s.flips[entry, 1])
        word, target = place & 0xFFFFFFFF, place >> 32
        s.connections[64 * word + lowest_bit(flipped), target >> 6] ^= bit(target)
        s.flips[entry, 0] = flipped = flipped & (flipped - ONE)
        entry += flipped == ZERO


@step
def average(s: State) -> None:
    """Update the activity averages. All of them decay alike, so one shared factor does that."""
    clock = s.clock[0]
    clock.decay *= 1 - s.alpha
    gain = s.alpha / clock.decay
    for i in range(clock.active):
        history = s.history[learner(s, i)]
        history.frequency += gain
        s.log_frequencies[learner_slot(s, i)] = math.log(history.frequency)
    if clock.decay < 1e-12:  # Fold the factor in, before float32 logarithms lose their precision.
        for slot in range(0, len(s.log_frequencies), LANES):
            store(s.log_frequencies, slot, load(s.log_frequencies, slot) + math.log(clock.decay))
        for row in range(len(s.history)):
            s.history[row].frequency = max(s.history[row].frequency * clock.decay, 1e-250)
        clock.decay = 1.0
