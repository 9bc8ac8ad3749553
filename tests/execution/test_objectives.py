"""What a file with an objective may rely on."""

import textwrap
import tomllib
from pathlib import Path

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
