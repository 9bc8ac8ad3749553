"""The problems on which searches are compared."""

import functools
import math
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evohtm.experiments.catalog import build_experiment
from evohtm.inputs import Metrics, Params
from evohtm.search.space import Space, find_space, load_space


class Problem(NamedTuple):
    space: Space
    evaluate: Callable[[Params, int], Metrics]
    """Takes a genome and a seed."""
    log_scale: bool = False
    """Whether the score is minus an error, which is compared by its logarithm."""


def bundled(name: str, log_scale: bool = False) -> Problem:
    space = load_space(find_space(name))
    experiment = build_experiment(space.experiment, space.data, space.objectives, Path())
    return Problem(space, lambda genome, seed: experiment.evaluate(space.fixed | genome, seed, False), log_scale)


def custom(genes: Params, objectives: list[str], evaluate: Callable[[Params, int], Metrics]) -> Problem:
    goals = {name: {"goal": "min"} for name in objectives}
    return Problem(Space.parse({"experiment": "", "genes": genes, "objectives": goals}), evaluate, True)


def cube(dimensions: int, low: float, high: float) -> Params:
    return {f"x{i}": {"low": low, "high": high} for i in range(dimensions)}


def levy(z: np.ndarray) -> float:
    w = 1 + z / 2
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    return np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


FUNCTIONS: dict[str, Callable[[np.ndarray], float]] = {
    "sphere": lambda z: z @ z,
    "ellipsoid": lambda z: np.logspace(0, 2, len(z)) @ z**2,
    "rosenbrock": lambda z: np.sum(100 * (z[1:] / 2 + 1 - (z[:-1] / 2 + 1) ** 2) ** 2 + (z[:-1] / 2) ** 2),
    "rastrigin": lambda z: np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z)),
    "ackley": lambda z: 20 + math.e - 20 * np.exp(-np.sqrt(np.mean(z**2))) - np.exp(np.mean(np.cos(10 * np.pi * z))),
    "griewank": lambda z: 1 + z @ z / 10 - np.prod(np.cos(20 * z / np.sqrt(np.arange(1, len(z) + 1)))),
    "levy": levy,
}


def standard(name: str, dimensions: int, instance: int) -> Problem:
    """A standard function, shifted and rotated anew for each instance, with 10% noise."""
    rng = np.random.default_rng([instance, zlib.crc32(name.encode())])
    shift, rotation = rng.uniform(-3, 3, dimensions), np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0]

    def evaluate(genome: Params, seed: int) -> Metrics:
        value = FUNCTIONS[name](rotation @ (np.array(list(genome.values())) - shift))
        return {"error": float(value * np.exp(0.1 * np.random.default_rng(seed).normal()))}

    return custom(cube(dimensions, -5, 5), ["error"], evaluate)


def support_vectors() -> Problem:
    """A scikit-learn pipeline with real, integer and categorical genes, on a split that follows the seed."""
    from sklearn import datasets, decomposition, model_selection, pipeline, preprocessing, svm

    inputs, targets = datasets.make_friedman1(300, 10, noise=0.5, random_state=0)
    scalers = {"none": None, "standard": preprocessing.StandardScaler(), "unit": preprocessing.Normalizer()}
    genes = {
        "C": {"low": 0.01, "high": 1e4, "log": True},
        "gamma": {"low": 1e-4, "high": 10, "log": True},
        "epsilon": {"low": 0.01, "high": 5, "log": True},
        "coef0": {"low": 0, "high": 3},
        "degree": {"low": 2, "high": 5, "integer": True},
        "components": {"low": 2, "high": 10, "integer": True},
        "kernel": {"choices": ["rbf", "poly", "sigmoid"]},
        "scaler": {"choices": list(scalers)},
    }

    def evaluate(genome: Params, seed: int) -> Metrics:
        x, x_test, y, y_test = model_selection.train_test_split(inputs, targets, test_size=0.5, random_state=seed)
        options = {name: value for name, value in genome.items() if name not in ("components", "scaler")}
        steps = scalers[genome["scaler"]], decomposition.PCA(genome["components"]), svm.SVR(max_iter=20_000, **options)
        with warnings.catch_warnings(action="ignore"):
            return {"error": float(np.mean((pipeline.make_pipeline(*steps).fit(x, y).predict(x_test) - y_test) ** 2))}

    return custom(genes, ["error"], evaluate)


def front(name: str, dimensions: int) -> Problem:
    """ZDT1, ZDT3 or DTLZ2, with the best value of each distance gene moved inside its range."""

    def evaluate(genome: Params, seed: int) -> Metrics:
        x = np.array(list(genome.values()))
        gaps = x - np.linspace(0.2, 0.8, dimensions)
        if name == "dtlz2":
            (c0, c1), (s0, s1), radius = np.cos(x[:2] * np.pi / 2), np.sin(x[:2] * np.pi / 2), 1 + gaps[2:] @ gaps[2:]
            return {"f1": radius * c0 * c1, "f2": radius * c0 * s1, "f3": radius * s0}
        g = 1 + 9 * np.abs(gaps[1:]).mean()
        return {"f1": x[0], "f2": g - np.sqrt(x[0] * g) - (name == "zdt3") * x[0] * np.sin(10 * np.pi * x[0])}

    return custom(cube(dimensions, 0, 1), ["f1", "f2", "f3"][: 3 if name == "dtlz2" else 2], evaluate)


@functools.cache
def problem(name: str, instance: int) -> Problem:
    if name in ("quick", "forgetting"):
        return bundled(name, log_scale=name == "forgetting")
    if name == "svr":
        return support_vectors()
    function, dimensions = name.split("-")
    return standard(function, int(dimensions), instance) if function in FUNCTIONS else front(function, int(dimensions))
