import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evohtm
from evohtm import InputError
from evohtm.reporting.run import Run
from tests.tables.samples import TEXT, VARIANTS, with_cell


def test_binary_arrays_go_in_as_they_are():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 5
    np.savez("bits.npz", X=(rng.random((5, 300)) < 0.1)[y] ^ (rng.random((200, 300)) < 0.01), y=y)
    evohtm.init("bits.toml", data="bits.npz")
    assert tomllib.loads(Path("bits.toml").read_text())["fixed"]["encode"] is False
    best = evohtm.run("bits.toml", out="run", generations=4, set={"passes": 5})
    assert best["balanced_accuracy"].item() > 0.95
    evohtm.export("run", output="best.md")
    assert "nearest neighbour" in Path("best.md").read_text()


def test_a_quantity_is_fitted_by_the_network():
    x = np.linspace(0, 1, 400)
    pd.DataFrame({"x": x, "y": np.sin(6 * x)}).to_csv("curve.csv", index=False)
    evohtm.init("curve.toml", data="curve.csv", label="y")
    assert evohtm.run("curve.toml", generations=3)["mse"].item() < 0.02
    with pytest.raises(InputError, match="quantity"):
        evohtm.init("pooler.toml", source="stability", data="curve.csv", label="y")


def test_a_changed_table_stops_a_resume_but_saving_it_another_way_does_not():
    Path("table.csv").write_text(TEXT)
    evohtm.init("space.toml", source="forgetting", data="table.csv", label="kind")
    evohtm.run("space.toml", out="run", population=2, generations=1)
    Path("table.csv").write_text(VARIANTS["decimal commas"])
    evohtm.resume("run", generations=2)
    with_cell("ratio", 0.123).to_csv("table.csv", index=False)
    with pytest.raises(InputError, match="the data has changed"):
        evohtm.resume("run", generations=3)


def test_digits_in_sequence_defeat_an_online_perceptron_but_not_the_network():
    assert evohtm.run("digits-incremental", out="run", population=2, generations=1)["accuracy"].item() > 0.75
    assert Run("run").verdict.baselines["online MLP"]["accuracy"] < 0.2


def test_a_rare_class_is_learned_in_time_order_and_a_better_baseline_is_named():
    rng, minutes = np.random.default_rng(0), np.arange(1500)
    running = minutes % 100 >= 88
    table = pd.DataFrame(rng.random((1500, 3))).assign(minute=minutes, draw=rng.normal(6 * running), kind=running)
    evohtm.init("my.toml", data=table, label="kind")
    assert evohtm.run("my.toml", out="run", trials=1, set={"passes": 1})["balanced_accuracy"].item() > 0.85
    rivals = Run("run").verdict.baselines
    assert list(rivals) == [
        "learning off",
        "majority class",
        "nearest neighbour",
        "logistic regression",
        "random forest",
    ]
    assert (rivals["majority class"]["balanced_accuracy"], rivals["majority class"]["accuracy_stderr"] > 0) == (
        0.5,
        True,
    )
    evohtm.run("my.toml", out="paper", trials=1, set={"passes": 1, "readout": "paper"})
    assert re.search(
        "Clearly better than the recommended genome on balanced_accuracy: .*random forest",
        evohtm.report("paper").read_text(),
    )
