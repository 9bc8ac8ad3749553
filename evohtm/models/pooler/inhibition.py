"""Steps 2 and 3: which columns are active. Of equally excited columns, the first in line wins."""

import numpy as np

from evohtm.models.bits import ONE, lowest_bit, popcount
from evohtm.models.jit import step
from evohtm.models.pooler.state import State
from evohtm.models.simd import LANES, load, maximum, store

CERTAIN = 0x7F800000
"""The excitement of a column that is sure to win: the bits of float32's infinity."""


@step
def keep(s: State, previous: np.ndarray, count: int) -> None:
    """Make the most excited of `count` previous columns win again, as many as `min_stab` asks for.

    This rule is ours. The paper's adds such columns to the winners, so new columns take over within a few cycles.
    """
    wanted = min(count, s.stable_winners)
    if wanted:
        for i in range(count):
            s.contenders[i] = previous[i]
        choose(s, count, wanted, 0)
        for i in range(wanted):
            s.excitement[s.chosen[i]] = CERTAIN


@step
def inhibit(s: State) -> None:
    """Put the k most excited columns at the start of `chosen`."""
    # Deal the columns into groups. If k groups each have a column this excited, no column below it can win.
    width = len(s.excitement)
    groups = min(width, (2 * s.winners // LANES + 1) * LANES)
    for group in range(0, groups, LANES):
        best = load(s.excitement, group)
        for column in range(group + groups, width, groups):
            best = maximum(best, load(s.excitement, column))
        store(s.scores, group, best)
    floor = cutoff(s.scores, groups, s.winners)

    count = 0
    for first in range(0, width, LANES):
        lanes = load(s.excitement, first) >= floor
        end = count + popcount(lanes)
        for _ in range(3):  # Most vectors have few contenders. Writing three regardless saves a branch.
            s.contenders[count] = first + lowest_bit(lanes)
            lanes, count = lanes & (lanes - ONE), count + 1
        while lanes:
            s.contenders[count] = first + lowest_bit(lanes)
            lanes, count = lanes & (lanes - ONE), count + 1
        count = end
    choose(s, count, s.winners, 0)


@step
def stabilize(s: State) -> None:
    """Make the winners active, and hold enough of the last cycle's columns to reach `min_stab`."""
    k, previous = s.winners, s.clock[0].active
    for i in range(k):
        s.won[s.chosen[i]] = 1
    dropped = 0
    for i in range(previous):
        s.contenders[dropped] = s.active[i]
        dropped += 1 - s.won[s.active[i]]
    for i in range(k):
        s.won[s.chosen[i]] = 0

    stability = (previous - dropped) / ((k + previous) / 2)
    held = max(0, min(dropped, s.stable_winners - round(k * stability)))
    if held:
        choose(s, dropped, held, k)
    for i in range(k + held):
        s.active[i] = s.chosen[i]
    s.clock[0].active = k + held


@step
def choose(s: State, count: int, wanted: int, position: int) -> None:
    """Copy the `wanted` most excited of the first `count` contenders into `chosen`, from `position` on."""
    store(s.scores, count & -LANES, -1)
    for i in range(count):
        s.scores[i] = s.excitement[s.contenders[i]]
    floor = cutoff(s.scores, count, wanted)
    ties = wanted - count_at_least(s.scores, count, floor + 1)
    for i in range(count):
        tied = (s.scores[i] == floor) & (ties > 0)
        s.chosen[position] = s.contenders[i]
        position += (s.scores[i] > floor) | tied
        ties -= tied


@step
def cutoff(scores: np.ndarray, count: int, wanted: int) -> int:
    """Return a score that at least `wanted` scores reach and no more than `wanted` exceed, found bit by bit."""
    floor = 0
    for digit in range(30, -1, -1):
        reaching = count_at_least(scores, count, floor | 1 << digit)
        floor |= (reaching >= wanted) << digit
        if reaching == wanted:
            break
    return floor


@step
def count_at_least(scores: np.ndarray, count: int, floor: int) -> int:
    reaching = 0
    for first in range(0, count, LANES):
        reaching += popcount(load(scores, first) >= floor)
    return reaching
