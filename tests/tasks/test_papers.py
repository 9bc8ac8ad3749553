import itertools
from pathlib import Path

import numpy as np
import pytest

import evohtm
from evohtm.models import ordering
from evohtm.models.sdrs import add_random_bits
from evohtm.tasks.scoring import accuracies, overlaps


def test_the_stability_tables_reproduce_at_full_size():
    results = evohtm.reproduce("stability").set_index(["table", "training", "metric"])
    assert len(results) == 24
    assert results["within tolerance"].all(), results
    assert results.loc[("Table 2: the published genome", "after", "intra_overlap"), "evohtm"] == pytest.approx(
        0.1228, rel=0.08
    )


def test_the_forgetting_study_reproduces():
    errors = evohtm.reproduce("forgetting", out="out").set_index("network").drop(columns="table")
    assert errors.loc["SDR-RBF", "16"] <= 0.01
    assert errors.loc["SDR-RBF", "256"] <= 0.004
    assert errors.loc["stochastic, rate 0.01", "256"] < 0.3
    known = {"plain": (0.47, 0.71), "sharpened": (0.51, 0.48), "pre-trained": (0.68, 0.68), "stochastic": (0.47, 0.38)}
    for network, expected in known.items():
        assert tuple(errors.loc[network, ["16", "256"]]) == pytest.approx(expected, rel=0.25)
    assert Path("out/forgetting.png").read_bytes().startswith(b"\x89PNG")


def test_forgetting_is_the_rise_in_error_on_the_first_half():
    assert evohtm.evaluate("forgetting", repeats=5).loc["forgetting", "mean"] == pytest.approx(0.168 - 0.015, rel=0.4)


def test_a_diverging_genome_is_a_failed_trial_and_a_baseline_can_be_tuned():
    space = {
        "experiment": "forgetting",
        "objectives": {"mse": {"goal": "min"}},
        "search": {"population": 2, "generations": 1},
    }
    evohtm.run(space | {"fixed": {"c1": 1}, "genes": {"eta": {"choices": [0.001, 0.5]}}}, out="diverging")
    assert evohtm.export("diverging", all=True).set_index("eta")["status"].to_dict() == {0.001: "ok", 0.5: "error"}
    baseline = {"fixed": {"network": "stochastic", "passes": 128}, "genes": {"rate": {"choices": [1e-4, 0.01]}}}
    assert evohtm.run(space | baseline)["rate"].item() == 0.01


def test_overlaps_equal_the_means_over_all_pairs():
    rng = np.random.default_rng(0)
    codes, labels = add_random_bits(np.empty((40, 0)), 5, 30, rng), rng.integers(6, size=40)
    shared = {True: [], False: []}
    for a, b in itertools.combinations(range(40), 2):
        shared[labels[a] == labels[b]].append(len(set(codes[a]) & set(codes[b])) / 5)
    assert overlaps(codes, labels) == pytest.approx(
        {"intra_overlap": np.mean(shared[True]), "inter_overlap": np.mean(shared[False])}
    )


def test_balanced_accuracy_weighs_classes_alike():
    assert accuracies(np.array([0, 0, 0, 7]), np.zeros(4)) == {"accuracy": 0.75, "balanced_accuracy": 0.5}


def test_streams_dwell_on_an_object_or_reset_between_groups():
    labels = np.array([2, 0, 2, 0, 5])
    stream = ordering.by_object(labels, 600, 3, np.random.default_rng(0))
    assert set(stream) == set(range(5))
    assert (np.ptp(labels[stream].reshape(-1, 3), axis=1) == 0).all()
    assert ordering.in_order(ordering.sequence_starts(3, np.array([4, 4, 1])), 2).tolist() == [-1, 0, 1, -1, 2] * 2
