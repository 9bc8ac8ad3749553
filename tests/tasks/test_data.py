from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evohtm
from evohtm import InputError
from evohtm.data.parsing import load_dataset
from evohtm.reporting.run import Run
from evohtm.tasks.problem import Problem

LABELS = ["NA", "007", "7", "été"]


def clean(rows=60):
    rng = np.random.default_rng(0)
    kinds = np.arange(rows) % 4
    return pd.DataFrame(
        {
            "body size": (kinds * 700 + rng.normal(0, 50, rows)).round(2),
            "ratio": rng.random(rows).round(3),
            "site": rng.choice(["north", "NA", "süd"], rows),
            "kind": np.array(LABELS)[kinds],
        }
    )


def load(content, **settings):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    Path("table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_dataset({"path": "table.csv", "label": "kind"} | settings, Path())


def with_cell(column, value, row=5):
    table = clean().astype(object)
    table.loc[row, column] = value
    return table


TEXT = clean().to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)
VARIANTS = {
    "byte-order mark": "\ufeff" + TEXT,
    "CRLF": TEXT.replace("\n", "\r\n"),
    "tabs": TEXT.replace(",", "\t"),
    "semicolons": TEXT.replace(",", ";"),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "quoted decimal commas": clean().to_csv(index=False, decimal=","),
    "thousands": clean().assign(**{"body size": clean()["body size"].map("{:,.2f}".format)}).to_csv(index=False),
    "headers": f" Body  Size ,RATIO,Site, Kind\n{BODY}",
    "spaces": TEXT.replace(",", " , "),
    "blank rows": "\n" + TEXT.replace("\n", "\n\n,,,\n", 9) + "\n  \n",
    "title": f"Survey, by kind\nkind,,,\n\n{TEXT}",
    "empty columns": "".join(f",{line},,\n" for line in TEXT.splitlines()),
    "decomposed accents": TEXT.replace("é", "e\u0301", 6),
    "index column": clean().to_csv(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_reads_as_the_clean_one(variant):
    for settings in ({}, {"features": ["body size", "ratio", "site"]}):
        data = load(VARIANTS[variant], **settings)
        assert data.label_names == LABELS
        assert data.scales.low[0] == load(TEXT).scales.low[0]
        assert data.digest == load(TEXT).digest


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (TEXT.encode("cp1252"), {}, "data.encoding"),
        (TEXT.encode("utf-16"), {}, "data.encoding"),
        (TEXT, {"label": "knid"}, "did you mean 'kind'"),
        (TEXT, {"group": "sit"}, "data.group: unknown column 'sit'; did you mean 'site'"),
        (TEXT, {"lable": "kind"}, "did you mean 'label'"),
        (with_cell("ratio", "high"), {}, "line 7, column 'ratio': 'high' is no number.*data.categorical"),
        (with_cell("ratio", "inf"), {}, "line 7.*infinite"),
        (with_cell("ratio", "0,5"), {}, "line 7.*data.decimal"),
        (with_cell("kind", "Été"), {}, "'Été' is nearly 'été'.*data.categorical"),
        (with_cell("site", "north."), {}, "'north.' is nearly 'north'"),
        (with_cell("kind", ""), {}, "line 7.*needs its label"),
        (clean().assign(ratio=[f"{n}.5 kg" for n in range(60)]), {}, "has a unit"),
        ("a;kind\n" + "1,234;x\n5,678;y\n" * 9, {}, "two ways; set data.decimal"),
        ("a;kind\n" + "1.234;x\n999;y\n" * 9, {}, "two ways; set data.decimal"),
        (TEXT + "1,2,3,4,5\n", {}, "Expected 4 fields"),
        (TEXT + TEXT, {}, "line 62 repeats the header"),
        (TEXT.replace("ratio", "site", 1), {}, "two columns are called 'site'"),
        (
            clean().assign(day=[f"0{n % 9 + 1}/0{n % 7 + 1}/2024" for n in range(60)]),
            {"order": "day"},
            "data.date_format",
        ),
        (HEADER, {}, "0 rows"),
        ("", {}, "empty"),
    ],
)
def test_what_cannot_be_read_is_explained(content, settings, message):
    with pytest.raises(InputError, match=message):
        load(content, **settings)


def test_the_named_settings_mend_it():
    assert load(TEXT.encode("cp1252"), encoding="cp1252").digest == load(TEXT).digest
    assert load("a;kind\n" + "1.234;x\n999;y\n" * 9, decimal=",").scales.span[0] == 235
    assert load(with_cell("ratio", "high"), categorical=["ratio"]).roles["ratio"] == "feature: categories"


def test_init_takes_those_settings_too():
    Path("table.csv").write_bytes(TEXT.encode("cp1252"))
    evohtm.init("space.toml", data="table.csv", label="kind", set={"data.encoding": "cp1252"})
    assert Problem.load("space.toml").experiment.data.label_names == LABELS


def test_a_file_past_the_limit_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(600_000_000)
    with pytest.raises(InputError, match="limit of 500 MB"):
        load_dataset({"path": "huge.csv"}, Path())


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
    assert load(clean().assign(**extras)).features == ["body size", "ratio", "site", "reaction_time"]


def test_empty_cells_constant_columns_and_a_class_of_one_row():
    table = with_cell("ratio", "").assign(same=1)
    table.loc[9, ["kind", "ratio"]] = "lonely", "n/a"
    data = load(table)
    assert data.label_names.index("lonely") in data.training.labels
    assert sum(np.isnan(rows.positions[:, 1]).sum() for rows in data[:3]) == 2
    assert np.isnan(data.training.positions[:, 3]).all()
    assert data.notes == [
        "Constant in the training rows, so ignored: same.",
        "2 feature cells are empty, and count as unknown.",
    ]


def test_no_group_is_split_and_its_rows_are_played_in_time_order():
    table = clean().assign(who=np.arange(60) % 10, at=np.arange(60)[::-1], ratio=np.arange(60)[::-1] / 100)
    data = load(table, group="who", order="at", features=["ratio", "who", "at"])
    assert data.features == ["ratio"]
    assert [len(set(rows.groups)) for rows in data[:3]] == [6, 2, 2]
    assert len({group for rows in data[:3] for group in rows.groups}) == 10
    assert (np.diff(data.training.positions.reshape(6, 6), axis=1) > 0).all()


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M:%S"])
def test_the_latest_rows_are_the_test_and_do_not_shape_the_encoder(form):
    days = np.random.default_rng(0).permutation(60)
    table = clean().assign(
        day=(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime(form), ratio=days + 0.5
    )
    data = load(table, order="day")
    assert (data.scales.low[1], data.scales.span[1]) == (0.5, 35)
    assert [len(rows.labels) for rows in data[:3]] == [36, 12, 12]
    assert (data.test.positions[:, 1] == 1).all()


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


def test_binary_arrays_go_in_as_they_are():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 5
    np.savez("bits.npz", X=(rng.random((5, 300)) < 0.1)[y] ^ (rng.random((200, 300)) < 0.01), y=y)
    evohtm.init("bits.toml", data="bits.npz")
    assert "encode = false" in Path("bits.toml").read_text()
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


def test_held_out_rows_of_one_class_are_refused():
    table = clean().assign(at=range(60))
    table.loc[36:47, "kind"] = "7"
    with pytest.raises(InputError, match="rows to select on all have the label '7'"):
        load(table, order="at").require_classes()
