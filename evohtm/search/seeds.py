"""Every seed follows from the run's seed and a trial's place, never from a worker or the clock."""

import enum

import numpy as np


class Purpose(enum.IntEnum):
    SEARCH = 0
    RACE = 1
    REPORT = 2
    BREEDING = 3


def seeds(run_seed: int, purpose: Purpose, first: int, count: int) -> list[int]:
    """Seeds below 2³¹. Their two low bits hold the purpose, so no two purposes share one."""
    start = int(np.random.SeedSequence(run_seed).generate_state(1)[0])
    return [(start + index) % 2**29 * 4 + purpose for index in range(first, first + count)]
