import pickle

import numpy as np
import pytest

from evohtm import InputError, TemporalMemory
from evohtm.models.memory.state import memory_bytes
from tests.streams import reference

SYMBOLS = {name: range(20 * number, 20 * number + 20) for number, name in enumerate("ABCDXY")}
SMALL = {"cols": 24, "cells_per_column": 3, "activation_threshold": 3, "min_threshold": 2, "new_synapses": 5}
SMALL |= {"max_synapses": 7, "max_segments": 2, "initial_permanence": 0.3, "predicted_dec": 0.04}
WIDE = {"cols": 130, "cells_per_column": 1, "activation_threshold": 40, "min_threshold": 42, "new_synapses": 66}
WIDE |= {"max_synapses": 80, "max_segments": 2, "initial_permanence": 0.5, "predicted_dec": 0.2, "permanence_dec": 0.2}


def stream(cols, active, steps):
    """Five patterns, mostly in turn, with some columns out of place."""
    rng = np.random.default_rng(0)
    patterns = rng.random((5, cols))
    for turn in np.cumsum(1 + (rng.random(steps) < 0.15)):
        yield np.argsort(patterns[turn % 5] + rng.normal(0, rng.choice([0.02, 0.1, 0.5]), cols))[:active].tolist()


@pytest.mark.parametrize(("parameters", "active", "steps"), [(SMALL, 6, 400), (WIDE, 70, 40)])
def test_the_kernel_follows_the_plain_rules(parameters, active, steps):
    memory = TemporalMemory(**parameters)
    plain = reference.Memory(memory.parameters)
    for columns in stream(parameters["cols"], active, steps):
        assert memory.step(columns) == plain.step(columns, memory)
        assert (set(memory.active_cells), set(memory.winner_cells)) == (plain.active, plain.winners)
        assert reference.segments_of(memory) == [(s.cell, s.synapses) for s in plain.segments]
        assert set(memory.predicted_columns) == set(map(plain.column, plain.active_segments()))
    assert all(plain.events[event] for event in ("predicted", "punished", "recycled", "died", "made room"))


def predicted_after(memory, word, learn=False):
    memory.reset()
    for name in word:
        memory.step(SYMBOLS[name], learn)
    return "".join(name for name, columns in SYMBOLS.items() if set(columns) & set(memory.predicted_columns))


@pytest.mark.parametrize(("cells", "expected"), [(8, ["D", "Y"]), (1, ["DY", "DY"])])
def test_it_takes_several_cells_to_tell_contexts_apart(cells, expected):
    memory = TemporalMemory(cols=120, cells_per_column=cells, predicted_dec=0.02)
    for word in ["ABCD", "XBCY"] * 60:
        predicted_after(memory, word, learn=True)
    assert [predicted_after(memory, word) for word in ("ABC", "XBC")] == expected


def test_without_learning_no_synapse_changes():
    memory, rows = TemporalMemory(**SMALL), list(stream(24, 6, 200))
    memory.steps(rows[:100])
    before = reference.segments_of(memory)
    assert memory.steps(rows[100:], learn=False).mean() < 1
    assert reference.segments_of(memory) == before


def test_a_saved_memory_goes_on_exactly():
    memory, rows = TemporalMemory(seed=3, **SMALL), list(stream(24, 6, 600))
    memory.steps(rows[:300])
    memory.save("memory.npz")
    copies, expected = (TemporalMemory.load("memory.npz"), pickle.loads(pickle.dumps(memory))), memory.steps(rows[300:])
    for copy in copies:
        assert [copy.step(row) for row in rows[300:]] == expected.tolist()
        assert reference.segments_of(copy) == reference.segments_of(memory)


def test_noise_fills_the_memory_to_its_bound_and_no_further():
    memory = TemporalMemory(**SMALL | {"min_threshold": 5, "activation_threshold": 5, "predicted_dec": 0.0})
    memory.steps(np.argsort(np.random.default_rng(0).random((30_000, 24)))[:, :8])
    clock, arrays = memory.state.clock[0], [part for part in memory.state if isinstance(part, np.ndarray)]
    assert clock["segments"] == 24 * 3 * 2
    assert clock["blocks"] < len(memory.state.blocks)
    assert sum(array.nbytes for array in arrays) <= memory_bytes(24, memory.parameters)


@pytest.mark.parametrize("columns", [[1, 1], [24], [-1], [0.5], [[1, 2]]])
def test_bad_columns_are_refused(columns):
    with pytest.raises(InputError, match="an input"):
        TemporalMemory(**SMALL).step(columns)


def test_a_memory_past_the_limit_is_refused():
    with pytest.raises(InputError, match="lower max_segments"):
        TemporalMemory(cols=100_000, cells_per_column=32, max_segments=255)
