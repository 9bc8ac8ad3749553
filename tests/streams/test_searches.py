import json
import math
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evohtm
from evohtm import InputError
from evohtm.tasks import nab
from evohtm.tasks.problem import Problem
from tests.helpers import cli
from tests.streams.samples import load

SHORT = ["--population", 4, "--generations", 2]


def marked(rows, spikes, seed=0):
    table = load(rows, spikes, seed)
    return table.assign(broken=table.index.isin(spikes).astype(int))


def test_the_score_follows_nabs_rules():
    def value(position):
        return 2 / (1 + math.exp(5 * position)) - 1

    alarms = np.isin(np.arange(1000), [10, 160, 250, 260, 349, 999])  # Too early, false, first, later, false, false.
    found = nab.tally(alarms, np.array([[20, 40], [200, 299], [500, 509]]), nab.probation(1000)).metrics()
    reward, penalty = value(-0.5) / value(-1), 2 - value(50 / 99)
    assert found["nab_score"] == pytest.approx(100 * (reward - 0.11 * penalty - 1 + 2) / 4)
    assert found["nab_low_fp"] == pytest.approx(100 * (reward - 0.22 * penalty - 1 + 2) / 4)
    assert found["nab_low_fn"] == pytest.approx(100 * (reward - 0.11 * penalty - 2 + 4) / 6)
    assert (found["detected"], found["false_alarms"]) == (0.5, pytest.approx(3000 / 850))


def test_from_a_folder_to_a_search_its_report_and_alarms():
    Path("series").mkdir()
    for number in range(4):
        load(1200, [900], number).to_csv(f"series/{number}.csv", index=False)
    Path("windows.json").write_text(json.dumps({f"{n}.csv": [["2024-02-07", "2024-02-09"]] for n in range(4)}))
    options = ["--data", "series", "--order", "timestamp", "--label", "value", "--windows", "windows.json"]
    assert "2 series with 2 windows select" in cli("init", "my.toml", "--from", "anomaly", *options).stderr
    table = cli("run", "my.toml", "--out", "run", *SHORT).stdout
    assert all(name in table for name in ("without the memory", "5% outside the range", "nab_low_fp"))
    assert evohtm.export("run")["detected"].item() == 1
    page = evohtm.report("run").read_text()
    assert ("Alarms in 1.csv" in page, "Alarms in 0.csv" in page) == (True, False)
    evohtm.export("run", output="best.toml")
    expected = evohtm.AnomalyDetector.from_table("best.toml").run(load(1200, [900], 1))
    assert evohtm.apply("run", "series/1.csv")["anomaly_score"].equals(expected["anomaly_score"])
    assert evohtm.resume("run", generations=3)["confirmed"].item()


@pytest.mark.parametrize("spikes", [[1000, 2800], [700, 1000, 1500, 2200, 2800]])
def test_the_error_on_one_series_covers_the_luck_of_its_windows(spikes):
    rows = marked(3000, spikes)
    rows.loc[2200, "value"] -= 90  # This one cannot be found.
    rows.to_csv("load.csv", index=False)
    evohtm.init("my.toml", source="anomaly", data="load.csv", windows="broken")
    found = evohtm.evaluate("my.toml", repeats=2)
    assert found.loc["detected", "mean"] > 0
    assert found.loc["nab_score", "stderr"] > 0


def test_from_a_file_to_a_search_its_baselines_and_forecasts():
    load(1500).to_csv("load.csv", index=False)
    cli("init", "my.toml", "--from", "forecast", "--data", "load.csv", "--set", "horizon=5")
    cli("run", "my.toml", "--out", "run", *SHORT)
    evohtm.export("run", output="best.md")
    table, values = Path("best.md").read_text(), load(1500)["value"]
    for name, rows in (("last value", 5), ("a short season earlier", 24), ("a long season earlier", 168)):
        error = float(table.partition(f"| {name}")[2].split("|")[1].split()[0])
        assert error == pytest.approx(values.diff(rows).abs()[1200:].mean(), rel=0.01)
    assert all(name in table for name in ("ridge regression", "gradient boosting", "without the memory"))
    cli("apply", "run", "load.csv", "-o", "forecasts.csv")
    error = (pd.read_csv("forecasts.csv")["prediction"] - values).abs()[1200:].mean()
    assert error == pytest.approx(evohtm.export("run")["mae"].item(), rel=0.03)
    assert error < 1.1
    assert "Latest forecasts of load.csv" in evohtm.report("run").read_text()


@pytest.mark.parametrize(("source", "options"), [("anomaly", {"windows": "broken"}), ("forecast", {})])
def test_the_search_never_sees_the_later_rows(source, options):
    rows, results = marked(3000, [1000, 1500, 2800]), []
    for name, table in enumerate((rows, rows.assign(value=rows["value"].where(rows.index < 2400, 0)))):
        evohtm.init(f"{name}.toml", source=source, data=table, label="value", **options)
        experiment = Problem.load(f"{name}.toml").experiment
        results.append([dict(experiment.evaluate({}, 0, held_out)) for held_out in (False, True)])
    assert results[0][0] == results[1][0]
    assert results[0][1] != results[1][1]


def test_init_finds_the_season_of_a_series_without_dates():
    evohtm.init("my.toml", source="forecast", data=load()[["value"]])
    assert tomllib.loads(Path("my.toml").read_text())["fixed"]["season"] == 24
    assert evohtm.evaluate("my.toml").loc["mae", "mean"] < 1.1


@pytest.mark.parametrize(
    ("source", "rows", "options", "message"),
    [
        ("anomaly", load(), {}, "data.windows.*apply anomaly"),
        ("anomaly", marked(2000, [900]), {"windows": "broken"}, "two in one series"),
        ("anomaly", load(), {"windows": "nowhere"}, "neither a file nor a column"),
        ("forecast", load(20), {}, "too few values"),
        ("forecast", load().assign(heat=load(seed=1)["value"]), {}, "--label"),
        ("forecast", load(), {"set": {"horizn": 3}}, "did you mean 'horizon'"),
        ("forecast", load(), {"split": "part"}, "split does not apply"),
        (None, load(), {"label": "value"}, "--from forecast"),
    ],
)
def test_init_explains_what_is_missing(source, rows, options, message):
    with pytest.raises(InputError, match=message):
        evohtm.init("my.toml", source=source, data=rows, **options)
    assert not list(Path().iterdir())


def test_the_report_on_a_long_series_stays_small_and_keeps_its_spike():
    evohtm.init("my.toml", source="anomaly", data=marked(200_000, [9000, 190_000]), windows="broken")
    [plot] = Problem.load("my.toml").experiment.plot_data({}, 0, held_out=True)
    assert len(plot.data["high"]) == 600
    assert (plot.data["alarm"] & plot.data["window"] & plot.data["scored"] & (plot.data["high"] > 110)).sum() == 1


@pytest.mark.parametrize(
    ("name", "metric", "low", "high"), [("anomaly", "nab_score", 50, 100), ("forecast", "relative_mae", 0, 1)]
)
def test_the_bundled_spaces_need_no_data(name, metric, low, high):
    assert low < evohtm.evaluate(name).loc[metric, "mean"] < high
