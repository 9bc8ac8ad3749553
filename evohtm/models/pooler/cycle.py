"""The compiled loops over a stream of inputs."""

import numpy as np

from evohtm.models.bits import random_word
from evohtm.models.classifier import Classifier, teach
from evohtm.models.jit import kernel
from evohtm.models.pooler.excitation import excite
from evohtm.models.pooler.inhibition import inhibit, keep, stabilize
from evohtm.models.pooler.learning import average, learn
from evohtm.models.pooler.state import State
from evohtm.models.sdrs import SDRs, active_bits

RESET = -1
"""In a stream of row numbers: forget the active columns, so that none is held across this point."""


@kernel
def train(
    s: State, seed: np.uint64, sdrs: SDRs, stream: np.ndarray, classifier: Classifier, labels: np.ndarray, codes: SDRs
) -> None:
    """Run one cycle for each row number in `stream`. Without labels the classifier is left alone.

    If `codes` has room, it gets each cycle's active columns. The stream must then have no resets.
    """
    clock = s.clock[0]
    for i, row in enumerate(stream):
        if row == RESET:
            clock.active = 0
            continue
        inputs = active_bits(sdrs, row)
        excite(s, inputs, random_word(seed, clock.cycle), active_bits(sdrs, stream[min(i + 1, len(stream) - 1)]))
        if s.keep:
            keep(s, s.active, clock.active)
        inhibit(s)
        stabilize(s)
        learn(s, inputs)
        average(s)
        if len(labels):
            teach(classifier, s.active[: clock.active], labels[row])
        if len(codes.bits):
            codes.starts[i + 1] = codes.starts[i] + clock.active
            for place in range(clock.active):
                codes.bits[codes.starts[i] + place] = s.active[place]
        clock.cycle += 1


@kernel
def infer(
    s: State, sdrs: SDRs, salts: np.ndarray, follows: np.ndarray, previous: np.ndarray, codes: np.ndarray
) -> None:
    """Write each row's winners into `codes`, and learn nothing. A row that `follows` keeps `previous` columns."""
    for row in range(len(codes)):
        excite(s, active_bits(sdrs, row), salts[row], active_bits(sdrs, min(row + 1, len(codes) - 1)))
        if follows[row]:
            keep(s, previous, s.winners)
        inhibit(s)
        for i in range(s.winners):
            codes[row, i] = previous[i] = s.chosen[i]


@kernel
def hash_rows(seed: np.uint64, sdrs: SDRs, salts: np.ndarray) -> None:
    """Give each row a salt that depends on its bits alone."""
    for row in range(len(salts)):
        salts[row] = seed
        for position in active_bits(sdrs, row):
            salts[row] += random_word(seed, position)
