"""evohtm beside other tuners on outside problems: `python -m benchmarks.outside YAHPO_DATA`.

YAHPO_DATA is a copy of github.com/slds-lmu/yahpo_data. The peers' results are kept under runs/, since they take hours.
"""

import argparse
import itertools
import json
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from benchmarks.outside import problems
from benchmarks.outside.methods import methods
from evohtm.outputs import make_folder, write_text

BUDGETS = (50, 100, 200)
CONTESTS = ((50, 50), (100, 100), (200, 200), (100, 200), (50, 200))
"""evohtm's budget and the peer's."""
CACHE = Path("runs/outside-cache")


def losses(method: str, name: str, run: int, options: argparse.Namespace) -> list[float] | None:
    """Return the true loss of what one run recommends at each budget, or None if `--cached` finds no result."""
    path = CACHE / method / f"{name.replace(':', '-')}-{run}.json"
    if path.exists():
        return json.loads(path.read_text())
    if options.cached and method != "evohtm":
        return None
    problem = problems.load(name, run, options.yahpo)
    found = [problem.true_loss(g) for g in methods(options.hebo, options.smac)[method](problem, run, BUDGETS)]
    if method != "evohtm":
        make_folder(path.parent)
        write_text(path, json.dumps(found))
    return found


def wins(results: pd.DataFrame, peer: str, own_budget: int, peer_budget: int) -> float:
    """Return the share of pairs of runs that evohtm wins, with ties as half, as a mean over the problems.

    COCO's instances differ by an offset, so there a run meets only the peer's run on its own instance.
    """
    pairs = results[results["method"] == "evohtm"].merge(results[results["method"] == peer], on="problem")
    pairs = pairs[(pairs["run_x"] == pairs["run_y"]) | ~pairs["problem"].str.startswith("bbob")]
    own, theirs = pairs[f"at {own_budget}_x"], pairs[f"at {peer_budget}_y"]
    points = (own < theirs).astype(float).mask(np.isclose(own, theirs, rtol=0, atol=1e-6), 0.5)
    return points.groupby(pairs["problem"]).mean().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yahpo", type=Path)
    parser.add_argument("--set-aside", action="store_true", help="use the problems that the search is not tuned on")
    parser.add_argument("--methods", nargs="+", default=list(methods("", "")))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--cached", action="store_true", help="run no peer, and use the results that are kept")
    parser.add_argument("--hebo", default=sys.executable, metavar="PYTHON", help="one that has HEBO")
    parser.add_argument("--smac", default=sys.executable, metavar="PYTHON", help="one that has SMAC3")
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    names = problems.SET_ASIDE if options.set_aside else problems.TUNING
    jobs = [(m, name, run) for m, run, name in itertools.product(options.methods, range(options.runs), names)]
    found = joblib.Parallel(options.workers, batch_size=1)(joblib.delayed(losses)(*job, options) for job in jobs)
    rows = [(*job, *result) for job, result in zip(jobs, found, strict=True) if result]
    results = pd.DataFrame(rows, columns=["method", "problem", "run", *(f"at {budget}" for budget in BUDGETS)])
    table = {
        peer: {"runs": str(count)} | {f"{a} against {b}": f"{wins(results, peer, a, b):.0%}" for a, b in CONTESTS}
        for peer, count in results["method"].value_counts(sort=False).items()
        if peer != "evohtm" and "evohtm" in options.methods
    }
    print(pd.DataFrame(table).T.rename_axis("evohtm's wins").to_markdown())


if __name__ == "__main__":
    main()
