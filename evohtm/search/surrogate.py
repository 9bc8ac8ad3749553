"""A noise-aware model of the trials so far, which says what offspring are worth evaluating."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from evohtm.search.genes import Genes

FITTING_STEPS = 20


class Belief(NamedTuple):
    """What the landscape is expected to be like."""

    pessimism: float
    """Far from all trials, values lie this many standard deviations below the trials' mean."""
    length_spread: float
    """How far the logarithms of the genes' length scales differ."""


RUGGED = Belief(pessimism=0, length_spread=1.0)
"""A few genes matter most, and an unexplored corner may hold anything."""
BOWL = Belief(pessimism=3, length_spread=0.4)
"""All genes matter alike, and it gets worse in every direction."""


class Surrogate:
    """A Gaussian process."""

    def __init__(self, genes: Genes, points: np.ndarray, values: np.ndarray, belief: Belief = RUGGED) -> None:
        self.genes, self.unit = genes, float(values.std()) or 1.0
        self.prior = values.mean() - belief.pessimism * self.unit
        features = genes.features(points)
        lengths = np.full(features.shape[1], np.sqrt(features.shape[1]) / 4)
        kernel = ConstantKernel(2, (0.05, 1e3)) * Matern(lengths, (1e-4, 100), nu=2.5) + WhiteKernel(0.03, (1e-6, 1))
        self.process = GaussianProcessRegressor(kernel, alpha=1e-8, optimizer=functools.partial(_most_probable, belief))
        with warnings.catch_warnings(action="ignore"):  # A hyperparameter at its bound is no fault.
            self.process.fit(features, (values - self.prior) / self.unit)
        self.evidence = float(self.process.log_marginal_likelihood_value_)
        self.noise = self.process.kernel_.k2.noise_level * self.unit**2

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected value without noise, and its standard deviation."""
        mean, deviation = self.process.predict(self.genes.features(points), return_std=True)
        return self.prior + self.unit * mean, np.sqrt(np.maximum((self.unit * deviation) ** 2 - self.noise, 0))

    def covariance(self, points: np.ndarray) -> np.ndarray:
        covariance = self.process.predict(self.genes.features(points), return_cov=True)[1]
        return covariance * self.unit**2 - self.noise * np.eye(len(points))


def _most_probable(
    belief: Belief, misfit: Callable[..., Any], start: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, float]:
    """Fit the logarithms of amplitude, length scales and noise, under a normal prior around `start`.

    The length scales share one factor and may each stray a little from it. Left free, a few dozen trials
    would be explained by declaring most genes irrelevant.
    """
    lengths = len(start) - 2
    basis = np.column_stack([np.diag([2, *[belief.length_spread] * lengths, 2.5]), [0, *[1] * lengths, 0]])

    def hyperparameters(z: np.ndarray) -> np.ndarray:
        return (start + basis @ z).clip(*bounds.T)

    def objective(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = misfit(hyperparameters(z))
        return value + z @ z / 2, gradient @ basis + z

    options = {"maxfun": FITTING_STEPS, "ftol": 1e-4}
    result = minimize(objective, np.zeros(basis.shape[1]), jac=True, method="L-BFGS-B", options=options)
    return hyperparameters(result.x), result.fun
