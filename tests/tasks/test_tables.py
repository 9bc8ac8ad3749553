import gzip
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evohtm
from evohtm import InputError
from evohtm.data.loading import load_dataset
from evohtm.reporting.run import Run
from evohtm.tasks.problem import Problem
from tests.helpers import cli, records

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
    "accountants' signs": TEXT.replace("-35.19,", "(35.19),").replace("-26.78,", "26.78-,"),
    "headers": f" Body  Size ,RATIO,Site, Kind\n{BODY}",
    "spaces": TEXT.replace(",", " , "),
    "blank rows": "\n" + TEXT.replace("\n", "\n\n,,,\n", 9) + "\n  \n",
    "title": f"Survey, by kind\nkind,,,\n\n{TEXT}",
    "empty columns": "".join(f",{line},,\n" for line in TEXT.splitlines()),
    "decomposed accents": TEXT.replace("é", "e\u0301", 6),
    "index column": clean().to_csv(),
    "R's row names": HEADER + "\n" + clean().to_csv(header=False),
    "aligned with blanks": clean().rename(columns={"body size": "body_size"}).to_string(index=False),
    "NuPIC's types and flags": f"{HEADER}\nfloat,float,string,string\n,,,C\n{BODY}",
    "units": f"{HEADER}\ng,(share),,\n{BODY}",
    "totals": f"{TEXT}{clean()['body size'].sum():.2f},{clean()['ratio'].sum():.3f},,all\n",
    "rows without a label": f"{TEXT}1,2,north,\n3,4,north,?\n",
    "ARFF": "% Été\n@relation r\n@attribute 'body size' real\n@attribute ratio real\n@attribute site {north, NA, süd}\n"
    f"@attribute kind string\n@data\n% the rows\n{BODY}",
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
        (with_cell("site", ""), {"group": "site"}, "line 7.*needs its group"),
        (TEXT.replace(",north", "", 1), {}, r"line \d+ has 3 of"),
        (TEXT.replace(",north", ',"north', 1).replace(",süd,7", ',süd",7'), {}, "opens a quote"),
        (BODY, {}, "no header.* 1 to 4"),
        (clean().assign(kind="one"), {}, "same label"),
        (clean().assign(part="trian"), {"split": "part"}, "line 2.*no part of a split"),
        (clean()[["kind", "ratio"]].assign(ratio=clean()["ratio"].astype(str) + ";"), {}, "semicolon"),
        (clean().assign(ratio=[f"{n}.5 kg" for n in range(60)]), {}, "has a unit"),
        ("a;kind\n" + "1,234;x\n5,678;y\n" * 9, {}, "two ways; set data.decimal"),
        ("a;kind\n" + "1.234;x\n999;y\n" * 9, {}, "two ways; set data.decimal"),
        (TEXT + "1,2,3,4,5\n", {}, "line 62 has 5 of the table's 4 columns"),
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


@pytest.mark.parametrize("name", ["huge.csv", "huge.csv.gz"])
def test_a_file_past_the_limit_is_refused(name):
    with Path("huge.csv").open("wb") as file:
        file.truncate(2_000_000_000)
    Path("huge.csv.gz").write_bytes(gzip.compress(b"0," * 10**6) * 5000)
    with pytest.raises(InputError, match="limit of 1,500 MB or 100,000,000 cells"):
        load_dataset({"path": name}, Path())


@pytest.mark.parametrize(
    "name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.csv.zip", "t.csv.tar.gz", "t.xlsx", "t.parquet"]
)
def test_other_formats_read_as_the_text_does(name):
    getattr(clean(), {"t.xlsx": "to_excel", "t.parquet": "to_parquet"}.get(name, "to_csv"))(name, index=False)
    assert load_dataset({"path": name, "label": "kind"}, Path()).digest == load(TEXT).digest


def test_text_that_first_comes_late_in_a_long_file_is_read_like_any_other():
    table = clean(3000).astype(object)
    table.loc[2500, "body size"] = "1,234.5"
    assert load(table).digest == load(table.replace("1,234.5", 1234.5)).digest


def test_a_file_without_a_header_loses_no_row_though_a_cell_spells_the_labels_number():
    data = load(clean().assign(kind=[4, 5, 6] * 20).to_csv(index=False, header=False), label=4)
    assert (len(data.order), data.label_names, data.settings.features) == (60, ["4", "5", "6"], ["1", "2", "3"])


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


def test_no_group_is_split_and_its_rows_are_played_in_time_order():
    table = clean().assign(who=np.arange(60) % 10, at=np.arange(60)[::-1], ratio=np.arange(60)[::-1] / 100)
    data = load(table, group="who", order="at", features=["ratio", "who", "at"])
    assert data.settings.features == ["ratio"]
    parts = [data.take(rows) for rows in (*data.selection[0], data.final[1])]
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
    table.loc[12:47, "kind"] = "7"
    with pytest.raises(InputError, match="rows to select on all have the label '7'"):
        load(table, order="at").require_classes()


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


@pytest.mark.parametrize("source", ["stability", "forgetting"])
def test_apply_writes_each_row_as_it_was_with_its_prediction(source):
    table = clean(120).assign(ratio=-clean(120)["ratio"])
    evohtm.init("my.toml", source=source, data=table, label="kind")
    new = table.drop(columns="kind").iloc[:, ::-1].assign(remark="=1+1")
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    cli("apply", "my.toml", "new.csv", "-o", "out.csv")
    written = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert (written["prediction"] == table["kind"]).mean() > 0.8
    assert (written["ratio"][0], written["remark"][0]) == (str(table["ratio"][0]).replace(".", ","), "'=1+1")
    assert evohtm.apply("my.toml", new)["prediction"].tolist() == written["prediction"].tolist()
    for rows, options, message in (
        (new.drop(columns="ratio"), {}, "unknown column 'ratio'"),
        ("new.csv", {"output": "new.csv"}, "of their own"),
    ):
        with pytest.raises(InputError, match=message):
            evohtm.apply("my.toml", rows, **options)


def test_apply_takes_a_runs_winner_and_gives_a_quantity():
    x = np.linspace(0, 1, 200)
    evohtm.init("my.toml", data=pd.DataFrame({"x": x, "y": np.sin(6 * x)}), label="y")
    evohtm.run("my.toml", out="run", trials=24)
    predicted = evohtm.apply("run", pd.DataFrame({"x": [0.25, 0.75]}))["prediction"]
    assert predicted.tolist() == pytest.approx(np.sin([1.5, 4.5]), abs=0.1)
