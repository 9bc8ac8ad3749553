"""The simple methods that a sceptic would try, on the test rows."""

import contextlib
import warnings

import numpy as np
from sklearn import dummy, ensemble, linear_model, neighbors, neural_network
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evohtm.inputs import Metrics
from evohtm.tasks.scoring import table_scores
from evohtm.tasks.table import Inputs
from evohtm.thinning import evenly_spaced

MAJORITY = "majority class"
MAX_ROWS = 20_000
"""Baselines train on at most this many rows, spread evenly, so that their time stays linear."""


def measure(given: Inputs, regress: bool, balanced: bool, online_order: np.ndarray | None) -> dict[str, Metrics]:
    """Return each baseline's metrics. With `balanced`, those that can weigh all classes alike do."""
    training, test, dense, jackknife = given
    weights = "balanced" if balanced else None
    if regress:
        models = {
            "mean": dummy.DummyRegressor(),
            "nearest neighbour": neighbors.KNeighborsRegressor(1),
            "ridge regression": make_pipeline(StandardScaler(), linear_model.Ridge()),
            "random forest": ensemble.RandomForestRegressor(max_features=1 / 3, random_state=0),
        }
    else:
        models = {
            MAJORITY: dummy.DummyClassifier(),
            "nearest neighbour": neighbors.KNeighborsClassifier(1),
            "logistic regression": make_pipeline(
                StandardScaler(), linear_model.LogisticRegression(class_weight=weights, max_iter=300)
            ),
            "random forest": ensemble.RandomForestClassifier(class_weight=weights, random_state=0),
        }
    orders = dict.fromkeys(models, np.arange(len(training.labels)))
    if online_order is not None:  # 64 ReLU units, which see the rows once, one at a time.
        sgd = {"solver": "sgd", "batch_size": 1, "learning_rate_init": 0.02, "momentum": 0, "shuffle": False}
        models["online MLP"] = neural_network.MLPClassifier((64,), max_iter=1, random_state=0, **sgd)
        orders["online MLP"] = online_order
    inputs, results = dense(test.positions), {}
    for name, model in models.items():
        rows = orders[name][evenly_spaced(len(orders[name]), MAX_ROWS)]
        with (
            warnings.catch_warnings(action="ignore"),
            contextlib.suppress(ValueError),
        ):  # It may not converge, or see one class.
            model.fit(dense(training.positions[rows]), (training.targets if regress else training.labels)[rows])
            results[name] = table_scores(
                test.targets if regress else test.labels, model.predict(inputs), regress, jackknife
            )
    return results
