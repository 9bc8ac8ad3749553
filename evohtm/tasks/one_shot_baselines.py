"""The simple methods that a sceptic would try with one labelled row per object."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin
from sklearn.neighbors import kneighbors_graph

from evohtm.inputs import Metrics
from evohtm.models.ordering import sequence_starts
from evohtm.models.table.past import with_jumps
from evohtm.tasks.scoring import ONE_SHOT, one_shot_hits
from evohtm.tasks.table import Inputs
from evohtm.thinning import evenly_spaced
from evohtm.trial import Resampled

NEIGHBOURS, SPREAD, MAX_GRAPH = 3, 0.99, 3000
"""Labels spread over each row's nearest neighbours, keeping this share at each hop, among at most so many rows."""


def measure(given: Inputs, jump: float | None) -> dict[str, Metrics]:
    """Return each baseline's metrics. The last may also use the stream's order, cut at the same jumps."""
    training, test = given.dense(given.training.positions), given.dense(given.test.positions)
    distinct = np.unique(training, axis=0)
    nodes = distinct[evenly_spaced(len(distinct), MAX_GRAPH)]
    of_training, of_test = (pairwise_distances_argmin(rows, nodes) for rows in (training, test))
    near = kneighbors_graph(nodes, min(NEIGHBOURS, len(nodes) - 1)).toarray()
    starts = sequence_starts(len(training), given.training.sequences)
    follows = np.flatnonzero(~(with_jumps(given.training.positions, starts, jump) if jump else starts))
    in_time = sparse.coo_array(
        (np.ones(len(follows)), (of_training[follows], of_training[follows - 1])), near.shape
    ).toarray()

    def spreading(links: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        links = links + links.T
        scales = links.sum(axis=1).clip(1e-9) ** -0.5
        reach = np.linalg.inv(np.eye(len(links)) - SPREAD * scales[:, None] * links * scales)[of_test]
        return lambda rows: reach[:, of_training[rows]]

    methods = {
        "nearest neighbour": lambda rows: -euclidean_distances(test, training[rows]),
        "label spreading": spreading(near),
        "label spreading along the stream": spreading(in_time),
    }
    found = {
        name: one_shot_hits(likeness, given.training.labels, given.test.labels) for name, likeness in methods.items()
    }
    return {
        name: Resampled(
            {ONE_SHOT: float(chances.mean())}, ({ONE_SHOT: float(chances[rows].mean())} for rows in given.jackknife)
        )
        for name, chances in found.items()
    }
