"""On a real Dask scheduler and real workers, on this machine's loopback address."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import evohtm
from tests.helpers import BOWL, alive, cli, finished_trials, project, records, start, wait_for


@pytest.fixture
def cluster(tmp_path):
    home, processes = tmp_path / "cluster", []
    home.mkdir()

    def dask(*arguments):
        common = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            "address.json",
        ]
        processes.append(
            subprocess.Popen([sys.executable, "-m", "dask", *arguments, *common], cwd=home, stderr=subprocess.DEVNULL)
        )
        return psutil.Process(processes[-1].pid)

    def launch(workers):
        dask("scheduler", "--port", "0")
        text = wait_for(lambda: (home / "address.json").exists() and (home / "address.json").read_text())
        return json.loads(text)["address"], [dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(workers)]

    yield launch
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(cluster):
    address, workers = cluster(2)
    space = project(f"time.sleep(0.1); print('from afar')\nif params['x'] > 0.8: os._exit(1)\n{BOWL}", generations=5)
    process = start("run", space, "--out", "remote", "--scheduler", address)
    wait_for(lambda: finished_trials("remote") > 7 and all(worker.children() for worker in workers))
    orphans = workers[0].children(recursive=True)
    workers[0].kill()
    error = process.communicate(timeout=120)[1]
    assert process.returncode == 0, error
    wait_for(lambda: not any(map(alive, orphans + workers[1].children())), 5)
    evohtm.run(space, out="local")
    assert records("remote") == records("local")
    assert evohtm.export("remote").equals(evohtm.export("local"))
    assert "from afar" in Path("remote/output.log").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_trials_run_on_a_lone_worker_and_end_with_the_client(cluster, number):
    address, [worker] = cluster(1)
    process = start("run", project("pathlib.Path('began').touch(); time.sleep(600)"), "--scheduler", address)
    wait_for(Path("began").exists)
    assert worker.children()
    assert not psutil.Process(process.pid).children()
    process.send_signal(number)
    process.communicate(timeout=30)
    wait_for(lambda: not any(map(alive, worker.children())), 10)


def test_a_task_that_dask_gives_up_stops_the_run(cluster, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    address, _ = cluster(1)
    result = cli(
        "run", project("os.kill(os.getppid(), signal.SIGKILL); time.sleep(600)"), "--scheduler", address, status=1
    )
    assert "the cluster gave up" in result.stderr
