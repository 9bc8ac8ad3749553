"""Who wins how often: the table and the plot. Results have a row per run, and a column of losses per budget."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

CONTESTS = ((50, 50), (100, 100), (200, 200), (100, 200), (50, 200))
"""One method's budget and the other's."""
TIE = 1e-6


def wins(results: pd.DataFrame, method: str, rival: str, budget: int, rival_budget: int, margin: float = TIE) -> float:
    """Return the share of pairs of runs that a method wins, with ties as half, as a mean over the problems.

    COCO's instances differ, so there a run meets only the rival's run on its own instance.
    """
    pairs = results[results["method"] == method].merge(results[results["method"] == rival], on="problem")
    pairs = pairs[(pairs["run_x"] == pairs["run_y"]) | ~pairs["problem"].str.startswith("bbob")]
    own, theirs = pairs[f"{budget}_x"], pairs[f"{rival_budget}_y"]
    points = (own < theirs).astype(float).mask(np.isclose(own, theirs, rtol=0, atol=margin), 0.5)
    return points[theirs.notna()].groupby(pairs["problem"]).mean().mean()


def table_of_wins(
    results: pd.DataFrame, method: str, rivals: Sequence[str], contests: Sequence[tuple[int, int]], margin: float
) -> pd.DataFrame:
    rows = {
        rival: {"Runs": str((results["method"] == rival).sum())}
        | {f"{a}, {b}": f"{wins(results, method, rival, a, b, margin):.0%}" for a, b in contests}
        for rival in rivals
    }
    return pd.DataFrame(rows).T.rename_axis(f"{method}'s wins against")


def plot_ranks(results: pd.DataFrame, methods: Sequence[str], budgets: Sequence[int], path: Path) -> None:
    """Draw each method's mean rank: 1, plus its chance of losing to each of the others."""
    axes = Figure(figsize=(7, 3.6), layout="constrained").add_subplot()
    for method in methods:
        ranks = [1 + sum(wins(results, other, method, b, b) for other in methods if other != method) for b in budgets]
        axes.plot(budgets, ranks, marker="o", label=method, linewidth=3 if method == methods[0] else 1.5)
    axes.set(xscale="log", xlabel="Evaluations", ylabel="Mean rank (1 is best)", ylim=(len(methods), 1))
    axes.set_xticks(budgets, map(str, budgets))
    axes.minorticks_off()
    axes.figure.legend(loc="outside right center", frameon=False)
    axes.figure.savefig(path, dpi=110)
