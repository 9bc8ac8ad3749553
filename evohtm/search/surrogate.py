"""A Gaussian process that predicts a trial's result, and how uncertain that is, from the trials so far."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

from evohtm.search.history import Sample

FITTING_STEPS = 20
"""The hyperparameters need not be exact, and each step costs a factorisation."""
LENGTH_SPREAD = 1.0
"""The prior's standard deviation of the logarithm of each length scale, about the one that they share."""
SHEAR = 1.5
"""The prior's standard deviation of each entry of the shear, times the number of features."""
MAX_SHEARED = 40
"""With more features, the trials that a model sees cannot tell which go together."""
MEAN_VARIANCE = 1.0
"""Trials crowd where the values are good, so their mean may be far from that of the whole space."""
_BLAS, _THREAD_LIMIT = ThreadpoolController(), threading.Lock()


@contextlib.contextmanager
def repeatable_arithmetic() -> Iterator[None]:
    """Use one BLAS thread, since rounding depends on their number, and ignore the caller's `numpy.seterr`.

    The limit holds for the whole process, so searches in several threads take turns.
    """
    with _THREAD_LIMIT, _BLAS.limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


def matern(inputs: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the Matérn 3/2 correlations, and their exponential factor, which the gradient needs."""
    distances = np.sqrt(3 * cdist(inputs, others, "sqeuclidean"))
    decay = np.exp(-distances)
    return (1 + distances) * decay, decay


class Kernel(NamedTuple):
    """A Matérn kernel on `features / lengths @ shear`, plus an unknown mean, noise, and an offset for each seed.

    The shear lets a model follow a ridge that runs across genes, as when only the ratio of two matters.
    """

    amplitude: float
    noise: float
    seed_noise: float
    """The variance of what a seed adds to all of its trials alike, as when it draws easier data."""
    lengths: np.ndarray
    shear: np.ndarray
    """A matrix, or just 1."""

    def stretch(self, features: np.ndarray) -> np.ndarray:
        return np.dot(features / self.lengths, self.shear)

    def whitener(self, correlations: np.ndarray, same_seed: np.ndarray) -> np.ndarray:
        """Return the inverse of the Cholesky factor of some trials' covariance. `same_seed` covers the first ones."""
        covariance = self.amplitude * correlations + MEAN_VARIANCE
        covariance[: len(same_seed), : len(same_seed)] += self.seed_noise * same_seed
        covariance.flat[:: len(covariance) + 1] += self.noise
        return lapack.dtrtri(lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)[0], lower=1, overwrite_c=1)[0]


class Posterior:
    """How improbable a kernel is, given some trials. Kernels are spelled in coordinates that are normal a priori.

    The length scales share one factor and may each stray a little from it. Left free, a few dozen trials
    would be explained by declaring most genes irrelevant.

    `targets` has a column for each way to rescale the trials' results, and `log_jacobians` makes their likelihoods
    comparable. One factorisation serves them all, so the choice among them is nearly free.
    """

    def __init__(self, features: np.ndarray, seeds: np.ndarray, targets: np.ndarray, log_jacobians: np.ndarray) -> None:
        self.features, width = features - features.mean(axis=0), features.shape[1]
        self.targets, self.log_jacobians = targets, log_jacobians
        self.same_seed = np.equal.outer(seeds, seeds).astype(float)
        # A row each for amplitude, both noises and the lengths: the usual value, the least and the most.
        table = [(2, 1e-3, 1e3), (0.03, 1e-6, 1), (0.003, 1e-7, 10), *[(np.sqrt(width) / 4, 1e-4, 100)] * width]
        self.usual, self.least, self.most = np.log(table).T
        self.basis = np.column_stack([np.diag([2, 2.5, 2.5, *[LENGTH_SPREAD] * width]), [0, 0, 0, *[1] * width]])
        self.sheared = width if width <= MAX_SHEARED else 0
        self.size = self.basis.shape[1] + self.sheared**2

    def kernel(self, coordinates: np.ndarray) -> Kernel:
        scales, entries = coordinates[: self.basis.shape[1]], coordinates[self.basis.shape[1] :]
        values = np.exp((self.usual + self.basis @ scales).clip(self.least, self.most))
        shear = np.eye(size) + SHEAR / size * entries.reshape(size, size) if (size := self.sheared) else 1
        return Kernel(values[0], values[1], values[2], values[3:], np.asarray(shear))

    def misfits(self, whitener: np.ndarray) -> np.ndarray:
        """Return minus the log likelihood of each column of targets, up to a constant."""
        squares = np.square(whitener @ self.targets).sum(axis=0)
        return squares / 2 - np.log(whitener.diagonal()).sum() - self.log_jacobians

    def negative_log_posterior(self, coordinates: np.ndarray) -> tuple[float, np.ndarray]:
        """Return minus the logarithm of the posterior, up to a constant, and its gradient.

        scikit-learn's gradient builds a matrix over the trials for each coordinate. This one needs two in all.
        """
        kernel = self.kernel(coordinates)
        scaled, stretched = self.features / kernel.lengths, kernel.stretch(self.features)
        correlations, decay = matern(stretched, stretched)
        whitener = kernel.whitener(correlations, self.same_seed)
        misfits, precision = self.misfits(whitener), whitener.T @ whitener
        misfit, weights = -np.logaddexp.reduce(-misfits), precision @ self.targets

        by_covariance = (precision - weights * np.exp(misfit - misfits) @ weights.T) / 2
        pull = by_covariance * decay
        by_stretched = 6 * kernel.amplitude * (pull @ stretched - pull.sum(axis=1)[:, None] * stretched)
        by_lengths = -(scaled * np.dot(by_stretched, kernel.shear.T)).sum(axis=0)
        by_variances = (
            kernel.amplitude * np.vdot(by_covariance, correlations),
            kernel.noise * by_covariance.trace(),
            kernel.seed_noise * np.vdot(by_covariance, self.same_seed),
        )
        by_shear = SHEAR / len(by_lengths) * scaled[:, : self.sheared].T @ by_stretched
        gradient = np.concatenate([np.concatenate([by_variances, by_lengths]) @ self.basis, by_shear.ravel()])
        return misfit + coordinates @ coordinates / 2, gradient + coordinates

    def most_probable(self) -> Kernel:
        start, options = np.zeros(self.size), {"maxfun": FITTING_STEPS, "ftol": 1e-4}
        return self.kernel(minimize(self.negative_log_posterior, start, jac=True, method="L-BFGS-B", options=options).x)


class Surrogate:
    """A Gaussian process, fitted to the likeliest column of `targets`. Each should have a spread of about 1."""

    def __init__(
        self,
        features: Callable[[np.ndarray], np.ndarray],
        points: np.ndarray,
        seeds: np.ndarray,
        targets: np.ndarray,
        log_jacobians: np.ndarray,
    ) -> None:
        posterior = Posterior(features(points), seeds, targets, log_jacobians)
        self._features, self.kernel = features, posterior.most_probable()
        self._trials, self._same_seed = self._stretch(points), posterior.same_seed
        self._condition_on(self._trials)
        self.column = int(np.argmin(posterior.misfits(self._whitener)))
        self._whitened_targets = self._whitener @ targets[:, self.column]

    def _stretch(self, points: np.ndarray) -> np.ndarray:
        return self.kernel.stretch(self._features(points))

    def _condition_on(self, inputs: np.ndarray) -> None:
        self._inputs, self._whitener = inputs, self.kernel.whitener(matern(inputs, inputs)[0], self._same_seed)

    def expect(self, pending: np.ndarray) -> None:
        """Take these trials, and no others, as under way. They leave the mean as it is, and remove uncertainty."""
        self._condition_on(np.concatenate([self._trials, self._stretch(pending)]))

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the expected value without noise, and its standard deviation."""
        covariances = self.kernel.amplitude * matern(self._stretch(points), self._inputs)[0] + MEAN_VARIANCE
        whitened = covariances @ self._whitener.T
        variances = self.kernel.amplitude + MEAN_VARIANCE - np.einsum("ij,ij->i", whitened, whitened)
        return whitened[:, : len(self._trials)] @ self._whitened_targets, np.sqrt(variances.clip(0))


class MetricModel:
    """A surrogate of some values, which predicts in their own unit."""

    def __init__(self, sample: Sample, values: np.ndarray) -> None:
        self.mean, self.unit = values.mean(), values.std() or 1.0
        targets = (values[:, None] - self.mean) / self.unit
        self.surrogate = Surrogate(sample.genes.features, sample.points, sample.seeds, targets, np.zeros(1))
        self.noise = self.unit * np.sqrt(self.surrogate.kernel.noise + self.surrogate.kernel.seed_noise)
        """The standard deviation of one trial's value."""

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, deviation = self.surrogate.predict(points)
        return self.mean + self.unit * mean, self.unit * deviation
