"""A noise-aware model of the trials so far, which says what offspring are worth evaluating."""

import contextlib
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from threadpoolctl import threadpool_limits

from evohtm.genes import Genes

MATERN = Matern(nu=2.5)
MATERN_SLOPE = Matern(np.sqrt(3 / 5), nu=1.5)
"""At the distance r, the derivative of `MATERN` is this times −5 r / 3."""
FITTING_STEPS = 20
"""The hyperparameters need not be exact, and each step costs a factorisation."""
SHEAR = 1.5
"""The prior's standard deviation of each entry of the shear, times the number of features."""
MAX_SHEARED = 40
"""With more features, the trials that a model sees cannot tell which go together."""
_THREAD_LIMIT = threading.Lock()


@contextlib.contextmanager
def repeatable_arithmetic() -> Iterator[None]:
    """Use one BLAS thread, since rounding depends on their number, and ignore the caller's `numpy.seterr`.

    The limit holds for the whole process, so searches in several threads take turns.
    """
    with _THREAD_LIMIT, threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        yield


class Hyperparameters(NamedTuple):
    """A Matérn 5/2 kernel on `features / lengths @ shear`, plus noise.

    The shear lets a model follow a ridge that runs across genes, as when only the ratio of two matters.
    """

    amplitude: float
    noise: float
    lengths: np.ndarray
    shear: np.ndarray
    """A matrix, or just 1."""

    def stretch(self, features: np.ndarray) -> np.ndarray:
        return np.dot(features / self.lengths, self.shear)


class Posterior:
    """How improbable a kernel is, given some trials. Kernels are spelled in coordinates that are normal a priori.

    The length scales share one factor and may each stray a little from it. Left free, a few dozen trials
    would be explained by declaring most genes irrelevant.
    """

    def __init__(self, features: np.ndarray, values: np.ndarray, length_spread: float) -> None:
        self.features, self.values, width = features - features.mean(axis=0), values, features.shape[1]
        # A row each for amplitude, noise and the lengths: the usual value, the least and the most.
        table = [(2, 0.05, 1e3), (0.03, 1e-6, 1), *[(np.sqrt(width) / 4, 1e-4, 100)] * width]
        self.usual, self.least, self.most = np.log(table).T
        self.basis = np.column_stack([np.diag([2, 2.5, *[length_spread] * width]), [0, 0, *[1] * width]])
        self.sheared = width if width <= MAX_SHEARED else 0
        self.size = self.basis.shape[1] + self.sheared**2

    def kernel(self, coordinates: np.ndarray) -> Hyperparameters:
        scales, entries = np.split(coordinates, [self.basis.shape[1]])
        amplitude, noise, *lengths = np.exp((self.usual + self.basis @ scales).clip(self.least, self.most))
        shear = np.eye(size) + SHEAR / size * entries.reshape(size, size) if (size := self.sheared) else 1
        return Hyperparameters(amplitude, noise, np.array(lengths), np.asarray(shear))

    def negative_log_posterior(self, coordinates: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the logarithm of the posterior, up to a constant, and its gradient.

        scikit-learn's gradient builds a matrix over the trials for each coordinate. This one needs two in all.
        """
        kernel, identity = self.kernel(coordinates), np.eye(len(self.values))
        scaled, stretched = self.features / kernel.lengths, kernel.stretch(self.features)
        signal = kernel.amplitude * MATERN(stretched)
        factor = cho_factor(signal + kernel.noise * identity)
        precision, weights = cho_solve(factor, identity), cho_solve(factor, self.values)
        value = (self.values @ weights + coordinates @ coordinates) / 2 + np.log(factor[0].diagonal()).sum()

        by_covariance = (precision - np.outer(weights, weights)) / 2
        pull = by_covariance * kernel.amplitude * MATERN_SLOPE(stretched) * 10 / 3
        by_stretched = pull @ stretched - pull.sum(axis=1)[:, None] * stretched
        by_lengths = -(scaled * np.dot(by_stretched, kernel.shear.T)).sum(axis=0)
        by_scales = np.r_[np.vdot(by_covariance, signal), kernel.noise * by_covariance.trace(), by_lengths]
        by_shear = SHEAR / len(by_lengths) * scaled[:, : self.sheared].T @ by_stretched
        return value, np.r_[by_scales @ self.basis, by_shear.ravel()] + coordinates

    def most_probable(self) -> tuple[Hyperparameters, float]:
        """Return the kernel, and the logarithm of its posterior."""
        options = {"maxfun": FITTING_STEPS, "ftol": 1e-4}
        result = minimize(
            self.negative_log_posterior, np.zeros(self.size), jac=True, method="L-BFGS-B", options=options
        )
        return self.kernel(result.x), -float(result.fun)


class Prior(NamedTuple):
    """What the landscape is expected to be like."""

    pessimism: float
    """Far from all trials, values lie this many standard deviations below the trials' mean."""
    length_spread: float
    """How far the logarithms of the genes' length scales differ."""


RUGGED = Prior(pessimism=0, length_spread=1.0)
"""A few genes matter most, and an unexplored corner may hold anything."""
BOWL = Prior(pessimism=3, length_spread=0.4)
"""All genes matter alike, and it gets worse in every direction."""


class Surrogate:
    """A Gaussian process."""

    def __init__(self, genes: Genes, points: np.ndarray, values: np.ndarray, prior: Prior = RUGGED) -> None:
        self.genes, self.unit = genes, float(values.std()) or 1.0
        self.prior = values.mean() - prior.pessimism * self.unit
        standard = (values - self.prior) / self.unit
        self.kernel, self.evidence = Posterior(genes.features(points), standard, prior.length_spread).most_probable()
        self.noise = self.kernel.noise * self.unit**2
        covariance = self.kernel.amplitude * MATERN + WhiteKernel(self.kernel.noise)
        self.process = GaussianProcessRegressor(covariance, optimizer=None).fit(self._inputs(points), standard)

    def expect(self, pending: np.ndarray) -> None:
        """Take trials that are under way as done, with the expected result, so that the next ones go elsewhere."""
        if len(pending):
            inputs = np.concatenate([self.process.X_train_, self._inputs(pending)])
            self.process.fit(
                inputs, np.concatenate([self.process.y_train_, self.process.predict(self._inputs(pending))])
            )

    def _inputs(self, points: np.ndarray) -> np.ndarray:
        return self.kernel.stretch(self.genes.features(points))

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the expected value without noise, and its standard deviation."""
        mean, deviation = self.process.predict(self._inputs(points), return_std=True)
        return self.prior + self.unit * mean, np.sqrt(np.maximum((self.unit * deviation) ** 2 - self.noise, 0))

    def covariance(self, points: np.ndarray) -> np.ndarray:
        covariance = self.process.predict(self._inputs(points), return_cov=True)[1]
        return covariance * self.unit**2 - self.noise * np.eye(len(points))
