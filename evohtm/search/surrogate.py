"""A noise-aware model of the trials so far, which says what offspring are worth evaluating."""

import contextlib
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from threadpoolctl import threadpool_limits

from evohtm.genes import Genes
from evohtm.search.kernel import Posterior

_THREAD_LIMIT = threading.Lock()


@contextlib.contextmanager
def repeatable_arithmetic() -> Iterator[None]:
    """Use one BLAS thread, since rounding depends on their number, and ignore the caller's `numpy.seterr`.

    The limit holds for the whole process, so searches in several threads take turns.
    """
    with _THREAD_LIMIT, threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        yield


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
        covariance = self.kernel.amplitude * Matern(nu=2.5) + WhiteKernel(self.kernel.noise)
        self.process = GaussianProcessRegressor(covariance, optimizer=None).fit(self._inputs(points), standard)

    def _inputs(self, points: np.ndarray) -> np.ndarray:
        return self.kernel.stretch(self.genes.features(points))

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected value without noise, and its standard deviation."""
        mean, deviation = self.process.predict(self._inputs(points), return_std=True)
        return self.prior + self.unit * mean, np.sqrt(np.maximum((self.unit * deviation) ** 2 - self.noise, 0))

    def covariance(self, points: np.ndarray) -> np.ndarray:
        covariance = self.process.predict(self._inputs(points), return_cov=True)[1]
        return covariance * self.unit**2 - self.noise * np.eye(len(points))
