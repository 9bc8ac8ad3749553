"""Simple methods to compare with, on the test rows."""

import warnings
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier

from evohtm.data.dataset import Dataset
from evohtm.inputs import Metrics
from evohtm.tasks.scoring import accuracies, mean_squared_error
from evohtm.thinning import evenly_spaced

MAX_ROWS = 10_000
"""Baselines train on at most this many rows, spread evenly, so that their time stays linear."""


def nearest_neighbour(data: Dataset, regress: bool) -> Metrics:
    rows = np.arange(len(data.training.labels))
    model = _fit(KNeighborsRegressor(1), data, rows, data.training.targets if regress else data.training.labels)
    predicted = model.predict(data.scales.dense(data.test.positions))
    return (
        {"mse": mean_squared_error(data.test.targets, predicted)}
        if regress
        else accuracies(data.test.labels, predicted)
    )


def online_mlp(data: Dataset, order: np.ndarray) -> Metrics:
    """64 ReLU units, which see the training rows once, one at a time, in the given order."""
    model = MLPClassifier(
        (64,),
        solver="sgd",
        batch_size=1,
        learning_rate_init=0.02,
        momentum=0,
        shuffle=False,
        max_iter=1,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore"):  # That one pass has not converged is the point.
        _fit(model, data, order, data.training.labels)
    return accuracies(data.test.labels, model.predict(data.scales.dense(data.test.positions)))


def _fit(model: Any, data: Dataset, order: np.ndarray, answers: np.ndarray) -> Any:
    rows = order[evenly_spaced(len(order), MAX_ROWS)]
    return model.fit(data.scales.dense(data.training.positions[rows]), answers[rows])
