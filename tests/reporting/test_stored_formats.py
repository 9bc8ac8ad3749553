"""Files that a release wrote. Every later release must open them, so they are never made anew."""

import json
import shutil
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

import evohtm
from evohtm.api.resuming import find_problem
from evohtm.reporting.run import Run
from tests.helpers import ROOT, cli


@pytest.fixture(autouse=True)
def format_1(empty_folder):
    shutil.copytree(ROOT / "tests/fixtures/format-1", ".", dirs_exist_ok=True)


def stored(name):
    return json.loads(Path(f"{name}.json").read_text())


def stored_records(name):
    """As the release exported them, and with the fixed parameter that it left out."""
    return [record | {"note": "été"} for record in stored(name)]


def test_a_run_of_format_1_opens_whole_and_resumes():
    assert json.loads(cli("export", "run", "--format", "json").stdout) == [stored_records("best")[0] | {"trial": 2}]
    assert "a stored failure" in evohtm.report("run").read_text()
    evohtm.resume("run", generations=3)
    trials = json.loads(cli("export", "run", "--all", "--format", "json").stdout)
    assert (trials[:8], len(trials)) == (stored_records("all"), 12)


def test_models_of_format_1_go_on_where_they_stopped():
    (X, y), answers = load_iris(return_X_y=True), stored("answers")
    pooler = evohtm.Pooler.load("pooler.npz")
    assert [pooler.step([bit, 12, 25]).tolist() for bit in range(5)] == answers["pooler"]
    assert evohtm.StabilityClassifier.load("classifier.npz").predict(X[::10]).tolist() == answers["classifier"]
    network = evohtm.SDRRBFRegressor.load("network.npz").partial_fit(X, y)
    assert network.predict(X[::30]) == pytest.approx(answers["network"], rel=1e-5)


@pytest.mark.parametrize("run", ["random", "groups", "time"])
def test_a_run_of_format_1_on_a_table_goes_on_with_its_own_split_and_read_out(run):
    before = evohtm.export(f"tables/{run}", all=True)
    evohtm.export(f"tables/{run}", output="best.md")
    assert "nearest neighbour" in Path("best.md").read_text()
    evohtm.resume(f"tables/{run}", generations=2)
    assert evohtm.export(f"tables/{run}", all=True).head(2)[before.columns].equals(before)
    stored = Run(f"tables/{run}")
    experiment, trial = find_problem(stored.record, stored.folder).experiment, stored.trials[1]
    again = experiment.evaluate(stored.params(trial.genome), trial.seed, False)
    measured = dict(trial.metrics)
    assert again["memory_mb"] == pytest.approx(measured.pop("memory_mb"), abs=0.001)  # It counts working space.
    assert {name: again[name] for name in measured} == pytest.approx(measured)
