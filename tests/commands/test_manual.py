"""The tutorials, followed to the letter."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from evohtm.tasks.problem import Problem
from tests.helpers import ROOT


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("paper", ["5 of 5 generations", "intra_overlap"]),
        ("images", ["on the same cells", "one_shot_accuracy", "step_overlap"]),
        ("own-data", ["nearest neighbour", "feature: numbers"]),
        ("own-objective", ["criterion", "encoder.shape[1]", "runs/program-1: finished"]),
        ("alarms", ["2024-02-20 00:00:00", "without the memory", "gradient boosting", "alarm=True"]),
        ("api", ["confirmed", "stderr", "kernel"]),
    ],
)
def test_a_tutorial_runs(page, expected):
    """A block that starts with a file's name is saved under it, and a shell block is run."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    del environment["LOKY_MAX_CPU_COUNT"]
    output = ""
    for language, text in blocks(page):
        if language == "sh":
            result = subprocess.run(["sh", "-ec", text], env=environment, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
            output += result.stdout
        else:
            Path(re.match(r"# (\S+)\n", text)[1]).write_text(text)
    assert all(text in output for text in expected)


def test_the_example_space_is_sound():
    Path("space.toml").write_text(blocks("spaces")[0][1])
    problem = Problem.load("space.toml")
    problem.check(problem.space.probes())
    assert list(problem.space.genes) == ["inc", "prox_segs", "min_stab"]


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    targets = [page.parent / link for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert targets
    assert [target for target in targets if not target.exists()] == []
