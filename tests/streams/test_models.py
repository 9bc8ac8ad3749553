import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evohtm import AnomalyDetector, Forecaster, InputError
from evohtm.models.streams.detector import DetectorParameters
from evohtm.models.streams.forecaster import ForecasterParameters
from evohtm.space import read_space
from tests.streams.samples import alarms, load

MODELS = {
    "detector": lambda: AnomalyDetector(seed=1),
    "detector with a pooler": lambda: AnomalyDetector(pooler=True, min_stab=0.5),
    "forecaster": lambda: Forecaster(horizon=3),
}


def outputs(model, rows):
    return pd.DataFrame(model.run(rows)).iloc[:, 0].to_numpy()


def messy():
    """Two numbers and a category, with gaps, repeated times and empty cells."""
    rng, rows = np.random.default_rng(0), load(900, [700]).drop(range(300, 340))
    rows = rows.assign(heat=rng.normal(size=len(rows)), shift=rng.choice(["day", "night", None], len(rows)))
    rows.loc[[0, 1, *range(500, 520)], "value"] = np.nan
    return pd.concat([rows, rows.loc[[600]]]).sort_index()


@pytest.mark.parametrize("name", MODELS)
def test_no_output_depends_on_a_later_row(name):
    rows = messy()
    whole = outputs(MODELS[name](), rows)
    for cut in (1, 30, 200, 659, 700):
        np.testing.assert_array_equal(outputs(MODELS[name](), rows[:cut]), whole[:cut])
    assert len(set(whole)) > 100


def test_a_forecast_does_not_depend_on_the_rows_within_its_horizon():
    rows, changed = load(600), load(600)
    changed.loc[500:, "value"] *= 2
    same = Forecaster(horizon=5).run(rows) == Forecaster(horizon=5).run(changed)
    assert same[5:505].all()
    assert not same[505]


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_goes_on_exactly_a_row_at_a_time(name):
    rows, model = messy(), MODELS[name]()
    whole = outputs(MODELS[name](), rows)
    model.run(rows[:450])
    model.save("model.npz")
    model = type(model).load("model.npz")
    steps = [model.step(row, row.pop("timestamp")) for row in rows[450:].to_dict("records")]
    if name == "forecaster":
        assert steps[:-3] == whole[453:].tolist()
    else:
        assert [step.anomaly_score for step in steps] == whole[450:].tolist()


def test_times_may_be_given_in_any_form():
    rows, times = load(400), load(400)["timestamp"]
    expected = Forecaster().run(rows)
    for form in (times.astype(str), times.to_numpy(), times.dt.tz_localize("UTC"), times.map(pd.Timestamp.timestamp)):
        assert Forecaster().run(rows["value"], form).equals(expected)
        model = Forecaster()
        assert [model.step(*row) for row in zip(rows["value"], form, strict=True)][:-1] == expected[1:].tolist()
    assert Forecaster().run(rows.set_index("timestamp")["value"]).tolist()[1:] == expected[1:].tolist()


@pytest.mark.parametrize(("scale", "offset"), [(2**-40, 0), (2**40, 0), (1, 4096)])
def test_units_do_not_matter(scale, offset):
    rows = load(spikes=[1500])
    other = rows.assign(value=rows["value"] * scale + offset)
    assert alarms(AnomalyDetector().run(other)) == alarms(AnomalyDetector().run(rows))
    expected = Forecaster().run(rows)[1:].to_numpy()
    assert ((Forecaster().run(other)[1:] - offset) / scale).to_numpy() == pytest.approx(expected, rel=0.01)


def disturbed(kind):
    rows = load(3000)
    values = rows["value"].to_numpy(copy=True)
    match kind:
        case "spike":
            values[2010] += 90
        case "spike within the range":  # The row is at the daily low.
            values[2010] += 35
        case "stuck":
            values[2010:2060] = 50
        case "shift":
            values[2010:] += 12
        case "spike on a trend":
            values += np.arange(3000) / 5
            values[2010] -= 60
        case "spike after a glitch":
            values[[1000, 2010]] += 1e9, 200
    return rows.assign(value=values)


@pytest.mark.parametrize(
    "kind", ["spike", "spike within the range", "stuck", "shift", "spike on a trend", "spike after a glitch"]
)
def test_plain_anomalies_are_found_with_few_false_alarms(kind):
    found = alarms(AnomalyDetector().run(disturbed(kind)))
    assert any(2010 <= row <= 2020 for row in found)
    assert len(found) <= 8


def test_a_spike_alarms_each_time_and_leaves_no_echo():
    spikes = [700, 1000, 1500, 2200, 2800]
    assert [row for row in alarms(AnomalyDetector().run(load(3000, spikes))) if row >= 700] == spikes


def test_frequent_spikes_become_usual():
    spikes = np.random.default_rng(0).choice(range(500, 4000), 60, replace=False)
    assert sum(row > 2000 for row in alarms(AnomalyDetector().run(load(4000, spikes)))) <= 2


def test_only_the_memory_notices_known_values_in_a_new_order():
    values = [*[0, 3, 6, 9, 6, 3] * 300, *[0, 6, 3, 9, 3, 6] * 10]
    assert any(1800 <= row < 1812 for row in alarms(AnomalyDetector(means_margin=5).run(values)))
    assert alarms(AnomalyDetector(means_margin=5, memory=False).run(values)) == []


@pytest.mark.parametrize("level", [0, 0.1, -1e9])
def test_a_constant_series_is_calm_until_it_changes(level):
    rows = load(1500).assign(value=[level] * 1400 + [level + 100] * 100)
    assert alarms(AnomalyDetector().run(rows))[0] == 1400
    assert Forecaster().run(rows)[1:1401].to_numpy() == pytest.approx(level)


def test_an_anomaly_in_any_of_several_columns_is_found():
    rows = load().assign(**{f"other {n}": load(spikes=[1500] * (n == 3), seed=n)["value"] for n in range(1, 5)})
    assert 1500 in alarms(AnomalyDetector().run(rows))


def test_forecasts_reach_the_noise_despite_gaps_and_a_glitch():
    rows = load(4000).drop(range(3000, 3011))
    rows.loc[[1000, 3500], "value"] = 1e9, np.nan
    assert (Forecaster(horizon=5).run(rows) - rows["value"]).abs()[-900:].mean() < 1.1


def test_a_further_column_that_leads_the_value_is_used():
    cause = np.random.default_rng(0).normal(size=1500)
    rows = pd.DataFrame({"value": np.roll(cause, 2), "cause": cause})
    assert (Forecaster(horizon=2).run(rows) - rows["value"]).abs()[-500:].mean() < 0.2


@given(st.lists(st.floats(-1e100, 1e100) | st.just(np.nan), min_size=1, max_size=60), st.integers(0, 10**7))
def test_any_numbers_give_scores_from_0_to_1_and_finite_forecasts(values, step):
    times = step * np.arange(len(values))
    assert AnomalyDetector(warm_up_rows=2).run(values, times)["anomaly_score"].between(0, 1).all()
    after_a_value = pd.Series(values).notna().cummax().shift(fill_value=False)
    assert np.isfinite(Forecaster().run(values, times)).equals(after_a_value.rename("prediction"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((np.inf, "2025-01-01"), "infinite"),
        (("high", "2025-01-01"), "must be a number"),
        ((1, "soon"), "is no time"),
        ((1, "2023-01-01"), "sort the rows"),
        ((1, None), "every row or for none"),
        (([1, 2], "2025-01-01"), "other columns"),
        (({"load": 1}, "2025-01-01"), "'value'.* is missing"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(row, message):
    rows, model = load(400), Forecaster()
    model.run(rows[:300])
    with pytest.raises(InputError, match=message):
        model.step(*row)
    assert model.run(rows[300:]).equals(Forecaster().run(rows)[300:])


def test_dates_as_text_are_not_taken_for_categories():
    with pytest.raises(InputError, match="name it as `times`"):
        AnomalyDetector().run(load(10).astype({"timestamp": str}))


@pytest.mark.parametrize(("name", "settings"), [("anomaly", DetectorParameters), ("forecast", ForecasterParameters)])
def test_the_classes_default_to_the_bundled_genomes(name, settings):
    space = read_space(name)[0]
    assert settings.parse(space.fixed | space.default_genome) == settings()
