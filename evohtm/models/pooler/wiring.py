"""A new pooler's random pools and permanences, and the connections that follow from them."""

from typing import NamedTuple

import numpy as np

from evohtm.models.bits import ONE, ZERO, bit, lowest_bit, popcount, random_below, random_word
from evohtm.models.jit import kernel
from evohtm.models.pooler.learning import apply_flips, note_flips
from evohtm.models.pooler.state import State
from evohtm.models.simd import LANES, load, round_up


class Fields(NamedTuple):
    """Parts of the input that pools may lie in. Each holds the inputs `origin + offsets`."""

    origins: np.ndarray
    offsets: np.ndarray


def draw_local_pools(pools: np.ndarray, cols: int, fields: Fields, size: int, seed: np.uint64) -> None:
    """Give each row `size` inputs of its column's field. The columns are spread evenly over the fields."""
    within = np.empty((len(pools), round_up(len(fields.offsets)) // 64), np.uint64)
    draw_pools(within, len(fields.offsets), size, seed)
    origins = fields.origins[np.arange(len(pools)) % cols * len(fields.origins) // cols]
    _place_pools(within, origins, fields.offsets, pools)


@kernel
def _place_pools(within: np.ndarray, origins: np.ndarray, offsets: np.ndarray, pools: np.ndarray) -> None:
    for row in range(len(pools)):
        for word in range(within.shape[1]):
            left = within[row, word]
            while left:
                position = origins[row] + offsets[64 * word + lowest_bit(left)]
                pools[row, position >> 6] |= bit(position)
                left &= left - ONE


@kernel
def draw_pools(pools: np.ndarray, inputs: int, size: int, seed: np.uint64) -> None:
    """Give each row exactly `size` of `inputs` bits.

    Bits are tossed a word at a time, then random ones are added or removed until the count is right.
    Neither stage favours any input, so all pools are equally likely.
    """
    odds, drawn, last = round(64 * size / inputs), 0, pools.shape[1] - 1
    for row in range(len(pools)):
        count = 0
        for word in range(last + 1):
            pool = ZERO
            for digit in range(6):  # Each toss halves the chance of a bit, and a set digit adds a half.
                toss, drawn = random_word(seed, drawn), drawn + 1
                pool = pool | toss if odds >> digit & 1 else pool & toss
            pool = ~ZERO if odds == 64 else pool
            pools[row, word] = pool >> np.uint64(-inputs & 63 if word == last else 0)
            count += popcount(pools[row, word])
        while count != size:
            position, drawn = random_below(seed, drawn, inputs), drawn + 1
            present = pools[row, position >> 6] & bit(position) != ZERO
            change = present == (count > size)
            pools[row, position >> 6] ^= bit(position) * np.uint64(change)
            count += change * (1 - 2 * present)


@kernel
def draw_permanences(permanences: np.ndarray, quantiles: np.ndarray, seed: np.uint64) -> None:
    """Fill a flat array with random picks from 65,536 quantiles, four to a random word."""
    for index in range(len(permanences) // 4):
        word = random_word(seed, index)
        for part in range(4):
            permanences[4 * index + part] = quantiles[np.uint16(word >> np.uint64(16 * part))]


@kernel
def connect(s: State) -> None:
    """Set the connection bits, which must be clear, from the permanences."""
    size = s.permanences.shape[1]
    for row in range(len(s.permanences)):
        for synapse in range(0, size, LANES):
            s.synapse_words[synapse >> 6] = load(s.permanences, row * size + synapse) >= s.thresh
        apply_flips(s, note_flips(s, row, row // s.cols * len(s.excitement) + row % s.cols, 0))
