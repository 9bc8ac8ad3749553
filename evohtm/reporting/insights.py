"""What the trials say about the genes, and about whether to search on."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import KFold
from sklearn.neighbors import NearestNeighbors

from evohtm.inputs import Params
from evohtm.objectives import Fitness
from evohtm.reporting.run import Run
from evohtm.thinning import evenly_spaced

MAX_SAMPLE = 2000
MIN_SAMPLE = 10
MAX_GENES = 24
"""Only so many are tested: those that the first forest splits on most."""
SHUFFLES = 4
SIGNIFICANCE = 0.01
NEAR_BOUND = 0.02
NEGLIGIBLE = 0.01
"""Late progress does not count if it is below this share of the progress over the first generation's median."""


def importances(run: Run) -> pd.Series:
    """Return the share of the variation in the ranks of unseen trials that each gene explains, largest first.

    It is measured by shuffling the gene. Genes whose effect could be chance are left out.
    """
    rows = np.flatnonzero(~np.isnan(run.fitness.score))
    rows = rows[evenly_spaced(len(rows), MAX_SAMPLE)]
    if len(rows) < MIN_SAMPLE:
        return pd.Series(dtype=float)
    points = run.space.encoding.points([run.trials[row].genome for row in rows])
    ranks, rng = _ranks_in_space(points, run.fitness.score[rows]), np.random.default_rng(0)
    errors, tested = [], np.empty(0, int)
    for seen, unseen in KFold(4, shuffle=True, random_state=0).split(points):
        forest = ExtraTreesRegressor(32, min_samples_leaf=2, random_state=0).fit(points[seen], ranks[seen])
        tested = tested if len(tested) else np.argsort(-forest.feature_importances_)[:MAX_GENES]
        versions = np.tile(points[unseen], (1 + len(tested), SHUFFLES, 1))
        for version, gene in zip(versions[1:], tested, strict=True):
            version[:, gene] = rng.choice(points[:, gene], len(version))
        predicted = forest.predict(np.concatenate(versions)).reshape(len(versions), SHUFFLES, -1)
        errors.append(np.vstack([(ranks.mean() - ranks[unseen]) ** 2, ((predicted - ranks[unseen]) ** 2).mean(axis=1)]))
    guessing, whole, *shuffled = np.hstack(errors)
    if not _clearly_positive(guessing - whole):
        return pd.Series(dtype=float)
    names = np.array(list(run.space.genes))[tested]
    rises = {name: errors - whole for name, errors in zip(names.tolist(), shuffled, strict=True)}
    shares = pd.Series({name: rise.mean() for name, rise in rises.items() if _clearly_positive(rise)}, dtype=float)
    return (shares / shares.sum() * (1 - whole.sum() / guessing.sum())).sort_values(ascending=False)


def _ranks_in_space(points: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return ranks in which a trial counts by the room around it.

    A search crowds its trials around the best one. In plain ranks, their tiny differences would outweigh all others.
    """
    room = NearestNeighbors(n_neighbors=3).fit(points).kneighbors()[0][:, -1] + 1e-3
    levels = np.unique(scores, return_inverse=True)[1]
    totals = np.bincount(levels, room)
    return (totals.cumsum() - totals / 2)[levels]


def _clearly_positive(values: np.ndarray) -> bool:
    return bool(values.mean() > stats.t.isf(SIGNIFICANCE, len(values) - 1) * stats.sem(values))


def genes_at_bounds(run: Run, names: Sequence[str], allows: Callable[[Params], bool]) -> list[str]:
    """Return a note for each of these genes whose ten best genomes mostly sit at a bound that could be moved."""
    winners, notes = run.top(10), []
    for name in names:
        if (gene := run.space.genes[name]).low is None or gene.high is None or not run.best:
            continue
        units = gene.encode(winners[name].to_numpy(float, na_value=np.nan))
        for end, bound, outwards in (("lower", gene.low, -1), ("upper", gene.nearest(gene.high), 1)):
            count = (np.abs(units - gene.encode(np.array(bound))) <= NEAR_BOUND).sum()
            step = 0.01 * (bound if gene.log else gene.high - gene.low)
            beyond = int(bound) + outwards if gene.integer else bound + outwards * step
            if count > len(winners) / 2 and allows(run.params(run.best.estimate.genome) | {name: beyond}):
                notes.append(f"{name}: {count} of the {len(winners)} best genomes sit at its {end} bound, {bound:g}.")
    return notes


def last_improvement(run: Run) -> str:
    """When the best trial came and, if the noise is known, whether the last quarter of the search still gained."""
    generations, fitness = np.array([trial.generation for trial in run.trials]), run.fitness
    found, total = generations[fitness.ranking()[0]] + 1, generations[-1] + 1
    fact = f"The best trial came in generation {found} of {total}."
    scores = np.where(fitness.feasible, fitness.score.clip(-1e300, 1e300), -np.inf)
    earlier = scores[generations < int(0.75 * total)]
    if not (run.best and run.best.confirmed and run.best.estimate.seeds > 1 and np.isfinite(earlier).any()):
        return fact
    progress = scores.max() - np.median(earlier[np.isfinite(earlier)][: run.space.search.population])
    if scores.max() - earlier.max() > max(_noise(run), NEGLIGIBLE * progress):
        return f"{fact} The last quarter of the search still gained, so more generations may help."
    return f"{fact} The last quarter of the search brought no clear improvement."


def _noise(run: Run) -> float:
    """By how much luck alone may raise one trial's score, judging by the recommended genome's fresh seeds."""
    assert run.best
    _, mean, stderr, seeds = run.best.estimate
    shifted = [mean | {name: mean[name] + (stderr[name] or 0) * seeds**0.5} for name in run.space.objectives]
    deviations = Fitness.of(run.space.objectives, shifted).score - run.best.score
    return float(stats.t.ppf(0.975, seeds - 1) * np.hypot.reduce(np.abs(deviations)))
