"""Images, views and sequences, from `init` to `apply`, the estimators and the report."""

import cProfile
import pstats
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import evohtm
from evohtm import InputError, StabilityClassifier, StabilityPooler
from evohtm.data import turns
from evohtm.data.loading import load_dataset
from evohtm.tasks.problem import Problem
from evohtm.tasks.scoring import one_shot_hits, step_overlaps

BRIEFLY = {"generations": 1, "population": 2, "workers": 1}


def written(file):
    return tomllib.loads(Path(file).read_text())


def brief_run(file):
    Path(file).write_text(Path(file).read_text().replace("[search]\n", "[search]\nreport_seeds = 2\n"))
    return evohtm.run(file, out="run", **BRIEFLY)


def recordings(seed, subjects):
    """A row alone says nothing: the classes differ only in how fast a wave runs."""
    rng, time = np.random.default_rng(seed), np.arange(200)
    return pd.concat(
        pd.DataFrame(
            {"wave": np.sin(pace * time + 6 * rng.random()), "noise": rng.normal(size=200), "time": time}
        ).assign(subject=f"s{subject}", take=take, pace=name)
        for subject in range(subjects)
        for take, (name, pace) in enumerate(rng.permutation(np.array([("slow", 0.3), ("fast", 0.9)], object)))
    ).reset_index(drop=True)


def test_ties_share_a_one_shot_hit_and_an_unknown_object_has_none():
    likeness = np.array([[2, 0, 0], [1, 1, 0], [0, 0, 5], [3, 3, 3]])
    hits = one_shot_hits(lambda rows: likeness[:, rows], np.arange(3), np.array([0, 1, 0, 7]))
    assert hits == pytest.approx([1, 0.5, 0, 0])


def test_step_overlap_stops_at_a_new_sequence():
    found = step_overlaps(np.array([[1, 2], [2, 3], [3, 2], [2, 3]]), np.array([True, False, False, True]))
    np.testing.assert_array_equal(found, [np.nan, 0.5, 1, np.nan])


def test_stability_and_jumps_are_what_make_one_label_enough():
    problem = Problem.load("views")
    params = problem.space.fixed | problem.space.default_genome

    def accuracy(**changes):
        return problem.experiment.evaluate(params | changes, 0, True)["one_shot_accuracy"]

    baselines = problem.experiment.baselines(params, "one_shot_accuracy")
    rivals = accuracy(min_stab=0.0), accuracy(jump=None), baselines["nearest neighbour"]["one_shot_accuracy"]
    assert accuracy() > 0.8
    assert max(rivals) < 0.6


def test_views_are_learned_without_labels_and_the_estimator_is_that_model():
    data, problem = turns.generate(), Problem.load("views")
    params, training = problem.space.fixed | problem.space.default_genome, data["part"] == "train"
    pooler = StabilityPooler.from_table(params).fit(data["X"][training])
    labelled, asked = (pooler.transform(data["X"][rows]) for rows in (training, ~training))
    hits = one_shot_hits(lambda rows: (asked @ labelled[rows].T).toarray(), data["y"][training], data["y"][~training])
    assert hits.mean() == pytest.approx(problem.experiment.evaluate(params, 0, True)["one_shot_accuracy"], abs=0.06)
    pooler.save("pooler.npz")
    assert (StabilityPooler.load("pooler.npz").transform(data["X"][~training]) != asked).nnz == 0


@pytest.mark.parametrize("roles", [{}, {"sequence": "turn"}, {"order": "time"}])
def test_views_of_each_object_select_even_if_the_objects_come_one_after_another(roles):
    labels, images = np.repeat(np.arange(6), 30), np.random.default_rng(0).random((180, 6, 6))
    np.savez("turns.npz", X=images, y=labels, turn=labels, time=np.arange(180))
    data = load_dataset({"path": "turns.npz"} | roles, Path(), as_stream=True)
    for training, measured in (*data.selection, data.final):
        assert set(labels[training]) == set(labels[measured]) == set(range(6))
        assert (np.diff(training) > 0).all()
    assert (data.rows.sequences is None) == (not roles)


def test_big_endian_images_read_as_others_do():
    labels, images = np.repeat(np.arange(6), 30), np.random.default_rng(0).random((180, 6, 6))
    np.savez("little.npz", X=images, y=labels)
    np.savez("big.npz", X=images.astype(">f8"), y=labels.astype(">i4"))
    little, big = (load_dataset({"path": f"{name}.npz"}, Path()).rows for name in ("little", "big"))
    assert np.array_equal(little.positions, big.positions)
    assert np.array_equal(little.labels, big.labels)


def test_reading_images_takes_calls_in_proportion_to_their_pixels():
    def calls(side):
        np.savez("images.npz", X=np.random.default_rng(0).random((30, side, side)), y=np.arange(30) % 3)
        with cProfile.Profile() as profile:
            load_dataset({"path": "images.npz"}, Path())
        return pstats.Stats(profile).total_calls

    _, small, large = map(calls, (2, 10, 20))  # The first pays for imports.
    assert large < 4.5 * small


def test_a_users_views_go_from_init_to_a_report():
    data = turns.generate()
    rows = data["y"] < 4
    np.savez(
        "turns.npz", X=np.repeat(data["X"][rows, :, 2:, None], 3, axis=3), y=data["y"][rows], part=data["part"][rows]
    )
    evohtm.init("my.toml", source="views", data="turns.npz", label="y", split="part")
    assert written("my.toml")["data"]["shape"] == [20, 18, 3]
    assert brief_run("my.toml")["one_shot_accuracy"].item() > 0.8
    page = evohtm.report("run").read_text()
    assert all(words in page for words in ("What the columns learned", "label spreading", "no stability"))
    predicted = evohtm.apply("run", "turns.npz")
    assert (predicted["prediction"] == predicted["y"].astype(str)).mean() > 0.9
    np.savez("other.npz", X=np.zeros((2, 18, 20, 3)))
    with pytest.raises(InputError, match=r"shape \[18, 20, 3\]"):
        evohtm.apply("run", "other.npz")


def test_images_in_a_csv_file_get_edges_and_the_estimator_takes_them_flat_or_not():
    digits = load_digits(as_frame=True)
    digits.frame.to_csv("digits.csv", index=False)
    evohtm.init("my.toml", data="digits.csv", label="target")
    space = written("my.toml")
    assert (space["data"]["shape"], {"edges", "cell", "radius"} - set(space["genes"])) == ([8, 8], set())
    params = space["fixed"] | {name: gene["default"] for name, gene in space["genes"].items()} | {"passes": 1}
    flat, upright = (
        StabilityClassifier.from_table(params).fit(X[::2], digits.target[::2]) for X in (digits.data, digits.images)
    )
    assert np.array_equal(flat.predict(digits.data[1::2]), upright.predict(digits.images[1::2]))
    assert upright.score(digits.images[1::2], digits.target[1::2]) > 0.96


def test_a_class_that_only_the_past_shows_is_learned_and_applied_in_any_order_of_rows():
    recordings(0, 10).to_csv("waves.csv", index=False)
    evohtm.init("my.toml", data="waves.csv", label="pace", group="subject", sequence="take", order="time")
    best = brief_run("my.toml")
    assert best["accuracy"].item() > 0.9
    evohtm.export("run", output="best.md")
    assert "step_overlap" in Path("best.md").read_text()
    assert "wave change" in evohtm.report("run").read_text()
    new, more = recordings(1, 2), {"carry": True, "stride": 3}
    predicted = evohtm.apply("run", new.drop(columns="pace").sample(frac=1, random_state=0), set=more).sort_index()
    assert (predicted["prediction"] == new["pace"]).mean() > 0.9
    old = pd.read_csv("waves.csv")
    model = StabilityClassifier.from_table(best, **more).fit(old[["wave", "noise"]], old["pace"], old.index // 200)
    assert (model.predict(new[["wave", "noise"]], new.index // 200) == predicted["prediction"]).mean() > 0.99
    with pytest.raises(InputError, match=r"looks at each row's past.*'time'"):
        evohtm.apply("run", new.drop(columns="time"))


def test_rows_that_only_share_a_group_get_no_past():
    recordings(0, 10).drop(columns=["time", "take"]).to_csv("waves.csv", index=False)
    evohtm.init("my.toml", data="waves.csv", label="pace", group="subject")
    assert not {"window", "carry"} & set(written("my.toml")["genes"])


@pytest.mark.parametrize(
    ("space", "changes", "message"),
    [
        ("digits", {"radius": 2}, "need images"),
        ("digits", {"window": 5}, "need rows in order"),
        ("views", {"play": "objects"}, "without labels"),
        ("views", {"encode": False}, "no bits"),
    ],
)
def test_a_parameter_that_does_not_fit_the_data_is_refused(space, changes, message):
    with pytest.raises(InputError, match=message):
        evohtm.evaluate(space, set=changes)


def test_a_shape_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="needs 63 columns"):
        load_dataset({"path": "sklearn:digits", "label": "digit", "shape": [7, 9]}, Path())
