"""evohtm beside other tuners: `python -m benchmarks.search YAHPO_DATA`.

YAHPO_DATA is a copy of github.com/slds-lmu/yahpo_data. The peers take hours, so their results are kept in peers.csv,
and only the runs that it lacks are made.
"""

import argparse
import functools
import itertools
import re
import sys
from pathlib import Path

import joblib
import pandas as pd

from benchmarks.search import ablations, problems, scoring
from benchmarks.search.methods import methods

BUDGETS = (25, 50, 100, 200)
KEY = ["method", "problem", "run"]
PEER_RESULTS = Path(__file__).with_name("peers.csv")
OWN = "evohtm"


def run_once(method: str, name: str, run: int, options: argparse.Namespace) -> pd.DataFrame:
    """Return a row with the true loss of what one run recommends at each budget."""
    problem = problems.load(name, run, options.yahpo)
    tune = methods(options.hebo, options.smac).get(method) or functools.partial(ablations.without, method)
    losses = [problems.true_loss(name, run, options.yahpo, genome) for genome in tune(problem, run, options.budgets)]
    return pd.DataFrame([[method, name, run, *losses]], columns=[*KEY, *map(str, options.budgets)])


def collect(chosen: list[str], options: argparse.Namespace) -> pd.DataFrame:
    """Return the results of these methods. A peer's are stored as soon as they are made."""
    names, kept = (
        [name for name in problems.SETS[options.problems] if re.search(options.only, name)],
        pd.read_csv(PEER_RESULTS),
    )
    peers = set(methods("", "")) - {OWN}
    kept = kept[kept["method"].isin(chosen) & kept["problem"].isin(names)]
    known, results = set(kept[KEY].itertuples(index=False, name=None)), [kept]
    jobs = [
        joblib.delayed(run_once)(method, name, run, options)
        for run, name, method in itertools.product(range(options.runs), names, chosen)
        if (method, name, run) not in known and not (options.cached and method in peers)
    ]
    for row in joblib.Parallel(options.workers, batch_size=1, return_as="generator_unordered")(jobs):
        results.append(row)
        if row["method"].item() in peers:
            row.to_csv(PEER_RESULTS, mode="a", header=False, index=False)
    return pd.concat(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yahpo", type=Path)
    parser.add_argument("--problems", choices=problems.SETS, default="tuning")
    parser.add_argument("--peers", nargs="+", default=[name for name in methods("", "") if name != OWN])
    parser.add_argument("--ablate", nargs="*", metavar="PART", help="compare with evohtm without each part instead")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the names of the problems to take")
    parser.add_argument("--budgets", nargs="+", type=int, default=BUDGETS, help="with --ablate")
    parser.add_argument("--margin", type=float, default=scoring.TIE, help="a difference in loss that is still a tie")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--cached", action="store_true", help="run no peer, and use the results that are kept")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the mean rank against the evaluations")
    parser.add_argument("--hebo", default=sys.executable, metavar="PYTHON", help="one that has HEBO")
    parser.add_argument("--smac", default=sys.executable, metavar="PYTHON", help="one that has SMAC3")
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    if options.ablate is None and options.budgets != BUDGETS:
        parser.error("the peers' budgets are fixed; --budgets needs --ablate")
    contests = scoring.CONTESTS if options.ablate is None else [(budget, budget) for budget in options.budgets]
    rivals = options.peers if options.ablate is None else options.ablate or list(ablations.ABLATIONS)
    results = collect([OWN, *rivals], options)
    rivals = [rival for rival in rivals if rival in set(results["method"])]
    print(scoring.table_of_wins(results, OWN, rivals, contests, options.margin).to_markdown())
    if options.plot:
        scoring.plot_ranks(results, [OWN, *rivals], BUDGETS, options.plot)


if __name__ == "__main__":
    main()
