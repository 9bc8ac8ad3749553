import json
import math
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import evohtm
from evohtm.cli import main
from tests.helpers import ROOT, cli, cli_json, project

HTM_CORE = """
default_parameters = {
    "enc": {"size": 40, "shape": (3, 8)},
    "sp": {"rate": 0.6, "gain": 2.5, "resolution": 0.88, "wrap": True},
    "shift": -4,
    "seed": 1,
}

def main(parameters=default_parameters, argv=None, verbose=True):
    assert (argv, verbose) == ([], False) and parameters["sp"]["wrap"] is True
    assert type(parameters["enc"]["shape"]) is tuple and type(parameters["enc"]["shape"][1]) is int
    assert 0 < parameters["sp"]["rate"] <= 1
    return -abs(parameters["enc"]["size"] - 55) - abs(parameters["enc"]["shape"][0] - 5)

if __name__ == "__main__":
    raise SystemExit("not as a script")
"""


def test_a_run_shows_progress_then_the_table_and_an_export_gives_its_figures_again():
    result = cli("run", "--generations", 2, "--population", 6)
    assert "Generation 2" in result.stderr
    for text in (
        "published",
        "pp ",
        "intra_overlap",
        "resume runs/quick-1",
        "export runs/quick-1",
        "report runs/quick-1",
    ):
        assert text in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    cli("export", "runs/quick-1", "-o", "best.toml")
    [reported] = json.loads(cli("export", "runs/quick-1", "--format", "json").stdout)
    again = cli_json("evaluate", "stability", "--params", "best.toml", "--repeats", 10)
    assert list(again) == ["params", "metrics", "stderr", "seconds"]
    for name in ("accuracy", "intra_overlap", "inter_overlap", "memory_mb"):
        error = math.hypot(again["stderr"][name], reported[f"{name}_stderr"])
        assert again["metrics"][name] == pytest.approx(reported[name], abs=3 * error + 1e-12)
    assert re.search(r"runs/quick-1 +finished +2/2 +0 +1\.\d+", cli("status").stdout)


def test_set_beats_params_which_beats_the_space():
    space = project("return {'loss': params['x'] + params['y'] + params['z']}", extra="[fixed]\nz = 100")
    Path("given.toml").write_text("x = 7\r\nz = 200\r\n", "utf-8-sig")
    result = cli_json("evaluate", space, "--params", "given.toml", "--set", "z=300")
    assert result["params"] == {"x": 7.0, "y": 0.5, "z": 300}
    assert (result["metrics"], result["stderr"]) == ({"loss": 307.5}, {"loss": None})
    evohtm.run(space, out="run", set={"x": 2}, generations=1)
    assert "x" not in evohtm.export("run")
    assert tomllib.loads(cli("export", "run", "--format", "toml").stdout)["x"] == 2


def test_a_trial_can_be_evaluated_again_from_its_seed():
    evohtm.run(project(generations=1), out="run")
    trial = evohtm.export("run", all=True).iloc[3]
    again = evohtm.evaluate("space.toml", set=trial[["x", "y"]].to_dict(), seed=int(trial["seed"]))
    assert again.loc["loss", "mean"] == trial["loss"]


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        (("[genes]", "[gene]"), "run space.toml", "space.toml: unknown key 'gene'; did you mean 'genes'"),
        (("population", "populaton"), "run space.toml", "did you mean 'population'"),
        (("= 6", "= 1"), "run space.toml", "search.population should be greater than or equal to 2"),
        (('"min"', '"least"'), "run space.toml", "objectives.loss.goal should be 'max' or 'min'"),
        (("default = 0.5", "default = 5"), "run space.toml", "genes.y: the default 5"),
        (("y = {", "score = {"), "run space.toml", "genes.score has the name of a column"),
        (("y = {", "loss = {"), "run space.toml", "has the name of an objective"),
        (("[search]", "[search"), "run space.toml", "not valid TOML"),
        (("model.py", "modle.py"), "run space.toml", "modle.py: No such file"),
        ((":evaluate", ":evaluat"), "run space.toml", "did you mean 'evaluate'"),
        (("model.py:evaluate", "stabilty"), "run space.toml", "did you mean 'stability'"),
        ((", default = 0.5", ""), "evaluate space.toml", "genes.y has no default"),
        (
            ("low = -1, high = 1, default = 0.5", "choices = ['on']"),
            "evaluate space.toml --set y=one",
            "did you mean 'on'",
        ),
        (None, "run quik", "did you mean 'quick'"),
        (None, "run none.toml", "none.toml: No such file"),
        (None, "run --set prox_seg=2", "did you mean 'prox_segs'"),
        (None, "run --set prox_segs=2.5", "prox_segs should be an integer"),
        (None, "run --set min_stab=2", "min_stab should be less than or equal to 1"),
        (None, "run --set dec=nan", "dec should be a number"),
        (None, "run --set cols", "NAME=VALUE"),
        (None, "run --set cols=1000000000", "less than or equal to 1000000"),
        (None, "run --set cycles=1000000000000", "less than or equal to 100000000"),
        (None, "evaluate --set cols=1000000 --set enc_size=1000000", "the model needs"),
        (None, "run --population 100000000", "less than or equal to 10000"),
        (None, "run --generations 0", "generations should be"),
        (None, "run --workers 0", "--workers must be at least 1"),
        (None, "run --time soon", "such as 90s"),
        (None, "run --resume", "--resume needs --out"),
        (None, "run space.toml --out model.py", "cannot write a run there"),
        (None, "run --start-from space.toml", "no result with any of the genes"),
        (None, "resume nowhere", "there is no run here"),
        (None, "export nowhere --format xls", "unknown format"),
        (None, "init space.toml", "exists already"),
        (None, "init new.toml --label y", "--data"),
    ],
)
def test_bad_input_gets_one_message_before_any_work(edit, arguments, message, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    space = Path(project())
    space.write_text(space.read_text().replace(*edit or ("", "")))
    assert main(arguments.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(os.listdir()) == ["model.py", "space.toml"]  # noqa: PTH208


def test_run_never_overwrites_a_run():
    cli("run", project(generations=1), "--out", "run")
    before = Path("run/run.sqlite").read_bytes()
    assert "--resume" in cli("run", "space.toml", "--out", "run", status=2).stderr
    assert "store" in cli("export", "run", "-o", "run/run.sqlite", "--format", "csv", status=2).stderr
    assert Path("run/run.sqlite").read_bytes() == before


def test_the_result_says_when_no_genome_is_feasible():
    output = cli(
        "run", project(objectives='loss = { goal = "min", at_most = -1 }', generations=2), "--out", "run"
    ).stdout
    assert "No genome is feasible" in output
    assert (evohtm.export("run")["feasible"].item(), len(evohtm.export("run", pareto=True))) == (False, 0)


def test_a_pooler_above_the_memory_cap_is_refused_but_can_be_evaluated():
    assert (
        "No genome is feasible"
        in cli("run", "--set", "cols=90000", "--set", "enc_size=2000", "--generations", 2, "--out", "run").stdout
    )
    assert set(evohtm.export("run", all=True)["status"]) == {"refused"}
    assert evohtm.evaluate(set={"cols": 2000, "cycles": 10}).loc["memory_mb", "mean"] > 40


@pytest.mark.parametrize("source", ["old", "best.toml", "best.csv", "best.json", "all.csv"])
def test_start_from_clips_to_new_ranges(source):
    best = evohtm.run(project(), out="old")
    if source != "old":
        evohtm.export("old", output=source, all=source == "all.csv")
    best = evohtm.export("old", all=True).nlargest(1, "score") if source == "all.csv" else best
    space = project(
        genes="x = { low = 0.9, high = 1 }\ny = { low = -1, high = 1 }\nz = { choices = ['a'] }", generations=1
    )
    notes = cli("run", space, "--out", "new", "--start-from", source).stderr
    assert "is clipped to 0.9" in notes
    assert evohtm.export("new", all=True).iloc[0][["x", "y", "z"]].tolist() == [0.9, best["y"].item(), "a"]


@pytest.mark.parametrize("column", ["score", "loss"])
def test_start_from_takes_the_best_rows_wherever_they_stand(column):
    sign = 1 if column == "score" else -1
    Path("old.csv").write_text(f"x,y,{column}\n0.5,0,\n" + "".join(f"{x},0,{sign * x}\n" for x in (0.1, 0.2, 0.9, 0.3)))
    evohtm.run(project(population=4, generations=1), out="run", start_from="old.csv")
    assert evohtm.export("run", all=True)["x"].tolist()[1:3] == [0.9, 0.3]


def test_a_module_for_htm_cores_optimiser_runs_unchanged():
    Path("experiment.py").write_text(HTM_CORE)
    Path("spaces").mkdir()
    cli("init", "spaces/space.toml", "--from", "experiment.py")
    assert tomllib.loads(Path("spaces/space.toml").read_text())["genes"]["sp.resolution"]["high"] == 3.52
    assert evohtm.run("spaces/space.toml", out="run", generations=6)["fitness"].item() >= -2
    evohtm.export("run", output="best.toml")
    winner = tomllib.loads(Path("best.toml").read_text())
    assert (list(winner), list(winner["sp"]), len(winner["enc"]["shape"])) == (
        ["enc", "sp", "shift", "seed"],
        ["rate", "gain", "resolution", "wrap"],
        2,
    )
    assert json.loads(cli("export", "run", "--format", "json").stdout)[0]["parameters"] == winner
    assert (
        evohtm.evaluate("spaces/space.toml", params="best.toml").loc["fitness", "mean"]
        == evohtm.export("run")["fitness"].item()
    )


def test_init_copies_a_space_with_its_comments_and_mends_its_paths():
    evohtm.init("copy.toml")
    assert Path("copy.toml").read_text() == (ROOT / "search_spaces/quick.toml").read_text()
    Path("spaces").mkdir()
    evohtm.init("spaces/own.toml", source=project())
    assert evohtm.evaluate("spaces/own.toml").loc["loss", "mean"] == pytest.approx(0.58, abs=0.01)


def test_help_imports_no_heavy_library():
    code = "import sys, evohtm.cli; evohtm.cli.parse(['status']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "argparse" in modules
    assert not {"numpy", "pydantic", "rich"} & set(modules)


def test_workers_import_no_scikit_learn():
    code = "import sys; from evohtm.tasks import anomaly, forecast, forgetting_table, views; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert ("numba" in modules, "sklearn" in modules) == (True, False)


def test_an_install_with_no_writable_cache_folder_works(tmp_path):
    shutil.copytree(ROOT / "evohtm", "site/evohtm", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "search_spaces", "site/evohtm/search_spaces")
    for folder in {path.parent for path in Path("site").rglob("*.py")}:
        (folder / "__pycache__").touch()  # A file in the folder's place stops even root.
    Path("nowhere").touch()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "nowhere"))
    result = cli("evaluate", "forgetting", env=os.environ | folders | {"PYTHONPATH": str(tmp_path / "site")})
    assert "Compiling" in result.stderr
    assert "mse" in result.stdout
    assert not list(tmp_path.rglob("*.nbi"))
