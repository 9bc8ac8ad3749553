import numpy as np
import pandas as pd
import pytest

import evohtm
from evohtm import InputError
from evohtm.tasks.problem import Problem
from tests.tables.samples import clean, load


@pytest.mark.parametrize("leak", ["copies", "subject", "unnamed subject", "time"])
def test_what_is_alike_stays_on_one_side_of_every_split(leak):
    unit, rng = np.repeat(np.arange(60), 5), np.random.default_rng(0)
    table = clean().iloc[unit].reset_index(drop=True)
    table["ratio"] += rng.random(300).round(3) / 10 * (leak != "copies")
    extra = {"subject": {"Patient": unit}, "unnamed subject": {"rig": [f"r{n}" for n in unit]}}.get(leak, {})
    extra |= {"at": pd.Timestamp("2024-01-01") + pd.to_timedelta(unit, "h")} if leak == "time" else {}
    shuffled = rng.permutation(300)
    data = load(table.assign(**extra).iloc[shuffled])
    assert len(data.selection) > 1
    for training, measured in [*data.selection, data.final]:
        assert not set(unit[shuffled][training]) & set(unit[shuffled][measured])
        assert leak != "time" or unit[shuffled][training].max() < unit[shuffled][measured].min()
    assert not set(data.final[1]) & {row for split in data.selection for part in split for row in part}


def test_a_frames_own_split_and_recordings_are_kept():
    table = clean().assign(
        part=["Train"] * 36 + ["select"] * 12 + ["test"] * 12, take=np.arange(60) // 6, at=np.arange(60) % 6
    )
    roles = evohtm.init("my.toml", data=table, label="kind", split="part", sequence="take", order="at")
    assert roles["role"].tolist()[3:] == ["label", "split", "sequence", "order"]
    [(training, test)] = Problem.load("my.toml").experiment.data.splits(held_out=True)
    assert (training.sequences.tolist(), test.sequences.tolist()) == (
        list(table["take"][:36]),
        list(table["take"][48:]),
    )
    data = load(table.replace("select", "train"), features=["ratio"])
    assert (data.final[1].tolist(), len(data.selection)) == (list(range(48, 60)), 5)
    with pytest.raises(InputError, match=r"line 8, column 'at'.*data\.sequence"):
        load(table.assign(who=np.arange(60) // 12), group="who", order="at")


def test_no_group_is_split_and_its_rows_are_played_in_time_order():
    table = clean().assign(who=np.arange(60) % 10, at=np.arange(60)[::-1], ratio=np.arange(60)[::-1] / 100)
    data = load(table, group="who", order="at", features=["ratio", "who", "at"])
    assert data.settings.features == ["ratio"]
    parts = [data.rows.take(rows) for rows in (*data.selection[0], data.final[1])]
    assert [len(set(rows.sequences)) for rows in parts] == [6, 2, 2]
    assert len({group for rows in parts for group in rows.sequences}) == 10
    assert (np.diff(parts[0].positions.reshape(6, 6), axis=1) > 0).all()


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M:%S"])
def test_the_latest_rows_are_the_test_and_do_not_shape_the_encoder(form):
    days = np.random.default_rng(0).permutation(60)
    table = clean().assign(
        day=(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime(form), ratio=days + 0.5
    )
    data = load(table, order="day")
    assert (data.scales.low[1], data.scales.span[1]) == (0.5, 47)
    assert [(len(training), len(measured)) for training, measured in data.selection] == [(36, 12), (24, 12), (12, 12)]
    assert data.rows.positions[data.final[1], 1].tolist() == [1] * 12


def test_the_search_never_sees_the_test_rows():
    def search(name, table):
        table.to_csv(f"{name}.csv", index=False)
        evohtm.init(f"{name}.toml", data=f"{name}.csv", label="kind", order="at")
        best = evohtm.run(f"{name}.toml", out=name, population=4, generations=2, set={"cols": 200, "passes": 10})
        return evohtm.export(name, all=True).drop(columns="seconds"), best["accuracy"].item()

    table = clean(100).assign(at=range(100))
    trials, accuracy = search("honest", table)
    table.loc[80:, "kind"] = np.roll(table.loc[80:, "kind"], 1)
    same_trials, spoiled = search("spoiled", table)
    assert trials.equals(same_trials)
    assert accuracy > 0.6 > 0.3 > spoiled


def test_held_out_rows_of_one_class_are_refused():
    table = clean().assign(at=range(60))
    table.loc[12:47, "kind"] = "7"
    with pytest.raises(InputError, match="rows to select on all have the label '7'"):
        load(table, order="at").require_classes()


def test_a_stretch_of_time_with_one_class_still_selects():
    kinds = [*"ab" * 100, *"a" * 200, *"ab" * 50]
    data = load(clean(500).assign(kind=kinds, time=range(500)), order="time")
    assert [(len(training), len(measured)) for training, measured in data.selection] == [(100, 300)]
