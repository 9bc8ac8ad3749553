from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evohtm
from evohtm import InputError
from evohtm.data.corpus import load_corpus
from tests.helpers import cli
from tests.streams.samples import alarms, load

ROWS = load(700, [600])
TEXT = ROWS.to_csv(index=False)
TIMES = ROWS["timestamp"]


def dated(form):
    return ROWS.to_csv(index=False, date_format=form)


def apply(content, **options):
    Path("load.csv").write_text(content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content)
    return evohtm.apply("anomaly", "load.csv", **options)


def scores():
    return evohtm.AnomalyDetector().run(ROWS)["anomaly_score"].tolist()


VARIANTS = {
    "plain": TEXT,
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%y %H:%M"),
    "twelve hours": dated("%m/%d/%Y %I:%M:%S %p"),
    "words": dated("%d %b %Y %H:%M"),
    "zone": dated("%Y-%m-%dT%H:%M:%SZ"),
    "German": ROWS.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"),
    "seconds since 1970": ROWS.assign(timestamp=TIMES.map(pd.Timestamp.timestamp).astype(int)),
    "milliseconds": ROWS.assign(timestamp=TIMES.map(pd.Timestamp.timestamp).astype(int) * 1000),
    "date and time apart": ROWS.assign(timestamp=TIMES.dt.date, clock=TIMES.dt.time),
    "no header": TEXT.partition("\n")[2],
    "title and notes": f"Load at the plant\n\n{TEXT},\nMetered by the hour,\n",
    "NuPIC's header": TEXT.replace("\n", "\ndatetime,float\nT,\n", 1),
    "units": TEXT.replace("\n", "\n,kW\n", 1),
    "a spreadsheet's days": ROWS.assign(timestamp=(45_292 + np.arange(700) / 24).round(6)),
    "row numbers": ROWS.to_csv(),
    "value first": ROWS[["value", "timestamp"]],
    "marks and remarks": ROWS.assign(is_anomaly=(ROWS.index == 300).astype(int), site="north"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_series_as_people_save_it_needs_no_option(variant):
    assert apply(VARIANTS[variant])["anomaly_score"].tolist() == scores()


def test_the_command_writes_the_rows_as_they_were_with_scores_and_alarms():
    Path("load.csv").write_text(dated("%d/%m/%Y %H:%M"))
    assert "Wrote 700 rows" in cli("apply", "anomaly", "load.csv", "-o", "scores.csv").stdout
    written = pd.read_csv("scores.csv", dtype={"value": str})
    assert list(written) == ["timestamp", "value", "anomaly_score", "alarm"]
    assert written.iloc[:, :2].equals(pd.read_csv("load.csv", dtype=str))
    assert 600 in alarms(written)


@pytest.mark.parametrize("rows", [1, 20, 200, 650])
def test_the_first_rows_of_a_file_score_the_same_without_the_rest(rows):
    lines = dated("%d/%m/%Y %H:%M").splitlines(keepends=True)
    assert apply("".join(lines[: rows + 1]))["anomaly_score"].tolist() == scores()[:rows]


@pytest.mark.parametrize("order", [np.arange(700)[::-1], np.random.default_rng(0).permutation(700)])
def test_unsorted_rows_are_played_in_time_and_keep_their_places(order):
    assert apply(ROWS.iloc[order])["anomaly_score"].tolist() == np.array(scores())[order].tolist()


def test_a_clock_that_is_set_back_leaves_the_rows_as_they_come():
    times = pd.date_range("2024-10-26", periods=700, freq="15min", tz="Europe/Berlin").tz_localize(None)
    ROWS.assign(timestamp=times).to_csv("load.csv", index=False)
    corpus = load_corpus({"path": "load.csv"}, Path(), forecasting=False)
    assert corpus.series[0].places.tolist() == list(range(700))
    assert "clock is set back" in corpus.notes[0]


def test_series_in_one_file_or_in_a_folder_are_scored_apart():
    other = load(700, seed=1)
    result = apply(pd.concat([ROWS.assign(host="a"), other.assign(host="b")]).sort_values("timestamp"))
    assert result.loc[result["host"] == "a", "anomaly_score"].tolist() == scores()
    Path("all/south").mkdir(parents=True)
    Path("all/README.txt").write_text("Two meters.")
    other.to_csv("all/a.csv", index=False)
    ROWS.to_csv("all/south/b.csv.gz", index=False, sep=";")
    result = evohtm.apply("anomaly", "all")
    assert result.loc[result["file"] == "south/b.csv.gz", "anomaly_score"].tolist() == scores()


def test_a_data_frame_keeps_its_index_of_dates():
    result = evohtm.apply("anomaly", frame := ROWS.set_index("timestamp").rename_axis(None))
    assert (result.index.equals(frame.index), result["anomaly_score"].tolist()) == (True, scores())


def test_rows_with_only_a_time_get_forecasts():
    rows = load(1000)
    rows.assign(value=rows["value"].where(rows.index < 995)).to_csv("load.csv", index=False)
    result = evohtm.apply("forecast", "load.csv", set={"horizon": 5})
    assert result["prediction"][:5].isna().all()
    assert result["prediction"][995:].to_numpy() == pytest.approx(rows["value"][995:].to_numpy(), abs=4)


def test_an_empty_line_in_a_lone_column_is_a_missing_value():
    values = ROWS["value"].mask(ROWS.index % 50 == 0)
    expected = evohtm.AnomalyDetector().run(values)["anomaly_score"].tolist()
    assert apply(values.to_csv(index=False).replace('""', ""))["anomaly_score"].tolist() == expected
    assert evohtm.apply("anomaly", values)["anomaly_score"].tolist() == expected


def test_a_code_for_missing_values_is_not_forecast():
    coded, empty = (ROWS.assign(value=ROWS["value"].mask(ROWS.index % 50 == 9, code)) for code in (-999, np.nan))
    assert evohtm.apply("forecast", coded)["prediction"].equals(evohtm.apply("forecast", empty)["prediction"])


def test_years_and_months_are_one_series():
    rows = pd.DataFrame({"year": 2000 + np.arange(120) // 12, "month": [*"ABCDEFGHIJKL"] * 10, "sales": range(120)})
    assert evohtm.apply("forecast", rows)["prediction"].isna().sum() == 1


def with_cell(column, value):
    rows = ROWS.astype(object)
    rows.loc[40, column] = value
    return rows


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (with_cell("timestamp", "noon"), {}, "line 42, column 'timestamp': 'noon' is no time"),
        (with_cell("timestamp", ""), {}, "line 42, column 'timestamp'"),
        (with_cell("value", "high"), {}, "line 42, column 'value': 'high' is no number"),
        (with_cell("value", "inf"), {}, "line 42.*infinite"),
        (with_cell("value", 1e200), {}, "line 42.*limit"),
        (pd.concat([ROWS, ROWS]), {}, "line 702.*goes back in time.*data.group"),
        (ROWS.assign(value="on"), {}, "no column of numbers"),
        (ROWS.assign(value=""), {}, "column 'value' must hold numbers"),
        (ROWS[["value"]].to_csv(index=False, sep=";", decimal=","), {}, "decimal commas"),
        (ROWS.assign(alarm=0), {}, "called alarm already"),
        (TEXT, {"label": "valeu"}, "did you mean 'value'"),
        (TEXT, {"set": {"quiet": 3}}, "did you mean 'quiet_rows'"),
        (TEXT, {"output": "load.csv"}, "file of their own"),
        ("timestamp,value\n", {}, "no rows"),
    ],
)
def test_what_cannot_be_read_is_explained(content, options, message):
    with pytest.raises(InputError, match=message):
        apply(content, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "w.json",
            '{"plant/load.csv": [["2024-01-09 08:00:00.000000", "2024-01-10 08:00"]], "b.csv": ["2020-01-01"]}',
        ),
        ("w.json", '[["2024-01-09 08:00", "2024-01-10 08:00"]]'),
        ("w.csv", "File;Start;End\nload;09/01/2024 08:00;10/01/2024 08:00\n"),
        ("w.csv", "start,end\n2024-01-09 07:30,2024-01-09 23:00\n2024-01-09 20:00,2024-01-10 08:30\n"),
        ("Broken", ""),
    ],
)
def test_windows_come_from_json_a_table_or_a_column(name, content):
    ROWS.assign(broken=ROWS.index.isin(range(200, 225))).to_csv("load.csv", index=False, date_format="%d/%m/%Y %H:%M")
    if content:
        Path(name).write_text(content)
    [series] = load_corpus({"path": "load.csv", "label": "value", "windows": name}, Path(), forecasting=False).series
    assert series.windows.tolist() == [[200, 224]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[["2024-01-10", "2024-01-09"]]', "is before the start"),
        ('[["2020-01-09", "2020-01-10"]]', "outside the times of load.csv"),
        ('{"other.csv": [["2024-01-09", "2024-01-10"]]}', "names none of the series"),
        ("[[1, 2, 3]]", "list of .start, end."),
        ("{", "needs JSON"),
    ],
)
def test_bad_windows_are_explained(content, message):
    Path("load.csv").write_text(TEXT)
    Path("w.json").write_text(content)
    with pytest.raises(InputError, match=message):
        evohtm.init("my.toml", source="anomaly", data="load.csv", windows="w.json")
