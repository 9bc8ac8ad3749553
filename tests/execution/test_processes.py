"""An objective's process lives and ends as it would on its own."""

import sys
from pathlib import Path

import pytest

import evohtm
from tests.helpers import project, start, wait_for


def test_a_process_ends_normally_with_the_run():
    body = """
        import atexit
        if "log" not in globals():
            globals()["log"] = open(f"log-{os.environ['EVOHTM_WORKER']}", "w")
            atexit.register(print, "goodbye")
        log.write(f"{seed}\\n")
        return {"loss": params["x"]}
    """
    evohtm.run(project(body, generations=1), out="run", workers=2)
    logged = {int(seed) for number in "01" for seed in Path(f"log-{number}").read_text().split()}
    assert logged >= set(evohtm.export("run", all=True)["seed"])
    assert Path("run/output.log").read_text().count("goodbye") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="looks into /dev/shm")
@pytest.mark.parametrize("ending", ["normal", "timeout", "kill"])
def test_nothing_is_left_in_shared_memory(ending):
    body = f"""
        from multiprocessing.shared_memory import SharedMemory
        pathlib.Path("block").symlink_to("/dev/shm/" + SharedMemory(create=True, size=1000).name)
        time.sleep({0 if ending == "normal" else 600})
        return {{"loss": 0}}
    """
    process = start("evaluate", project(body, extra="[limits]\nseconds = 2"))
    wait_for(Path("block").is_symlink)
    if ending == "kill":
        process.kill()
    process.communicate()
    wait_for(lambda: not Path("block").exists(), 5)


def test_pages_that_forks_share_count_once_and_the_forks_are_the_only_children():
    body = """
        shared, forks = b"x" * 150_000_000, 0
        for _ in range(4):
            if not os.fork():
                time.sleep(1)
                os._exit(0)
        try:
            while os.wait():
                forks += 1
        except ChildProcessError:
            return {"loss": forks}
    """
    assert evohtm.evaluate(project(body, extra="[limits]\nmemory_mb = 400\nseconds = 20")).loc["loss", "mean"] == 4
