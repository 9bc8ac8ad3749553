"""A run is the same however it is cut up, and nothing that was stored is lost."""

import errno
import os
import random
import resource
import shutil
import signal
import sqlite3
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest

import evohtm
from evohtm import InputError
from evohtm.storage.store import Store
from tests.helpers import (
    BOWL,
    alive,
    cli,
    cli_json,
    finished_trials,
    project,
    query,
    records,
    start,
    wait_for,
)

KILLS = int(os.environ.get("EVOHTM_TEST_KILLS", "8"))
SLOW = f"time.sleep(0.03)\n{BOWL}"


def stored(run):
    """Each result with its duration, which a repeated evaluation would change."""
    trials = query(run, "SELECT 'trial', genome, seed, seconds FROM trials WHERE status IS NOT NULL")
    return set(trials + query(run, "SELECT stage, genome, seed, seconds FROM checks"))


def test_kills_at_random_moments_change_nothing():
    space, rng, before = project(SLOW, generations=KILLS // 2), random.Random(0), set()
    evohtm.run(space, out="whole", workers=1)
    total = len(stored("whole"))
    for kill in range(KILLS):
        process = start("run", space, "--out", "cut", "--resume", "--workers", rng.randint(1, 3))
        if kill % 3 == 0:  # In start-up or breeding.
            time.sleep(rng.uniform(0, 1.5))
        else:  # Just after a result, spread over the search and the confirmation.
            wait_for(lambda: len(stored("cut")) >= (total - 3) * (kill + 1) // KILLS)  # noqa: B023
            time.sleep(rng.uniform(0, 0.03))
        process.kill()
        process.communicate()
        assert before <= (before := stored("cut"))
    cli("run", space, "--out", "cut", "--resume", "--workers", 2)
    assert before <= stored("cut")
    assert records("cut") == records("whole")
    assert evohtm.export("cut").equals(evohtm.export("whole"))


def test_budgets_add_up_on_the_real_pooler():
    cli("run", "--out", "parts", "--population", 6, "--generations", 3, "--workers", 1, "--set", "cycles=1000")
    cli("resume", "parts", "--generations", 5, "--workers", 2)
    evohtm.resume("parts", generations="+1")
    evohtm.run(out="whole", population=6, generations=6, workers=2, set={"cycles": 1000})
    assert records("parts") == records("whole")
    assert evohtm.export("parts").equals(evohtm.export("whole"))


def hanging_run():
    """A run with some results, and a worker that is stuck in native code."""
    body = f"if os.path.exists('hang'):\n    open('stuck', 'w').close(); ctypes.PyDLL(None).sleep(600)\n{SLOW}"
    process = start("run", project(body, generations=500), "--out", "run", "--workers", 2)
    wait_for(lambda: finished_trials("run") > 6)
    Path("hang").touch()
    wait_for(Path("stuck").exists)
    return process, psutil.Process(process.pid).children(recursive=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_parent(number):
    process, family = hanging_run()
    process.send_signal(number)
    output, error = process.communicate(timeout=30)
    wait_for(lambda: not any(map(alive, family)), 10)
    assert cli_json("status", "run")["state"] == "stopped"
    if number != signal.SIGKILL:
        assert process.returncode == 130
        assert "best so far" in output
        assert "evohtm resume run" in output
        assert "Traceback" not in error


def test_a_live_run_can_be_read_but_not_written():
    process, _ = hanging_run()
    try:
        assert "in use" in cli("resume", "run", status=2).stderr
        assert cli_json("status", "run")["state"] == "running"
        assert list(evohtm.export("run")["confirmed"]) == [False]
        assert "Not confirmed" in evohtm.report("run").read_text()
    finally:
        process.kill()
        process.communicate()


def test_a_reader_that_holds_the_store_only_delays_the_run():
    process = start("run", project(SLOW, generations=8), "--out", "run")
    wait_for(lambda: finished_trials("run"))
    viewer = sqlite3.connect("run/run.sqlite", timeout=30)
    viewer.execute("BEGIN").execute("SELECT * FROM trials").fetchone()
    time.sleep(3)
    viewer.close()
    process.communicate()
    assert (process.returncode, finished_trials("run")) == (0, 48)


def test_time_bounds_a_search_which_still_recommends_and_can_go_on():
    space = project(SLOW, generations=1)
    assert evohtm.run(space, out="timed", time="4s")["confirmed"].item()
    generations = evohtm.status("timed")["generations"].item()
    assert generations > 1
    evohtm.resume("timed", generations=generations + 1)
    evohtm.run(space, out="whole", generations=generations + 1)
    assert records("timed") == records("whole")
    assert evohtm.run(space, out="brief", time="0.001s", generations=9)["confirmed"].item()


def test_a_run_killed_while_time_took_it_past_its_budget_resumes():
    process = start("run", project(SLOW, generations=1), "--out", "run", "--time", "1h")
    wait_for(lambda: finished_trials("run") > 14)
    process.kill()
    process.communicate()
    assert evohtm.resume("run")["confirmed"].item()
    assert evohtm.status("run")["state"].item() == "finished"


def test_a_full_disk_is_explained_and_the_run_resumes():
    space = project(population=40, generations=4)
    full = cli(
        "run",
        space,
        "--out",
        "run",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (28_000,) * 2),
    )
    assert "disk full" in full.stderr
    assert "Traceback" not in full.stderr
    assert 0 < finished_trials("run") < 160
    evohtm.resume("run")
    evohtm.run(space, out="whole")
    assert records("run") == records("whole")


@pytest.mark.parametrize("damage", ["empty", "cut", "scribble", "newer"])
def test_a_damaged_or_newer_store_is_named(damage):
    evohtm.run(project(generations=1), out="run")
    path = Path("run/run.sqlite")
    content = path.read_bytes()
    if damage == "newer":
        query("run", "PRAGMA user_version = 99")
    else:
        path.write_bytes(
            {"empty": b"", "cut": content[:9000], "scribble": content[:8192] + b"?" * (len(content) - 8192)}[damage]
        )
    before = path.read_bytes()
    for action in (evohtm.status, evohtm.export, evohtm.resume):
        with pytest.raises(InputError, match="newer" if damage == "newer" else "damaged"):
            action("run")
    assert path.read_bytes() == before


def test_a_run_resumes_after_it_or_its_whole_project_has_moved(tmp_path, monkeypatch):
    for name in ("project", "elsewhere"):
        Path(name).mkdir()
    monkeypatch.chdir("project")
    evohtm.run(project(generations=1), out="runs/a")
    monkeypatch.chdir(tmp_path / "elsewhere")
    shutil.copytree("../project/runs/a", "alone")
    evohtm.resume("alone", generations=2)
    shutil.move("../project", "../renamed")
    evohtm.resume("../renamed/runs/a", generations=2)
    assert records("alone") == records("../renamed/runs/a")
    with pytest.raises(InputError, match="put the run's files back"):
        evohtm.resume("alone", generations=3)


@pytest.mark.parametrize(("file", "part"), [("model.py", "objective file"), ("table.csv", "data")])
def test_a_changed_objective_or_data_stops_the_resume(file, part):
    Path("table.csv").write_text("1")
    space = project(
        "return {'loss': len(open(params['data']).read())}", extra="[data]\npath = 'table.csv'", generations=1
    )
    evohtm.run(space, out="run")
    Path(file).write_text(Path(file).read_text() + "\n# edited")
    for again in (lambda: evohtm.resume("run", generations=2), lambda: evohtm.run(space, out="run", resume=True)):
        with pytest.raises(InputError, match=f"the {part} has changed.*--start-from"):
            again()


def test_another_version_of_a_built_in_experiment_stops_the_resume():
    evohtm.run("forgetting", out="run", population=2, generations=1)
    query("run", "UPDATE run SET record = replace(record, 'forgetting 1', 'forgetting 0')")
    with pytest.raises(InputError, match="the experiment has changed"):
        evohtm.resume("run", generations=2)


def test_settings_live_with_the_run():
    space = project(generations=1)
    evohtm.run(space, out="run", seed=5)
    with pytest.raises(InputError, match="seed = 5, not 0"):
        evohtm.run(space, out="run", resume=True)
    project(genes="x = { low = 5, high = 6 }\ny = { low = 5, high = 6 }")
    evohtm.resume("run", generations=2)
    assert evohtm.export("run", all=True)["x"].max() <= 1


@pytest.mark.parametrize(
    ("loss", "note"),
    [
        ("params['x']", "ignores its seed"),
        ("random.SystemRandom().random()", "two answers for one seed"),
        ("seed % 97", None),
    ],
)
def test_confirmation_notices_how_the_seed_is_used(loss, note):
    output = " ".join(cli("run", project(f"return {{'loss': {loss}}}", generations=1)).stdout.split())
    assert [text for text in ("ignores its seed", "two answers for one seed") if text in output] == [note] * bool(note)


def test_the_gain_over_the_default_is_taken_seed_by_seed():
    body = "return {'loss': params['x'] + 100 * random.Random(seed).random()}"
    output = cli("run", project(body, "x = { choices = [0, 2], default = 2 }", generations=1)).stdout
    assert "it scores +2 ±" in output
    assert "no clear gain" not in output


def test_reported_figures_come_from_seeds_that_chose_nothing():
    best = evohtm.run(project("return {'loss': random.Random(seed).random(), 'used': seed}"), out="run")
    search, race, report = (
        {seed for (seed,) in query("run", f"SELECT seed FROM {rows}")}
        for rows in ("trials", "checks WHERE stage = 'race'", "checks WHERE stage = 'report'")
    )
    assert len(search | race | report) == len(search) + len(race) + len(report)
    assert best["used"].item() == pytest.approx(sum(report) / 3, abs=0.01)


def test_a_run_finishes_when_the_reader_of_its_output_has_gone():
    process = start("run", project(), "--out", "run")
    process.stderr.readline()
    for pipe in (process.stdout, process.stderr):
        pipe.close()
    assert (process.wait(), evohtm.status("run")["state"].item()) == (0, "finished")


def test_a_run_outlives_a_change_of_the_callers_working_folder():
    class Wanderer(evohtm.Observer):
        def advanced(self, _):
            os.chdir("/")

    folder = Path.cwd()
    assert evohtm.run(project(f"print('here')\n{BOWL}"), out="run", observer=Wanderer())["confirmed"].item()
    assert (folder / "run/output.log").read_text().count("here") > 18


def test_a_file_system_without_locks_is_named(monkeypatch):
    monkeypatch.setattr("fcntl.flock", mock.Mock(side_effect=OSError(errno.ENOSYS, "Function not implemented")))
    with pytest.raises(InputError, match="cannot lock files"):
        evohtm.run(project(), out="run")


def test_commits_are_synced_for_a_power_loss():
    evohtm.run(project(generations=1), out="run")
    with Store.open(Path("run"), print) as store:
        store.reopen([])
        assert store.database.execute("PRAGMA synchronous").fetchone() == (3,)
