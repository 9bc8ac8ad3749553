"""What the trials say about the genes, and about whether to search on."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor

from evohtm.results.run import Run
from evohtm.search.genes import Genes

MAX_SAMPLE = 3000
MIN_SAMPLE = 10
NEAR_BOUND = 0.02


def importances(run: Run) -> pd.Series:
    """Each gene's share in a forest's prediction of a trial's rank, largest first. Empty if trials are too few."""
    rows = np.flatnonzero(~np.isnan(run.fitness.score))
    rows = rows[:: len(rows) // MAX_SAMPLE + 1]
    if len(rows) < MIN_SAMPLE:
        return pd.Series(dtype=float)
    points = Genes(run.space.genes).points([run.trials[row].genome for row in rows])
    forest = ExtraTreesRegressor(64, min_samples_leaf=2, random_state=0).fit(points, rankdata(run.fitness.score[rows]))
    return pd.Series(forest.feature_importances_, list(run.space.genes)).sort_values(ascending=False)


def genes_at_bounds(run: Run) -> list[str]:
    """A note for each gene on which most of the ten best genomes sit at one end of the range."""
    winners, notes = run.top(10), []
    for name, gene in run.space.genes.items():
        if gene.choices or winners.empty:
            continue
        units = gene.encode(winners[name].to_numpy(float))
        for end, bound in (("lower", gene.low), ("upper", gene.high)):
            count = (np.abs(units - gene.encode(np.array(bound))) <= NEAR_BOUND).sum()
            if count > len(winners) / 2:
                notes.append(f"{name}: {count} of the {len(winners)} best genomes sit at its {end} bound, {bound:g}.")
    return notes


def last_improvement(run: Run) -> str:
    found = run.trials[run.fitness.ranking()[0]].generation + 1
    total = run.trials[-1].generation + 1
    advice = "More generations may well help." if found > 0.75 * total else "The search has found nothing better since."
    return f"The best trial came in generation {found} of {total}. {advice}"
