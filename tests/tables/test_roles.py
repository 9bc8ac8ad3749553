import tomllib
from pathlib import Path

import numpy as np
import pytest

import evohtm
from evohtm.reporting.run import Run
from tests.helpers import records
from tests.tables.samples import VARIANTS, clean, load, with_cell


def test_a_code_for_missing_values_is_found_and_written_down():
    coded, empty = (
        clean().assign(ratio=clean()["ratio"].where(np.arange(60) % 9 > 0, code)) for code in (-999, np.nan)
    )
    assert load(coded).settings.missing == {"ratio": [-999]}
    assert load(coded).digest == load(empty).digest != load(coded, missing={}).digest


@pytest.mark.parametrize(
    ("labels", "target"),
    [
        (np.arange(600) % 30, "classes"),
        (np.random.default_rng(0).triangular(10, 40, 75, 600).round(), "quantity"),
        ([f"{n % 7}_{n % 5}" for n in range(600)], "classes"),
    ],
)
def test_classes_are_told_from_a_quantity(labels, target):
    assert load(clean(600).assign(kind=labels)).settings.target == target


def test_identifiers_and_timestamps_are_no_features():
    rows = np.random.default_rng(1).permutation(60)
    extras = {
        "sampleID": rows % 30,
        "n": rows + 100,
        "code": [f"S{n}" for n in rows],
        "when": [f"2024-01-{n % 20 + 1:02} 10:00" for n in rows],
        "seen": 1.7e9 + 37.5 * rows,
        "t": np.arange(60) * 0.02,
        "reaction_time": rows % 7 / 3,
    }
    extras |= {"time": rows % 9 / 2, "key": rows % 12, "sample_no": 410_000 + rows**2, "letter": clean()["kind"] + "!"}
    data = load(clean().assign(**extras), order="")
    assert data.settings.features == ["body size", "ratio", "site", "reaction_time", "time", "key"]
    assert (data.settings.group, data.roles["letter"]) == ("sampleID", "left out as a copy of the label")


def test_init_writes_every_decision_and_a_run_stores_those_that_a_space_leaves_out():
    Path("table.csv").write_text(VARIANTS["decimal commas"])
    evohtm.init("my.toml", source="forgetting", data="table.csv", label="kind")
    written = tomllib.loads(Path("my.toml").read_text())
    assert written["data"].items() >= {"delimiter": ";", "decimal": ",", "categorical": ["site"], "order": ""}.items()
    evohtm.run(written | {"data": {"path": "table.csv", "label": "kind"}}, out="run", trials=2)
    assert Run("run").space.data == written["data"]
    evohtm.run(written | {"data": {"path": clean(), "label": "kind"}}, out="frame", trials=2)
    assert records("frame") == records("run")
    assert evohtm.resume("frame", trials=3)["confirmed"].item()


def test_empty_cells_constant_columns_and_a_class_of_one_row():
    table = with_cell("ratio", "").assign(same=1)
    table.loc[9, ["kind", "ratio"]] = "lonely", "n/a"
    data = load(table)
    assert all(9 in training for training, _ in [*data.selection, data.final])
    assert np.isnan(data.rows.positions[:, 1]).sum() == 2
    assert np.isnan(data.rows.positions[:, 3]).all()
    assert data.notes == [
        "Constant in the training rows, so ignored: same.",
        "2 feature cells are empty, and count as unknown.",
        "Labels with too few rows or groups to test: lonely.",
    ]
