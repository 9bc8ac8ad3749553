"""`--start-from`, `confirm` and `compare`."""

import tomllib
from pathlib import Path

import pytest

import evohtm
from evohtm import InputError
from tests.helpers import BOWL, cli, project, records

NARROW = "x = { low = -1, high = 0 }\ny = { low = -1, high = 1 }"
WIDE = "x = { low = -0.5, high = 1 }\ny = { low = -1, high = 1 }"


def test_widening_a_range_wastes_no_trial():
    evohtm.run(project(genes=NARROW, generations=4), out="old")
    old = evohtm.export("old", all=True)
    notes = cli("run", project(genes=WIDE, generations=1), "--out", "parts", "--start-from", "old").stderr
    assert f"{(old['x'] >= -0.5).sum()} trials of old count here" in notes
    new = evohtm.export("parts", all=True)
    assert not set(zip(new["x"], new["y"], strict=True)) & set(zip(old["x"], old["y"], strict=True))
    assert set(old.loc[old["x"] >= -0.5, "y"]) <= set(evohtm.export("parts", top=99)["y"])
    assert evohtm.resume("parts", generations=2)["loss"].item() < 0.01
    evohtm.run("space.toml", out="whole", start_from="old", generations=2)
    assert records("parts") == records("whole")


@pytest.mark.parametrize("change", [{"body": f"pass\n{BOWL}"}, {"extra": "[fixed]\nsize = 2"}])
def test_scores_of_another_objective_or_other_fixed_parameters_do_not_count(change):
    evohtm.run(project(extra="[fixed]\nsize = 1", generations=1), out="old")
    evohtm.run(project(**{"extra": "[fixed]\nsize = 1", "generations": 1} | change), out="new", start_from="old")
    assert evohtm.export("new", top=99)["trial"].min() == 0


def test_a_chosen_point_of_the_front_is_confirmed_and_exported():
    body = "return {'gain': params['x'] + random.random() / 100, 'cost': params['x'] ** 2}"
    best = evohtm.run(
        project(body, "x = { low = 0, high = 1 }", 'gain = { goal = "max" }\ncost = { goal = "min" }'), out="run"
    )
    chosen = evohtm.export("run", pareto=True).iloc[-1]
    assert "Not confirmed" in cli("export", "run", "--trial", chosen["trial"]).stdout
    assert "3 fresh seeds" in cli("confirm", "run", "--trial", chosen["trial"]).stdout
    record = evohtm.export("run", trial=chosen["trial"], output="chosen.toml").iloc[0]
    assert record["confirmed"]
    assert 0 < abs(record["gain"] - chosen["gain"]) < 0.01
    assert tomllib.loads(Path("chosen.toml").read_text()) == {"x": chosen["x"]}
    assert evohtm.export("run", top=99).set_index("trial").loc[chosen["trial"], "gain"] == record["gain"]
    assert evohtm.export("run").equals(best)
    assert "no trial 999" in cli("confirm", "run", "--trial", 999, status=2).stderr


def test_winners_are_compared_on_shared_seeds():
    body = "return {'loss': abs(params['x']) + abs(params['y'] - 0.5) + 100 * random.random()}"
    for name, ys in (("near", [0.4, 0.5]), ("far", [-1, -0.5])):
        evohtm.run(
            project(body, f"x = {{ choices = [0, 1] }}\ny = {{ choices = {ys} }}", population=8, generations=1),
            out=name,
        )
    table = evohtm.compare("near", "far")
    assert table["gain_over_first"].tolist() == pytest.approx([0, -1])
    assert (table["y"].tolist(), table.attrs["agreeing"]) == ([0.5, -0.5], ["x"])
    assert "a clear loss" in " ".join(cli("compare", "near", "far").stdout.split())
    assert Path("near/compare.png").read_bytes().startswith(b"\x89PNG")
    evohtm.run(project(objectives='loss = { goal = "max" }', generations=1), out="other")
    with pytest.raises(InputError, match="different"):
        evohtm.compare(["near", "other"])
