"""One bad evaluation fails that trial alone."""

import os
import signal
import time
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest

import evohtm
from evohtm.resources import available_megabytes, default_workers
from tests.helpers import BOWL, cli, cli_json, project, records, start, wait_for

FAULTS = {
    "raise": ("raise ValueError('no such luck')", "error"),
    "exit": ("sys.exit(3)", "error"),
    "interrupt": ("raise KeyboardInterrupt", "error"),
    "nan": ("return {'loss': math.nan}", "invalid"),
    "inf": ("return {'loss': -math.inf}", "invalid"),
    "keys": ("return {'lost': 1}", "invalid"),
    "text": ("return {'loss': '1'}", "invalid"),
    "none": ("return None", "invalid"),
    "clash": ("return {'loss': 1, 'seed': 2}", "invalid"),
    "quit": ("os._exit(0)", "crashed"),
    "segfault": ("ctypes.string_at(0)", "crashed"),
    "unnamed signal": ("os.kill(os.getpid(), signal.NSIG - 2)", "crashed"),
    "hang": ("time.sleep(600)", "timeout"),
    "native hang": ("ctypes.PyDLL(None).sleep(600)", "timeout"),
    "hog": ("block = b'x' * 400_000_000; time.sleep(600)", "memory"),
    "hog child": (
        "subprocess.run([sys.executable, '-c', 'import time; b = b\"x\" * 400_000_000; time.sleep(600)'])",
        "memory",
    ),
    "fine": ("time.sleep(0.5)", "ok"),
    "also fine": ("print('chatter' * 100_000)", "ok"),
}


@pytest.mark.parametrize("workers", [1, 3])
def test_each_fault_fails_its_own_trial(workers):
    body = "".join(f"if params['fault'] == {name!r}:\n    {code}\n" for name, (code, _) in FAULTS.items())
    space = project(
        body + "return {'loss': 0.5}",
        f"fault = {{ choices = {list(FAULTS)} }}",
        extra="[limits]\nseconds = 3\nmemory_mb = 250",
        population=len(FAULTS),
        generations=1,
    )
    result = cli("run", space, "--out", "run", "--workers", workers)
    trials = evohtm.export("run", all=True).set_index("fault")
    assert trials["status"].to_dict() == {name: status for name, (_, status) in FAULTS.items()}
    assert trials["loss"].notna().equals(trials["status"] == "ok")
    reasons = " ".join(cli_json("status", "run")["failures"])
    for reason in (
        "ValueError: no such luck",
        "SIGSEGV",
        "limits.seconds",
        "limits.memory_mb",
        "lacks 'loss'",
        "loss is nan",
    ):
        assert reason in reasons
    assert "chatter" not in result.stdout + result.stderr
    assert "chatter" in Path("run/output.log").read_text()


def test_a_leak_is_not_blamed_on_a_later_trial():
    body = "globals().setdefault('kept', []).append(b'x' * 70_000_000); time.sleep(0.05); return {'loss': 1}"
    evohtm.run(project(body, extra="[limits]\nmemory_mb = 220", generations=1), out="run", workers=1)
    assert set(evohtm.export("run", all=True)["status"]) == {"ok"}


def test_a_first_generation_that_wholly_fails_stops_the_run():
    space = project("return 1 / 0")
    for _ in range(2):
        error = cli("run", space, "--out", "run", "--resume", status=1).stderr
        assert "ZeroDivisionError" in error
        assert 'model.py", line 5, in evaluate' in error
    assert len(evohtm.export("run", all=True)) == 6


def test_sleeping_times_no_trial_out():
    body = "pathlib.Path('began').touch()\nfor _ in range(10):\n    time.sleep(0.05)\nreturn {'loss': 1}"
    process = start("run", project(body, extra="[limits]\nseconds = 3", population=2, generations=1), "--out", "run")
    wait_for(Path("began").exists)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
    for number, pause in ((signal.SIGSTOP, 4), (signal.SIGCONT, 0)):
        for member in family:
            os.kill(member.pid, number)
        time.sleep(pause)
    process.communicate()
    assert list(evohtm.export("run", all=True)["status"]) == ["ok", "ok"]


def test_workers_are_single_threaded_and_cannot_change_later_parameters():
    body = """
        params["items"].append(1)
        return {"loss": len(params["items"]), "threads": int(os.environ["OMP_NUM_THREADS"])}
    """
    evohtm.run(project(body, extra="[fixed]\nitems = []", generations=1), out="run", workers=1)
    assert evohtm.export("run", all=True)[["loss", "threads"]].eq(1).all(axis=None)


def test_default_workers_respect_memory_and_a_batch_jobs_limit(tmp_path, monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")
    assert default_workers(1) == joblib.cpu_count()
    assert default_workers(available_megabytes()) == 1
    for name, text in {
        "proc/self/cgroup": "0::/job/step",
        "sys/fs/cgroup/job/memory.max": "123000000",
        "sys/fs/cgroup/job/memory.current": "100000000",
        "sys/fs/cgroup/job/memory.stat": "anon 60000000\nactive_file 10000000\ninactive_file 30000000\n",
        "sys/fs/cgroup/job/step/memory.max": "max",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_megabytes(tmp_path) == 63


def test_generations_overlap_and_the_workers_change_nothing():
    body = f"""
        began = time.time()
        time.sleep(random.uniform(0.02, 0.4))
        pathlib.Path(f"times-{{params['x']:.9f}}-{{params['y']:.9f}}").write_text(f"{{began}} {{time.time()}}")
        {BOWL}
    """
    evohtm.run(project(body), out="many", workers=6, lag=6)
    trials = evohtm.export("many", all=True)
    began, ended = np.array([np.loadtxt(f"times-{x:.9f}-{y:.9f}") for x, y in trials[["x", "y"]].to_numpy()]).T
    assert began[trials["generation"] == 2].min() < ended[trials["generation"] == 1].max()
    evohtm.run("space.toml", out="one", workers=1, lag=6)
    assert records("one") == records("many")
