"""What a finished run recommends and claims, on problems whose truth is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evohtm
from evohtm.objectives import Objective
from evohtm.search.evidence import Evidence, choose
from evohtm.trial import Trial
from tests.helpers import cli, project, query

X = "x = { low = 0, high = 1, default = 0.1 }"


def summary(run="run"):
    evohtm.export(run, output="best.md")
    return Path("best.md").read_text()


def table_space(table, genes, **data):
    table.to_csv("table.csv", index=False)
    return {
        "experiment": "forgetting",
        "data": {"path": "table.csv", "label": "y"} | data,
        "fixed": {"passes": 2, "bias": False, "init_weight": 0.0},
        "genes": genes,
        "objectives": {"accuracy": {"goal": "max"}},
        "search": {"population": 4, "generations": 1, "report_seeds": 30},
    }


def reversing_table():
    """The rule that holds in the training and selection rows is reversed in the test rows."""
    a = np.tile([0.1, 0.9, 0.2, 0.8], 50)
    return pd.DataFrame({"t": range(200), "a": a, "y": np.where((a > 0.5) ^ (np.arange(200) >= 160), "p", "q")})


def test_a_rare_disaster_keeps_the_default_and_its_figures_come_from_yet_other_seeds():
    body = "return {'loss': 0 if params['x'] == 0.1 else 100 if random.random() < 0.1 else -1, 'used': seed}"
    space = Path(project(body, X, generations=1))
    space.write_text(space.read_text().replace("report_seeds = 3", "report_seeds = 100"))
    best = evohtm.run(space, out="run")
    assert best["x"].item() == 0.1
    assert "The default genome is recommended" in summary()
    choosing, reporting = (
        {s for (s,) in query("run", f"SELECT seed FROM checks WHERE stage = '{stage}'")}
        for stage in ("check", "report")
    )
    assert (len(choosing | reporting), best["used"].item()) == (200, pytest.approx(sum(reporting) / 100))


@pytest.mark.parametrize(
    ("default", "rival", "winner"),
    [
        ([(0, -5), (0, -5), (0, -5)], [(1, -5), (1, -4), (1, -6)], "rival"),
        ([(0, -5), (0, -5), (0, -5)], [(0, -5), (0, -5), (0, -5)], "default"),
        ([(0, -5), (0, -5), (0, -5)], [(9, -1), (9, 1), (9, -2)], "default"),
        ([(0, -1), (0, 1), (0, -1)], [(9, -1), (9, 1), (9, -2)], "default"),
        ([(9, -1), (9, 1), (9, -1)], [(0, -5), (0, -4), (0, -6)], "rival"),
        ([(9, 5), (9, 5), (9, 5)], [(0, 1), (0, 1), (0, 1)], "rival"),
        ([(0, -5), (0, -5), (0, -5)], [(9, -5), (9, -5), None], "default"),
        ([None, None, None], [(0, 1), (0, 1), (0, 1)], "rival"),
    ],
)
def test_the_choice_between_the_default_and_a_rival(default, rival, winner):
    objectives = {"gain": Objective(goal="max"), "cost": Objective(goal="min", weight=0, at_most=0)}

    def evidence(name, results):
        trial = Trial(0, {"name": name}, 0, status="error")
        return Evidence(
            objectives,
            [trial._replace(status="ok", metrics={"gain": r[0], "cost": r[1]}) if r else trial for r in results],
        )

    assert choose([evidence("rival", rival)], evidence("default", default)).genome == {"name": winner}


@pytest.mark.parametrize("seed", [4, 26])
def test_random_labels_show_no_gain_however_many_seeds_agree(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((60, 2)), columns=["a", "b"]).assign(y=rng.choice(["p", "q"], 60))
    best = evohtm.run(table_space(table, {"c1": {"choices": [1.0, 32.0], "default": 1.0}}), out="run")
    assert "is a clear gain" not in summary()
    assert best["accuracy_stderr"].item() > 0.05, "twelve test rows cannot say more"


def test_test_rows_choose_nothing_and_a_loss_on_them_is_called_a_loss():
    space = table_space(reversing_table(), {"eta": {"choices": [0.0, 0.03], "default": 0.0}}, order="t")
    assert evohtm.run(space, out="run")["eta"].item() == 0.03
    assert "a clear loss" in summary()


def test_no_column_mixes_test_and_selection_rows_and_evaluate_says_which_it_uses():
    space = table_space(reversing_table(), {"eta": {"low": 0.02, "high": 0.05, "default": 0.03}}, order="t")
    evohtm.run(space, out="run")
    top = evohtm.export("run", top=4)
    assert (top["accuracy"].tolist(), top["test_accuracy"].dropna().tolist()) == ([1] * 4, [0])
    for rows, accuracy in (("test", 0), ("selection", 1)):
        measured = evohtm.evaluate(space, rows=rows)
        assert (measured.attrs["rows"], measured.loc["accuracy", "mean"]) == (rows, accuracy)
    assert "test rows" in cli("evaluate", "digits-incremental", "--json").stderr


def test_lucky_trials_do_not_push_the_recommended_genome_off_the_front():
    body = "return {'gain': params['x'] + random.gauss(0, 1), 'cost': params['x'] + random.gauss(0, 1)}"
    best = evohtm.run(project(body, X, 'gain = { goal = "max" }\ncost = { goal = "min", weight = 0.1 }'), out="run")
    assert evohtm.export("run", pareto=True).head(1).equals(best)
