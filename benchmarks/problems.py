"""The problems on which searches are compared."""

import functools
import math
import warnings
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets, decomposition, ensemble, model_selection, pipeline, preprocessing, svm

from evohtm.inputs import Metrics, Params
from evohtm.objectives import Fitness
from evohtm.space import Space
from evohtm.tasks import problem as problems
from evohtm.trial import Estimate
from tests.helpers import evaluating


class Problem(NamedTuple):
    space: Space
    evaluate: Callable[[Params, int], Metrics]
    """Takes a genome and a seed."""


def measure(problem: Problem, genome: Params, seed: int) -> Metrics:
    try:
        return problem.evaluate(genome, seed)
    except FloatingPointError, ValueError:
        return {}


def means_on_fresh_seeds(problem: Problem, genomes: list[Params], count: int) -> Fitness:
    """Return each genome's fitness on seeds above any that a search uses."""
    evaluate = evaluating(functools.partial(measure, problem), problem.space)
    results = evaluate("report", genomes, range(2**31, 2**31 + count))
    return Fitness.of(problem.space.objectives, [Estimate.of(trials[0].genome, trials).mean for trials in results])


def bundled(name: str, **fixed: int) -> Problem:
    loaded = problems.Problem.load(name)
    space, experiment = loaded.space.changed(fixed), loaded.experiment
    return Problem(space, lambda genome, seed: experiment.evaluate(space.fixed | genome, seed, False))


def custom(genes: Params, objectives: list[str], evaluate: Callable[[Params, int], Metrics]) -> Problem:
    goals = {name: {"goal": "min"} for name in objectives}
    return Problem(Space.parse({"experiment": "", "genes": genes, "objectives": goals}), evaluate)


def cube(dimensions: int, low: float, high: float) -> Params:
    return {f"x{i}": {"low": low, "high": high} for i in range(dimensions)}


def levy(z: np.ndarray) -> float:
    w = 1 + z / 2
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    return np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def schaffer(z: np.ndarray) -> float:
    radii = np.hypot(z[:-1], z[1:])
    return np.mean(np.sqrt(radii) * (1 + np.sin(50 * radii**0.2) ** 2)) ** 2


FUNCTIONS: dict[str, Callable[[np.ndarray], float]] = {
    "sphere": lambda z: z @ z,
    "ellipsoid": lambda z: np.logspace(0, 2, len(z)) @ z**2,
    "rosenbrock": lambda z: np.sum(100 * (z[1:] / 2 + 1 - (z[:-1] / 2 + 1) ** 2) ** 2 + (z[:-1] / 2) ** 2),
    "rastrigin": lambda z: np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z)),
    "ackley": lambda z: 20 + math.e - 20 * np.exp(-np.sqrt(np.mean(z**2))) - np.exp(np.mean(np.cos(10 * np.pi * z))),
    "griewank": lambda z: 1 + z @ z / 10 - np.prod(np.cos(20 * z / np.sqrt(np.arange(1, len(z) + 1)))),
    "levy": levy,
    "schaffer": schaffer,
}


def standard(name: str, dimensions: int, instance: int) -> Problem:
    """A standard function, shifted and rotated anew for each instance, with 10% noise."""
    rng = np.random.default_rng([instance, zlib.crc32(name.encode())])
    shift, rotation = rng.uniform(-3, 3, dimensions), np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0]

    def evaluate(genome: Params, seed: int) -> Metrics:
        value = FUNCTIONS[name](rotation @ (np.array(list(genome.values())) - shift))
        return {"error": float(value * np.exp(0.1 * np.random.default_rng(seed).normal()))}

    return custom(cube(dimensions, -5, 5), ["error"], evaluate)


def regression(genes: Params, data: tuple[np.ndarray, np.ndarray], model: Callable[[Params, int], Any]) -> Problem:
    """The squared error of a scikit-learn model, on a split that follows the seed."""

    def evaluate(genome: Params, seed: int) -> Metrics:
        x, x_test, y, y_test = model_selection.train_test_split(*data, test_size=0.5, random_state=seed)
        with warnings.catch_warnings(action="ignore"):
            return {"error": float(np.mean((model(genome, seed).fit(x, y).predict(x_test) - y_test) ** 2))}

    return custom(genes, ["error"], evaluate)


def support_vectors() -> Problem:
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

    def model(genome: Params, _: int) -> pipeline.Pipeline:
        options = {name: value for name, value in genome.items() if name not in ("components", "scaler")}
        steps = scalers[genome["scaler"]], decomposition.PCA(genome["components"]), svm.SVR(max_iter=20_000, **options)
        return pipeline.make_pipeline(*steps)

    return regression(genes, datasets.make_friedman1(300, 10, noise=0.5, random_state=0), model)


def boosting() -> Problem:
    genes = {
        "learning_rate": {"low": 0.005, "high": 1, "log": True},
        "n_estimators": {"low": 3, "high": 30, "integer": True},
        "max_depth": {"low": 1, "high": 8, "integer": True},
        "min_samples_leaf": {"low": 1, "high": 50, "integer": True, "log": True},
        "subsample": {"low": 0.2, "high": 1},
        "max_features": {"low": 0.1, "high": 1},
        "ccp_alpha": {"low": 1e-8, "high": 0.01, "log": True},
        "loss": {"choices": ["squared_error", "absolute_error", "huber"]},
    }
    data = datasets.make_friedman3(400, noise=0.03, random_state=0)
    return regression(genes, data, lambda genome, seed: ensemble.GradientBoostingRegressor(**genome, random_state=seed))


def front(name: str, dimensions: int) -> Problem:
    """ZDT1, ZDT2, ZDT3 or DTLZ2, with the best value of each distance gene moved inside its range."""

    def evaluate(genome: Params, seed: int) -> Metrics:
        x = np.array(list(genome.values()))
        gaps = x - np.linspace(0.2, 0.8, dimensions)
        if name == "dtlz2":
            (c0, c1), (s0, s1), radius = np.cos(x[:2] * np.pi / 2), np.sin(x[:2] * np.pi / 2), 1 + gaps[2:] @ gaps[2:]
            return {"f1": radius * c0 * c1, "f2": radius * c0 * s1, "f3": radius * s0}
        g = 1 + 9 * np.abs(gaps[1:]).mean()
        bend = x[0] ** 2 / g if name == "zdt2" else np.sqrt(x[0] * g)
        return {"f1": x[0], "f2": g - bend - (name == "zdt3") * x[0] * np.sin(10 * np.pi * x[0])}

    return custom(cube(dimensions, 0, 1), ["f1", "f2", "f3"][: 3 if name == "dtlz2" else 2], evaluate)


@functools.cache
def problem(name: str, instance: int) -> Problem:
    if name in ("quick", "forgetting"):
        return bundled(name)
    if name == "quick-2017":  # `stability-2017` at a quarter of its size. Objects share elements, more on some seeds.
        return bundled("quick", dwell=2, alphabet=17576 // 4)
    if name in ("svr", "boosting"):
        return support_vectors() if name == "svr" else boosting()
    function, dimensions = name.split("-")
    return standard(function, int(dimensions), instance) if function in FUNCTIONS else front(function, int(dimensions))
