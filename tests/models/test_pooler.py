import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from evohtm import InputError, Pooler
from evohtm.models.classifier import Classifier
from evohtm.models.pooler.state import UNITS
from evohtm.models.sdrs import SDRs
from evohtm.tasks.stability import RandomObjects
from tests.helpers import ROOT
from tests.reference import FixedPointPooler, ReferenceClassifier, dense_synapses

SMALL = {"enc_size": 150, "cols": 77, "col_sparsity": 0.08, "prox_segs": 3, "init_mean": 0.1, "init_std": 0.05}
CASES = {
    "one segment": ({"prox_segs": 1}, 12),
    "8 segments": ({"prox_segs": 8}, 12),
    "9 segments": ({"prox_segs": 9}, 12),
    "16 segments": ({"prox_segs": 16}, 12),
    "whole words": ({"enc_size": 128, "cols": 64, "pool_fraction": 1.0}, 8),
    "several tiles and many winners": ({"cols": 1100, "col_sparsity": 0.07, "prox_segs": 2}, 9),
    "counts above 255": ({"enc_size": 701, "init_mean": 0.3, "pool_fraction": 0.9}, 600),
    "no active input": ({}, 0),
    "no stability": ({"min_stab": 0.0}, 12),
    "full stability": ({"min_stab": 1.0}, 12),
    "keeping some": ({"keep": True}, 12),
    "keeping all": ({"keep": True, "min_stab": 1.0}, 12),
    "smallest dec": ({"dec": 1e-5}, 12),
    "no connection at first": ({"thresh": 0.7}, 12),
    "all connected": ({"thresh": 0.0}, 12),
    "flips everywhere": ({"inc": 0.3, "dec": 0.1, "thresh": 0.01}, 40),
    "quick boosting": ({"alpha": 0.2}, 12),
    "tiny pools": ({"pool_fraction": 0.02}, 30),
    "nearly all columns win": ({"cols": 5, "col_sparsity": 0.9}, 12),
}


def inputs(size, on, count, seed=0):
    rng = np.random.default_rng(seed)
    elements = [rng.choice(size, on, replace=False) for _ in range(20)]
    return [elements[index] for index in rng.integers(20, size=count)]


@pytest.mark.parametrize("case", CASES)
def test_kernel_agrees_with_the_reference_cycle_by_cycle(case):
    changes, on = CASES[case]
    pooler = Pooler(seed=1, **SMALL | changes)
    reference = FixedPointPooler(pooler)
    for cycle, bits in enumerate(inputs(pooler.parameters.enc_size, on, 300)):
        assert pooler.step(bits).tolist() == sorted(reference.step(bits, reference.ties(cycle))), cycle
    assert np.array_equal(dense_synapses(pooler)[1], reference.permanences)
    assert pooler.synapses == reference.by_input.sum() / len(reference.potential)


def test_kernels_agree_on_a_processor_without_extensions(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "tests/models", "-k", "agrees_with_the_reference"]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_smallest_decrement_adds_up():
    pooler = Pooler(enc_size=10, cols=1, prox_segs=1, pool_fraction=1.0, init_mean=0.5, init_std=0.0, dec=1e-5)
    for _ in range(1000):
        pooler.step([])
    assert dense_synapses(pooler)[1] / UNITS == pytest.approx(0.49, abs=2 / UNITS)


def test_new_pools_are_exact_and_unbiased_and_permanences_normal():
    pooler = Pooler(enc_size=100, cols=4000, prox_segs=1, pool_fraction=0.37, init_mean=0.5, init_std=0.1)
    potential, permanences = dense_synapses(pooler)
    assert set(potential.sum(axis=1)) == {37}
    assert potential.mean(axis=0) == pytest.approx(0.37, abs=0.03)
    assert np.quantile(permanences[potential] / UNITS, [0.02275, 0.5, 0.84134]) == pytest.approx(
        [0.3, 0.5, 0.6], abs=0.003
    )


def test_ties_favour_no_column_and_no_pair():
    pooler = Pooler(enc_size=10, cols=50, col_sparsity=0.1, thresh=1.0)
    codes = pooler.infer(SDRs.from_dense(np.zeros((40_000, 10))), np.random.default_rng(0))
    dense = np.eye(50)[codes].sum(axis=1)
    together = dense.T @ dense / len(dense)
    assert together.diagonal() == pytest.approx(0.1, abs=0.007)
    assert together[np.triu_indices(50, 1)] == pytest.approx(0.1 * 4 / 49, abs=0.003)


def test_classifier_matches_the_plain_rule_through_rescaling():
    pooler, twin = (Pooler(**SMALL | {"cols": 6, "col_sparsity": 0.5}) for _ in range(2))
    classifier = Classifier.new(6, 4, np.random.default_rng(0))
    reference = ReferenceClassifier(classifier.weights.T)
    elements, stream = np.array(inputs(150, 12, 8)), np.random.default_rng(1).integers(8, size=60_000)
    pooler.train(SDRs.from_indices(elements), stream, classifier, np.arange(8) // 2)
    for row in stream:
        reference.teach(twin.step(elements[row]), row // 2)
    assert pytest.approx(reference.weights, rel=1e-3, abs=1e-30) == (classifier.weights / classifier.gains).T
    codes = pooler.infer(SDRs.from_indices(elements))
    assert np.array_equal(classifier.predict(codes), reference.predict(codes))


def test_measuring_holds_no_column_and_changes_no_later_training():
    measured, untouched = (Pooler(**SMALL | {"min_stab": 1.0}) for _ in range(2))
    for bits in inputs(150, 12, 50):
        assert len(measured.step(bits[::2], learn=False)) == measured.parameters.winners
        assert np.array_equal(measured.step(bits), untouched.step(bits))


def test_reset_holds_nothing_over():
    pooler, (first, second, third) = Pooler(**SMALL | {"min_stab": 1.0}), np.arange(36).reshape(3, 12)
    pooler.step(first)
    assert len(pooler.step(second)) > pooler.parameters.winners
    pooler.reset()
    assert len(pooler.step(third)) == pooler.parameters.winners


def test_rows_that_follow_keep_columns_without_changing_the_pooler():
    pooler, rows = Pooler(**SMALL | {"min_stab": 0.5}), np.arange(144).reshape(12, 12)
    follows, alone = np.arange(12) % 4 > 0, pooler.infer(SDRs.from_indices(rows))
    codes = pooler.infer(SDRs.from_indices(rows), follows=follows)
    assert np.array_equal(codes[~follows], alone[~follows])
    assert all(np.isin(codes[row], codes[row - 1]).sum() >= 3 for row in np.flatnonzero(follows))
    assert np.array_equal(pooler.infer(SDRs.from_indices(rows[6:]), None, follows[6:], codes[5]), codes[6:])
    assert not pooler.state.clock["active"]


def test_a_saved_pooler_goes_on_exactly():
    pooler, stream = Pooler(**SMALL | {"dec": 1e-5, "alpha": 0.1}), inputs(150, 12, 600)
    for bits in stream[:300]:
        pooler.step(bits)
    pooler.save("pooler.npz")
    loaded = Pooler.load("pooler.npz")
    for bits in stream[300:]:
        assert np.array_equal(loaded.step(bits), pooler.step(bits))
    assert np.array_equal(dense_synapses(loaded)[1], dense_synapses(pooler)[1])


def test_an_input_may_be_indices_or_dense():
    pooler, dense = Pooler(**SMALL), np.arange(150) % 11 == 0
    answers = [pooler.step(bits, learn=False).tolist() for bits in (dense, dense * 1.0, np.flatnonzero(dense)[::-1])]
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize("bits", [[150], [-1], [3, 3], [0.5], [[1, 2]], [True, False]])
def test_a_bad_input_is_refused(bits):
    with pytest.raises(InputError, match="an input"):
        Pooler(**SMALL).step(bits)


def test_memory_mb_is_what_is_allocated():
    Pooler(**SMALL)
    tracemalloc.start()
    model = Pooler(), Classifier.new(2000, 100, np.random.default_rng(0))
    allocated = tracemalloc.get_traced_memory()[0] / 1e6
    tracemalloc.stop()
    assert model
    assert RandomObjects().known_metrics({})["memory_mb"] == pytest.approx(allocated, rel=0.01)
    assert allocated < 64
