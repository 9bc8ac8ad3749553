"""One step of the temporal memory, as docs/streams.md numbers it, and the compiled loop over a stream."""

import numpy as np

from evohtm.models.bits import ONE, lowest_bit, popcount, random_below, random_word
from evohtm.models.jit import kernel, step
from evohtm.models.memory.learning import adapt, grow, new_segment
from evohtm.models.memory.state import State
from evohtm.models.memory.synapses import count_active_synapses, find_hits, link
from evohtm.models.sdrs import SDRs, active_bits
from evohtm.models.simd import LANES, load, prefetch

NONE = -1


@kernel
def run(s: State, sdrs: SDRs, learning: bool, anomalies: np.ndarray, winners: np.ndarray) -> None:
    """Take a step for each row of active columns. `winners` gets a winner of each column, in the order of the bits."""
    for row in range(len(anomalies)):
        columns, salt = active_bits(sdrs, row), random_word(np.uint64(s.seed), s.clock[0].step)
        matches = begin(s, columns)
        predicted, learners = activate_predicted_cells(s, matches)  # 1
        bursting, learners = burst(s, columns, predicted, learners, learning, salt)  # 2
        if learning:
            learn(s, learners, salt)  # 3, with the limits of 5
            punish(s, matches)  # 4
        anomalies[row] = bursting / max(1, len(columns))  # 6
        for i, column in enumerate(columns):
            winners[sdrs.starts[row] + i], s.columns[column].active = s.columns[column].winner, False
        advance(s, predicted + bursting * s.cells_per_column, predicted + bursting, salt)


@step
def begin(s: State, columns: np.ndarray) -> int:
    """Mark the active columns, and list in `found` the segments that may be matching or active. Returns how many."""
    for column in columns:
        state = s.columns[column]
        state.active, state.best, state.winner = True, NONE, NONE
    count_active_synapses(s)
    matches = 0
    for first in range(0, s.clock[0].segments, LANES):
        lanes = load(s.counts, first) >= min(s.min_threshold, s.activation_threshold)
        while lanes:
            s.found[matches], matches, lanes = first + lowest_bit(lanes), matches + 1, lanes & (lanes - ONE)
    return matches


@step
def is_active(s: State, segment: int) -> bool:
    """Whether enough of a segment's connected synapses come from active cells."""
    if s.counts[segment] < s.activation_threshold:
        return False
    find_hits(s, segment)
    count = 0
    for word in range(s.hits.shape[1]):
        connected = load(s.permanences, segment * s.permanences.shape[1] + word * LANES) >= s.connected_permanence
        count += popcount(s.hits[segment, word] & connected)
    return count >= s.activation_threshold


@step
def activate_predicted_cells(s: State, matches: int) -> tuple[int, int]:
    """Step 1: in active columns, the owners of active segments are active and win. Returns how many of each."""
    candidates, predicted, learners = 0, 0, 0
    for segment in s.found[:matches]:
        s.learners[candidates] = segment
        candidates += s.columns[s.owners[segment].column].active
    for segment in s.learners[:candidates]:
        for first in range(0, LANES, 16):
            prefetch(s.sources, segment * s.sources.shape[1] + first)
            prefetch(s.permanences, segment * s.sources.shape[1] + first)
    for segment in s.learners[:candidates]:
        cell, column = s.owners[segment].cell, s.columns[s.owners[segment].column]
        if is_active(s, segment):
            s.learners[learners], learners, column.winner = segment, learners + 1, cell
            if s.marks[cell].active != s.clock[0].step:
                s.marks[cell].active = s.clock[0].step
                s.new_active[predicted] = s.new_winners[predicted] = cell
                predicted += 1
        elif s.counts[segment] >= s.min_threshold and (
            column.best == NONE or s.counts[segment] > s.counts[column.best]
        ):
            column.best = segment
    return predicted, learners


@step
def burst(
    s: State, columns: np.ndarray, predicted: int, learners: int, learning: bool, salt: np.uint64
) -> tuple[int, int]:
    """Step 2: any other active column bursts, and picks a winner. Returns how many did, and the count of learners."""
    bursting, size = 0, s.cells_per_column
    for column in columns:
        state = s.columns[column]
        if state.winner != NONE:
            continue
        for i in range(size):
            s.new_active[np.uint64(predicted + bursting * size + i)] = column * size + i
        segment = state.best
        if segment != NONE:
            state.winner = s.owners[segment].cell
            find_hits(s, segment)
        else:
            state.winner = least_used_cell(s, column, salt)
            segment = new_segment(s, state.winner, column) if learning and s.clock[0].winners else NONE
        if segment != NONE:
            s.learners[learners], learners = segment, learners + 1
        s.new_winners[predicted + bursting], bursting = state.winner, bursting + 1
    return bursting, learners


@step
def least_used_cell(s: State, column: int, salt: np.uint64) -> int:
    """Return the column's cell with the fewest segments: of several, the first from a random one on."""
    first, size = column * s.cells_per_column, s.cells_per_column
    best = cell = first + random_below(~salt, column, size)
    for _ in range(size - 1):
        cell = cell + 1 if cell + 1 < first + size else first
        best = cell if s.segments[cell, 0] < s.segments[best, 0] else best
    return best


@step
def learn(s: State, learners: int, salt: np.uint64) -> None:
    """Step 3: the winners' segments adapt to the last step's cells, and grow."""
    for segment in s.learners[:learners]:
        s.owners[segment].used = s.clock[0].step
        adapt(s, segment, s.permanence_inc, 0, s.permanence_dec)
        grow(s, segment, salt)


@step
def punish(s: State, matches: int) -> None:
    """Step 4: segments that matched in a column that stayed inactive lose `predicted_dec`."""
    for segment in s.found[: matches if s.predicted_dec else 0]:
        if s.counts[segment] >= s.min_threshold and not s.columns[s.owners[segment].column].active:
            find_hits(s, segment)
            adapt(s, segment, 0, s.predicted_dec, 0)


@step
def advance(s: State, active: int, winners: int, salt: np.uint64) -> None:
    """Make this step the last one, with its winners shuffled."""
    clock = s.clock[0]
    for cell in s.active[: clock.active]:
        s.was_active[cell] = False
    for i, cell in enumerate(s.new_active[:active]):
        s.active[i], s.was_active[cell] = cell, True
    for i, cell in enumerate(s.new_winners[:winners]):
        other = random_below(salt, -2 - i, i + 1)
        s.winners[i] = s.winners[other]
        s.winners[other], s.marks[cell].won = cell, clock.step
    clock.step, clock.active, clock.winners = clock.step + 1, active, winners


@kernel
def predict(s: State, cells: np.ndarray) -> None:
    """Mark the cells that have an active segment."""
    for segment in s.found[: begin(s, s.active[:0])]:
        cells[s.owners[segment].cell] |= is_active(s, segment)


@kernel
def rebuild_indexes(s: State) -> None:
    """Fill in the indexes, which must be empty, of a memory that was loaded."""
    clock = s.clock[0]
    for cell in s.active[: clock.active]:
        s.was_active[cell] = True
    for cell in s.winners[: clock.winners]:
        s.marks[cell].won = clock.step - 1
    for segment in range(clock.segments):
        cell = s.owners[segment].cell
        s.segments[cell, 0] += 1
        s.segments[cell, s.segments[cell, 0]] = segment
        for synapse in range(s.permanences.shape[1]):
            if s.permanences[segment, synapse]:
                link(s, segment, synapse)
