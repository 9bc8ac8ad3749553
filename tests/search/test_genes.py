"""Conditions, steps, rules and choices of any kind, through whole runs."""

from pathlib import Path

import numpy as np
import pytest

import evohtm
from evohtm import InputError
from evohtm.optimizer import Optimizer
from evohtm.space import Space
from tests.helpers import project

GENES = """
kernel = { choices = ["linear", "poly"], default = "linear" }
degree = { low = 2, high = 6, integer = true, default = 3, when = { kernel = ["poly"] } }
shift  = { low = 0, high = 1, step = 0.1, default = 0.3, when = { degree = 4 } }
batch  = { low = 16, high = 70, step = 16, default = 32 }
layers = { choices = [[8], [8, 4]], default = [8] }
"""


def space_of(genes, *rules, **more):
    tables = {"genes": genes, "objectives": {"loss": {"goal": "min"}}, "search": {"rules": list(rules)}}
    return Space.parse({"experiment": ""} | tables | more, strict=True)


def asked(space, count=48):
    optimizer = Optimizer(space)
    for _ in range(count):
        trial = optimizer.ask()
        optimizer.tell(trial, trial.seed % 7)
        yield trial.params


@pytest.mark.parametrize(("best", "loss"), [("poly", "-params.get('shift', 0)"), ("linear", "len(params)")])
def test_a_conditional_space_runs_exports_and_reports(best, loss):
    body = f"""
        assert ("degree" in params) == (params["kernel"] == "poly")
        assert ("shift" in params) == (params.get("degree") == 4)
        assert params["batch"] in (16, 32, 48, 64) and type(params["batch"]) is int
        assert params.get("shift", 0) in [n / 10 for n in range(11)]
        return {{"loss": {loss} - len(params["layers"]), "ratio": math.nan, "solver": "qr"}}
    """
    record = evohtm.run(project(body, GENES, generations=8), out="run").iloc[0]
    assert record[["kernel", "layers", "solver"]].tolist() == [best, [8, 4], "qr"]
    trials = evohtm.export("run", all=True)
    assert set(trials["status"]) == {"ok"}
    assert not trials.astype(str).duplicated(["kernel", "degree", "shift", "batch", "layers"]).any()
    for kind in ("csv", "json", "toml"):
        evohtm.export("run", output=f"best.{kind}")
        assert evohtm.evaluate("space.toml", params=f"best.{kind}").loc["loss", "mean"] == record["loss"]
    assert "qr" in evohtm.report("run").read_text()


def test_none_and_numbers_of_equal_value_are_choices_that_survive_an_export():
    project("return [repr(params['cap']), repr(params['share']), params['base']] != ['None', '1.0', None]")
    genes = {"cap": {"choices": (np.int64(4), None), "default": 4}, "share": {"choices": [1, 1.0, True], "default": 1}}
    space = {
        "experiment": "model.py:evaluate",
        "genes": genes,
        "fixed": {"base": None},
        "objectives": {"loss": {"goal": "min"}},
    }
    assert evohtm.run(space, out="run", generations=np.int64(1))["loss"].item() == 0
    for kind in ("csv", "json", "toml"):
        evohtm.export("run", output=f"best.{kind}")
        assert evohtm.evaluate(space, params=f"best.{kind}").loc["loss", "mean"] == 0
    assert Path(evohtm.report("run")).exists()


def test_among_equal_scores_the_cheapest_wins():
    objectives = 'loss = { goal = "min" }\nsize = { goal = "min", free_below = 100, at_most = 400 }'
    space = project(
        "return {'loss': 1, 'size': params['n']}",
        "n = { low = 1, high = 99, integer = true, default = 90 }",
        objectives,
    )
    assert evohtm.run(space, out="run")["size"].item() == evohtm.export("run", all=True)["size"].min()


def test_no_trial_breaks_a_rule():
    genes = {name: {"low": 1, "high": 30, "integer": True} for name in ("a", "b.c[0]")} | {
        "kind": {"choices": ["x", "y"]}
    }
    rules = "2 <= a < b.c[0] - 3", "kind == 'x' or a * size % 4 == 0"
    for p in asked(space_of(genes, *rules, fixed={"size": 2})):
        assert 2 <= p["a"] < p["b.c[0]"] - 3
        assert p["kind"] == "x" or p["a"] % 2 == 0


def test_a_rule_on_an_inactive_gene_holds():
    genes = {"on": {"choices": [False, True]}, "x": {"low": 0, "high": 1, "when": {"on": True}}}
    genomes = list(asked(space_of(genes, "x > 0.9"), 8))
    assert {"on": False} in genomes
    assert min(genome.get("x", 1) for genome in genomes) > 0.9


@pytest.mark.parametrize(
    ("change", "rule", "message"),
    [
        ({}, "open('made', 'w') == 1", "takes only names"),
        ({}, "x.__class__ == 1", "unknown parameter"),
        ({}, "xx < 1", "did you mean 'x'"),
        ({}, "x <", "invalid syntax"),
        ({}, "x + 1", "compares nothing"),
        ({}, "kind * 9e9 < 1", "search.rules"),
        ({}, "x > 9 ** 9 ** 9", "none of 20,000"),
        ({}, "x > 0.5", "default genome breaks"),
        ({"when": {"knid": ["a"]}}, "x < 9", "did you mean 'kind'"),
        ({"when": {"kind": ["c"]}}, "x < 9", "kind is one of"),
        ({"when": {"x": [0]}, "step": 0.5}, "x < 9", "form a circle"),
        ({"step": 2}, "x < 9", "step must fit"),
    ],
)
def test_a_bad_rule_or_condition_is_explained(change, rule, message):
    genes = {"x": {"low": 0, "high": 1, "default": 0} | change, "kind": {"choices": ["a", "b"], "default": "a"}}
    with pytest.raises(InputError, match=message):
        space_of(genes, rule)
    assert not Path("made").exists()
