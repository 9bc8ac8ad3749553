import gzip
from pathlib import Path

import pytest

import evohtm
from evohtm import InputError
from evohtm.data.loading import load_dataset
from evohtm.tasks.problem import Problem
from tests.tables.samples import BODY, HEADER, LABELS, TEXT, VARIANTS, clean, load, with_cell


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
