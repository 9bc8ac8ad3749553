"""A failure that passes costs nothing but a `resume`."""

import os
import signal
import time
from pathlib import Path

import psutil
import pytest

import evohtm
from evohtm import RunError
from tests.helpers import BOWL, project, records, start, wait_for

OUTAGE = f"""
with open("calls", "a") as calls:
    calls.write(".")
if os.path.exists("outage") and os.path.getsize("calls") > int(open("outage").read()):
    raise FileNotFoundError("the share is not mounted")
{BOWL}
"""


@pytest.mark.parametrize("after", [0, 6, 14, 18, 29], ids=["start", "middle", "last generation", "race", "report"])
def test_an_outage_stops_the_run_and_resume_gives_the_run_without_it(after):
    space = project(OUTAGE, population=4, generations=4)
    Path("outage").write_text(str(after))
    with pytest.raises(RunError, match="not mounted"):
        evohtm.run(space, out="cut", workers=2)
    assert Path("calls").stat().st_size <= after + 12
    assert evohtm.status("cut")["state"].item() == "stopped"
    Path("outage").unlink()
    assert evohtm.resume("cut").equals(evohtm.run(space, out="whole"))
    assert records("cut") == records("whole")


def test_a_generation_of_bad_genomes_is_no_outage():
    body = "return {'loss': 1 / (params['y'] == 0.5)}"
    assert evohtm.run(project(body, population=3), out="run")["y"].item() == 0.5
    assert evohtm.export("run", all=True)["status"].value_counts().to_dict() == {"error": 8, "ok": 1}


def test_a_trial_that_a_signal_to_the_whole_job_cuts_short_is_no_failure():
    body = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(1)); pathlib.Path('began').touch(); time.sleep(600)"
    process = start("run", project(body), "--out", "run", "--workers", 1)
    wait_for(Path("began").exists)
    for member in [*psutil.Process(process.pid).children(recursive=True), process]:
        os.kill(member.pid, signal.SIGTERM)
        time.sleep(0.2)
    process.communicate()
    assert (process.returncode, evohtm.export("run", all=True)["status"].tolist()) == (130, [])
