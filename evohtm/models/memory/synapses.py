"""Adding and removing synapses, and finding those that active cells feed.

Each cell keeps a list of the synapses that it feeds, so that a step visits only those of the active cells.
"""

import numpy as np

from evohtm.models.bits import ONE, ZERO, lowest_bit
from evohtm.models.jit import step
from evohtm.models.memory.state import BLOCK, State
from evohtm.models.simd import LANES, load, prefetch, store


@step
def link(s: State, segment: int, synapse: int) -> None:
    """Enter a synapse in the list of its source."""
    entries, clock = s.lists[s.sources[segment, synapse]], s.clock[0]
    if entries.length % BLOCK == 0:
        block = clock.free_block
        if block:
            clock.free_block = s.next_block[block]
        else:
            block = clock.blocks = clock.blocks + 1
        s.next_block[block], entries.block = entries.block, block
    s.blocks[entries.block, entries.length % BLOCK] = segment * s.sources.shape[1] + synapse
    s.places[segment, synapse] = entries.block * BLOCK + entries.length % BLOCK
    entries.length += 1


@step
def remove(s: State, segment: int, first: int, chosen: np.uint64) -> None:
    """Remove the synapses from `first` on whose bits are set. The last entry of each list fills the gap."""
    while chosen:
        synapse, chosen = np.uint64(first + lowest_bit(chosen)), chosen & (chosen - ONE)
        entries, place = s.lists[s.sources[segment, synapse]], s.places[segment, synapse]
        s.permanences[segment, synapse] = 0
        entries.length -= 1
        block = entries.block
        s.blocks.flat[place] = last = s.blocks[block, entries.length % BLOCK]
        s.places.flat[last] = place
        if entries.length % BLOCK == 0:
            entries.block, s.next_block[block] = s.next_block[block], s.clock[0].free_block
            s.clock[0].free_block = block


@step
def present(s: State, segment: int, first: int) -> np.uint64:
    """Return a bit for each synapse that exists, from `first` on."""
    return load(s.permanences, segment * s.permanences.shape[1] + first) > 0


@step
def count_active_synapses(s: State) -> None:
    """Fill `counts`. The lists' blocks go through a queue, so that each can be fetched well before it is read."""
    for first in range(0, s.clock[0].segments, LANES):
        store(s.counts, first, 0)
    shift = np.uint32(lowest_bit(np.uint64(s.sources.shape[1])))
    queued = 0
    for cell in s.active[: s.clock[0].active]:
        prefetch(s.blocks, s.lists[cell].block * BLOCK)
    for cell in s.active[: s.clock[0].active]:
        entries = s.lists[cell]
        if entries.length:
            queued = enqueue(s, s.next_block[entries.block], queued)
            for entry in range((entries.length - 1) % BLOCK + 1):
                s.counts[s.blocks[entries.block, entry] >> shift] += 1
    for done, block in enumerate(s.found):
        if done == queued:
            break
        queued = enqueue(s, s.next_block[block], queued)
        for entry in range(BLOCK):
            s.counts[s.blocks[block, entry] >> shift] += 1


@step
def enqueue(s: State, block: int, queued: int) -> int:
    prefetch(s.blocks, block * BLOCK)
    prefetch(s.blocks, block * BLOCK + BLOCK // 2)
    s.found[queued] = block
    return queued + (block != 0)


@step
def find_hits(s: State, segment: int) -> None:
    """Fill in the segment's `hits`."""
    for word in range(s.hits.shape[1]):
        hits = ZERO
        for lane in range(LANES):
            hits |= np.uint64(s.was_active[s.sources[segment, word * LANES + lane]]) << np.uint64(lane)
        s.hits[segment, word] = hits & present(s, segment, word * LANES)
