"""On a real Dask scheduler and real workers, on this machine's loopback address."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import evohtm
from tests.helpers import BOWL, ROOT, alive, cli, finished_trials, project, records, start, wait_for


@pytest.fixture
def dask(tmp_path):
    """Starts a Dask program, which ends with the test."""
    processes = []
    (tmp_path / "cluster").mkdir()

    def launch(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        processes.append(subprocess.Popen(command, cwd=tmp_path / "cluster", stderr=subprocess.DEVNULL))
        return psutil.Process(processes[-1].pid)

    yield launch
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def cluster(dask):
    def launch(workers):
        dask("scheduler", "--port", "0", "--scheduler-file", "address.json")
        file = Path("cluster/address.json")
        address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        return address, [dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(workers)]

    return launch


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


def test_time_bounds_a_run_whose_workers_are_all_gone(cluster):
    address, [worker] = cluster(1)
    process = start("run", project(f"time.sleep(0.1)\n{BOWL}"), "--out", "run", "--scheduler", address, "--time", "10s")
    wait_for(lambda: finished_trials("run"))
    worker.kill()
    assert "no worker" in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert evohtm.resume("run")["confirmed"].item()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_the_manuals_encrypted_cluster_may_start_late_and_admits_only_the_keys_owner(dask, monkeypatch):
    script = (ROOT / "docs/clusters.md").read_text()
    lines = script[script.index("keys=$(") : script.index("address=tls")].replace("$HOME", str(Path.cwd()))
    settings = subprocess.run(["bash", "-ec", f"{lines}\nenv"], capture_output=True, text=True, check=True).stdout
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with monkeypatch.context() as patch:
        for setting in re.findall(r"^(DASK_\w+)=(.*)", settings, re.MULTILINE):
            patch.setenv(*setting)
        process = start("run", project(generations=1), "--scheduler", f"tls://127.0.0.1:{port}")
        assert "for a Dask scheduler" in process.stderr.readline()
        dask("scheduler", "--port", str(port), "--protocol", "tls")
        dask("worker", f"tls://127.0.0.1:{port}", "--nthreads", "1", "--no-nanny")
    assert "recommended" in process.communicate(timeout=120)[0]
    assert (
        "cannot use" in cli("run", "space.toml", "--scheduler", f"tls://127.0.0.1:{port}", "--time", 1, status=2).stderr
    )
