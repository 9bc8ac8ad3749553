"""Files, modules, functions and programs as objectives."""

import functools
import json
import sys
import textwrap
import threading
import tomllib
from pathlib import Path

import numpy as np
import pytest

import evohtm
from evohtm import InputError, RunError
from tests.helpers import cli, cli_json, project, records


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text))


def test_the_global_generators_follow_the_seed():
    space = project("import numpy; return {'loss': random.random(), 'other': numpy.random.random()}", generations=1)
    for workers in (1, 2):
        evohtm.run(space, out=f"run-{workers}", workers=workers)
    assert records("run-1") == records("run-2")
    assert evohtm.export("run-1", all=True)[["loss", "other"]].nunique().tolist() == [6, 6]


def test_a_file_in_a_package_imports_its_neighbours_either_way():
    for name in ("lab/__init__.py", "lab/models/__init__.py", "lab/one.py", "lab/models/two.py"):
        write(name, "VALUE = 1")
    write(
        "lab/models/tree.py",
        """
        import lab.one, two
        from ..one import VALUE
        def evaluate(params, seed): return {"loss": lab.one.VALUE + two.VALUE + VALUE}
        """,
    )
    space = {"experiment": "lab/models/tree.py:evaluate", "objectives": {"loss": {"goal": "min"}}}
    assert evohtm.evaluate(space).loc["loss", "mean"] == 3


def test_resume_notices_an_edit_to_a_module_that_was_imported_late_and_indirectly():
    write("tools/metric.py", "from tools.offset import OFFSET")
    write("tools/offset.py", "OFFSET = 0")
    evohtm.run(project("return {'loss': __import__('tools.metric').metric.OFFSET}", generations=1), out="run")
    write("unused.py", "")
    evohtm.resume("run", generations=2)
    write("tools/offset.py", "OFFSET = 1000")
    with pytest.raises(InputError, match=r"module tools/offset\.py has changed"):
        evohtm.resume("run", generations=3)


def test_an_edit_during_a_run_stops_it_before_scores_mix():
    write("offset.py", "OFFSET = 0")
    body = """
        import offset
        if params["y"] != 0.5 and not offset.OFFSET:
            pathlib.Path("offset.py").write_text("OFFSET = 1000")
            os._exit(1)
        return {"loss": offset.OFFSET}
    """
    with pytest.raises(RunError, match=r"offset\.py has changed"):
        evohtm.run(project(body), out="run", workers=1)
    assert evohtm.export("run", all=True)["loss"].tolist() == [0]


def test_a_module_may_read_arguments_as_it_is_imported():
    space, model = project("return {'loss': SIZE}"), Path("model.py")
    parsing = "import argparse\np = argparse.ArgumentParser(); p.add_argument('size'); SIZE = int(p.parse_args().size)"
    model.write_text(f"{parsing}\n{model.read_text()}")
    error = cli("evaluate", space, status=2).stderr
    assert "command-line arguments" in error
    assert "required: size" in error
    Path(space).write_text(f"argv = ['7']\n{Path(space).read_text()}")
    assert cli_json("evaluate", space)["metrics"] == {"loss": 7}


def test_a_module_for_htm_core_gets_a_new_process_its_arguments_and_the_working_folder(monkeypatch):
    write("data.txt", "5")
    write(
        "examples/gym.py",
        """
        default_parameters, calls = {"size": 10}, []
        def main(parameters=default_parameters, argv=None, verbose=True):
            calls.append(1)
            return len(calls) * int(open(argv[1]).read())
        """,
    )
    cli("init", "gym.toml", "--from", "examples/gym.py", "--", "--file", "data.txt")
    evohtm.run(
        {**tomllib.loads(Path("gym.toml").read_text()), "search": {"report_seeds": 2}},
        out="run",
        population=2,
        generations=1,
    )
    monkeypatch.chdir("examples")
    evohtm.resume("../run", generations=2)
    assert evohtm.export("../run", all=True)["fitness"].tolist() == [5] * 4


SPACE = {
    "genes": {"x": {"low": -1, "high": 1, "default": 0.5}},
    "objectives": {"loss": {"goal": "min"}},
    "search": {"population": 4, "generations": 2, "report_seeds": 2},
}


def with_keywords(params, *, seed, report, scale=1):
    return scale * (params["x"] + seed)


@pytest.mark.parametrize(
    ("function", "loss"),
    [
        (lambda params: params["x"], 0.5),
        (lambda p, s: np.float32(p["x"] + s), 7.5),
        (lambda params, shift=2: {"loss": params["x"] + shift}, 2.5),
        (lambda params, report, seed: seed, 7),
        (functools.partial(with_keywords, scale=2), 15),
    ],
)
def test_a_function_gets_the_arguments_that_it_names(function, loss):
    assert evohtm.evaluate(SPACE, experiment=function, seed=7).loc["loss", "mean"] == loss


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda params, seed, other: 0, "must take params"), (lambda params, lock=threading.Lock(): 0, "cannot be sent")],  # noqa: B008
)
def test_a_function_that_cannot_work_is_explained(function, message):
    with pytest.raises(InputError, match=message):
        evohtm.run(SPACE, experiment=function)


def test_a_closure_fails_alone_and_resumes_exactly_if_it_is_the_same():
    def bowl(target):
        return lambda params: sys.modules["os"]._exit(1) if params["x"] == 0 else abs(params["x"] - target[0])

    evohtm.run(SPACE | {"experiment": bowl(np.array([0.3]))}, out="parts", workers=1)
    for wrong, message in ((None, "pass it again"), (bowl(np.array([0.4])), "function has changed")):
        with pytest.raises(InputError, match=message):
            evohtm.resume("parts", experiment=wrong, generations=3)
    evohtm.resume("parts", experiment=bowl(np.array([0.3])), generations=3)
    evohtm.run(SPACE, experiment=bowl(np.array([0.3])), out="whole", generations=3, workers=3)
    assert records("parts") == records("whole")
    assert evohtm.export("parts", all=True)["status"].value_counts().to_dict() == {"ok": 11, "crashed": 1}
    assert "experiment=function" in evohtm.report("parts").read_text()


def test_a_module_is_found_by_its_dotted_name_and_keeps_the_working_folder():
    write("lab/models/tree.py", "from . import size\ndef fit(params): return size.SIZE * int(open('n').read())")
    write("lab/models/size.py", "SIZE = 3")
    write("n", "2")
    assert evohtm.evaluate(SPACE, experiment="lab.models.tree:fit").loc["loss", "mean"] == 6
    with pytest.raises(InputError, match="no file or module"):
        evohtm.evaluate(SPACE, experiment="lab.tree:fit")


def test_a_program_gets_its_arguments_as_text_and_is_watched():
    write(
        "train.py",
        """
        import json, sys
        print("starting")
        assert sys.argv[2] != "0.0"
        print(json.dumps({"loss": float(sys.argv[2]), "got": json.dumps(sys.argv[3:])}), "\\n")
        """,
    )
    awkward = "$(touch made); `x` {seed} *"
    words = ["--x", "{x}", "{text}", "--degree", "{degree}", "--on={on}", '{"a": {{x}}}', "{seed}"]
    genes = SPACE["genes"] | {"degree": {"choices": [2, 3], "when": {"on": False}}}
    space = SPACE | {
        "command": [sys.executable, "train.py", *words],
        "genes": genes,
        "fixed": {"text": awkward, "on": True},
    }
    evohtm.run(space, out="run")
    trials = evohtm.export("run", all=True).set_index("x")
    assert json.loads(trials.loc[0.5, "got"]) == [awkward, "--on=true", '{"a": {x}}', str(trials.loc[0.5, "seed"])]
    assert trials.loc[0, "status"] == "error"
    assert "starting" in Path("run/output.log").read_text()
    assert not Path("made").exists()
    write("train.py", "print(1)")
    with pytest.raises(InputError, match=r"train\.py has changed"):
        evohtm.resume("run", generations=3)


@pytest.mark.parametrize(
    ("command", "message"),
    [(["./train"], "cannot run './train'"), (["echo", "{xx}"], "did you mean 'x'"), (["echo", "done"], "no number")],
)
def test_a_command_that_cannot_work_is_explained(command, message):
    with pytest.raises((InputError, RunError), match=message):
        evohtm.evaluate(SPACE | {"command": command})
