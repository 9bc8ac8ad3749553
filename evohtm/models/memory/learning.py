"""How one segment learns, and how segments and synapses make room."""

import numpy as np

from evohtm.models.bits import ONE, ZERO, bit, lowest_bit, popcount, random_below
from evohtm.models.jit import step
from evohtm.models.memory.state import UNITS, State
from evohtm.models.memory.synapses import link, present, remove
from evohtm.models.simd import LANES, load, saturating_add, saturating_subtract, store, where


@step
def adapt(s: State, segment: int, gain: int, active_loss: int, other_loss: int) -> None:
    """Change the permanences of a segment whose `hits` are known. A synapse at 0 goes."""
    for word in range(s.hits.shape[1]):
        place = segment * s.permanences.shape[1] + word * LANES
        before = load(s.permanences, place)
        active = saturating_subtract(saturating_add(before, gain), active_loss)
        after = where(
            s.hits[segment, word], where(active > UNITS, UNITS, active), saturating_subtract(before, other_loss)
        )
        store(s.permanences, place, after)
        remove(s, segment, word * LANES, (before > 0) & ~(after > 0))


@step
def grow(s: State, segment: int, salt: np.uint64) -> None:
    """Add synapses from the last step's winners, until `new_synapses` are from active cells.

    The winners are in random order, and each segment starts at a random one.
    """
    clock, wanted = s.clock[0], s.new_synapses - s.counts[segment]
    if wanted <= 0:
        return
    clock.growths += 1
    size, unconnected = 0, clock.winners
    for word in range(s.hits.shape[1]):
        size, hits = size + popcount(present(s, segment, word * LANES)), s.hits[segment, word]
        while hits:
            mark, hits = s.marks[s.sources[segment, word * LANES + lowest_bit(hits)]], hits & (hits - ONE)
            mark.growth = clock.growths
            unconnected -= mark.won == clock.step - 1
    wanted = min(wanted, unconnected)
    remove_weakest(s, segment, size + wanted - s.max_synapses)
    turn = random_below(salt, segment, clock.winners)
    for first in range(0, s.permanences.shape[1], LANES):
        free = ~present(s, segment, first)
        while free and wanted:
            cell, turn = s.winners[np.uint64(turn)], turn + 1 if turn + 1 < clock.winners else 0
            if s.marks[cell].growth != clock.growths:
                synapse, free, wanted = first + lowest_bit(free), free & (free - ONE), wanted - 1
                s.sources[segment, synapse], s.permanences[segment, synapse] = cell, s.initial_permanence
                link(s, segment, synapse)


@step
def remove_weakest(s: State, segment: int, count: int) -> None:
    """Remove the `count` weakest synapses that are not from active cells. Of equal ones, the first go."""
    if count <= 0:
        return
    level = 0  # The highest permanence that fewer than `count` lie below, found bit by bit.
    for digit in range(15, -1, -1):
        below = 0
        for word in range(s.hits.shape[1]):
            below += popcount(inactive_below(s, segment, word, level | 1 << digit))
        level |= (below < count) << digit
    for limit in (level, level + 1):
        for word in range(s.hits.shape[1]):
            weak = inactive_below(s, segment, word, limit)
            while weak and count:
                remove(s, segment, word * LANES, bit(lowest_bit(weak)))
                weak, count = weak & (weak - ONE), count - 1


@step
def inactive_below(s: State, segment: int, word: int, limit: int) -> np.uint64:
    permanences = load(s.permanences, segment * s.permanences.shape[1] + word * LANES)
    return (permanences > 0) & ~(permanences >= limit) & ~s.hits[segment, word]


@step
def new_segment(s: State, cell: int, column: int) -> int:
    """Return an empty segment of a cell: a new one or, at `max_segments`, its least recently used."""
    count, clock = s.segments[cell, 0], s.clock[0]
    if count < s.segments.shape[1] - 1:
        segment, clock.segments = clock.segments, clock.segments + 1
        s.segments[cell, 0], s.segments[cell, count + 1] = count + 1, segment
        s.owners[segment].cell, s.owners[segment].column = cell, column
    else:
        segment = s.segments[cell, 1]
        for other in s.segments[cell, 2:]:
            segment = other if s.owners[other].used < s.owners[segment].used else segment
    s.counts[segment] = 0
    for word in range(s.hits.shape[1]):
        remove(s, segment, word * LANES, present(s, segment, word * LANES))
        s.hits[segment, word] = ZERO
    return segment
