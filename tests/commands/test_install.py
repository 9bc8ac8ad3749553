import os
import subprocess
import sys
from pathlib import Path

from tests.helpers import ROOT, cli


def test_a_wheel_holds_all_that_an_empty_folder_needs(tmp_path):
    for command in (["build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT], None):
        command = command or ["pip", "install", "--no-deps", "--target", "site", *Path("dist").glob("*.whl")]
        subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
    Path("empty").mkdir()
    there = {"cwd": "empty", "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert "recommended" in cli("run", "forgetting", "--generations", 1, "--out", "run", **there).stdout
    cli("report", "run", **there)
    cli("init", "digits.toml", "--data", "sklearn:digits", "--label", "digit", **there)
    assert list(Path("site").rglob("*.nbi")), "the installed copy did the work"


def test_a_damaged_kernel_cache_is_no_obstacle_and_is_mended(tmp_path):
    def evaluate():
        return cli("evaluate", "forgetting", "--set", "passes=1", env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})

    evaluate()
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:100])
    assert ["Compiling" in evaluate().stderr for _ in range(3)] == [True, True, False]
