"""The winners of several runs side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from evohtm.errors import InputError
from evohtm.genes import exact_key
from evohtm.reporting.charts import Chart, label
from evohtm.reporting.plots import LARGEST, focus
from evohtm.reporting.run import Run
from evohtm.search.evidence import Evidence, verdict_on

AGREEMENT = 0.1
"""Winners agree on a number if they lie within this share of its range in the first run."""


class Winner(NamedTuple):
    run: Run
    evidence: Evidence


def compare_metrics(winners: Sequence[Winner]) -> tuple[pd.DataFrame, list[str]]:
    """Return a row of figures for each winner, and sentences on what they show."""
    first, rows = winners[0], []
    where = ", on the selection rows" if first.run.space.has_test_rows else ""
    notes = [f"Mean ± standard error over {len(first.evidence.trials)} shared fresh seeds{where}."]
    for run, evidence in winners:
        gain, estimate = evidence.gain_over(first.evidence), evidence.estimate
        row = (
            {"run": str(run.folder)}
            | estimate.mean
            | {"score": evidence.fitness.score[0], "feasible": evidence.feasible}
        )
        row |= {"gain_over_first": gain.value, "gain_over_first_stderr": gain.stderr} if gain else {}
        rows.append(row | {f"{name}_stderr": error for name, error in estimate.stderr.items()})
        if gain and run is not first.run:
            notes.append(f"Against {first.run.folder}, {run.folder} {verdict_on(gain)}.")
        if evidence.failure_rate:
            notes.append(f"The winner of {run.folder} failed on {evidence.failure_rate:.0%} of the seeds.")
        if (run.space.fixed, run.record.fingerprint) != (first.run.space.fixed, first.run.record.fingerprint):
            notes.append(f"{run.folder} has other fixed parameters, code or data, and was measured with its own.")
    return pd.DataFrame(rows), notes


def compare_genes(winners: Sequence[Winner]) -> tuple[pd.DataFrame, list[str]]:
    """Return each winner's value of every gene, and the genes on which they all agree."""
    genes = {name: gene for winner in reversed(winners) for name, gene in winner.run.space.genes.items()}
    params = [run.params(evidence.genome) for run, evidence in winners]
    table = pd.DataFrame([{name: values.get(name, np.nan) for name in genes} for values in params], dtype=object)

    def agree(name: str) -> bool:
        if (gene := genes[name]).choices or not all(isinstance(value, int | float) for value in table[name]):
            return len(set(map(exact_key, table[name]))) == 1
        numbers = np.array([*table[name], gene.low, gene.high], float)
        with np.errstate(all="ignore"):
            *values, low, high = np.log(numbers) if gene.log else numbers
        return bool(np.ptp(values) <= AGREEMENT * (high - low))

    return table.infer_objects(), [name for name in genes if all(name in values for values in params) and agree(name)]


def draw_progress(runs: Sequence[Run], path: Path) -> None:
    """Plot each run's best feasible score against its trials."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: the plot's name must end in .png, .svg or .pdf")
    curves = [
        np.fmax.accumulate(
            np.where(run.fitness.feasible & (abs(run.fitness.score) < LARGEST), run.fitness.score, np.nan)
        )
        for run in runs
    ]

    def draw(axes: Axes) -> None:
        lines = [axes.step(np.arange(len(curve)) + 1, curve, where="post")[0] for curve in curves]
        axes.set(xlabel="trials", ylabel="best score so far")
        focus(axes, np.concatenate(curves))
        axes.legend(lines, [label(run.folder) for run in runs], loc="upper left", bbox_to_anchor=(1, 1))

    Chart("compare", "Progress", pd.DataFrame(), draw, size=(6.4, 3.4)).save_image(path)
