"""The detector on NAB: `python -m benchmarks.nab PATH`, with PATH a copy of github.com/numenta/NAB.

Prints the table of docs/results.md. The published detectors are scored from their result files by our scorer, which
must give their published scores.
"""

import argparse
import json
import statistics
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from evohtm.data.corpus import load_corpus
from evohtm.data.series import Series
from evohtm.tasks import nab
from evohtm.tasks.anomaly import Anomalies, outside_the_range

PROFILES = {"nab_score": "standard", "nab_low_fp": "reward_low_FP_rate", "nab_low_fn": "reward_low_FN_rate"}
PUBLISHED = ("ARTime", "numenta", "contextOSE", "numentaTM")
SEEDS = 10


def scores(series: list[Series], alarms: list, metric: str) -> list[float]:
    """Return the score on the whole corpus, the tuning half and the held-out half."""
    pairs = zip(series, alarms, strict=True)
    tallies = [nab.tally(own, one.windows, nab.probation(len(own))) for one, own in pairs]
    return [nab.total(part).metrics()[metric] for part in (tallies, tallies[::2], tallies[1::2])]


def published(root: Path, series: list[Series], name: str) -> list[list[float]]:
    """Score a published detector at its published thresholds."""
    thresholds = json.loads((root / "config/thresholds.json").read_text())[name]
    expected = json.loads((root / "results/final_results.json").read_text())[name]
    paths = (root / "results" / name / one.name.replace("/", f"/{name}_") for one in series)
    columns = [pd.read_csv(path)["anomaly_score"].to_numpy() for path in paths]
    rows = []
    for metric, profile in PROFILES.items():
        rows.append(scores(series, [column >= thresholds[profile]["threshold"] for column in columns], metric))
        if abs(rows[-1][0] - expected[profile]) > 0.005:
            raise SystemExit(f"{name}, {profile}: our scorer gives {rows[-1][0]:.3f}, not {expected[profile]:.3f}")
    return rows


def cells(runs: list[list[list[float]]]) -> list[str]:
    """Return the standard profile's three scores and the others' two, with the standard deviation over several runs."""
    columns = [[run[p][part] for run in runs] for p, part in ((0, 0), (0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 2))]
    return [f"{statistics.mean(c):.1f}" + (f" ± {statistics.stdev(c):.1f}" if len(c) > 1 else "") for c in columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    root = parser.parse_args().path
    series = load_corpus({"path": "data", "windows": "labels/combined_windows.json"}, root, forecasting=False).series
    alarms = {
        "evohtm": [[Anomalies.outputs({}, seed, one.rows)["alarm"] for one in series] for seed in range(SEEDS)],
        "without the memory": [[Anomalies.outputs({"memory": False}, 0, one.rows)["alarm"] for one in series]],
        "5% outside the range": [[outside_the_range(one.rows) for one in series]],
    }
    rows = [(name, *cells([[scores(series, a, m) for m in PROFILES] for a in runs])) for name, runs in alarms.items()]
    rows += [(name, *cells([published(root, series, name)])) for name in PUBLISHED]
    header = ["detector", "whole", "tuning half", "held out", "low FP", "held out", "low FN", "held out"]
    print(tabulate(rows, header, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
