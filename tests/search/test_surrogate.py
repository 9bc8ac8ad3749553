"""The model of the trials, against scikit-learn's likelihood and against landscapes that are known."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from evohtm.genes import Gene, Genes
from evohtm.search.surrogate import MAX_SHEARED, Posterior, Surrogate


def cube(size):
    return Genes({f"x{i}": Gene(low=0, high=1) for i in range(size)})


@pytest.mark.parametrize("width", [1, 4, MAX_SHEARED + 1])
def test_the_gradient_agrees_with_finite_differences(width):
    rng = np.random.default_rng(width)
    posterior = Posterior(rng.random((20, width)), rng.normal(size=20), length_spread=0.7)
    coordinates = rng.normal(0, 0.5, posterior.size)
    expected = approx_fprime(coordinates, lambda z: posterior.negative_log_posterior(z)[0])
    assert posterior.negative_log_posterior(coordinates)[1] == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_the_likelihood_is_that_of_the_process_that_predicts():
    rng = np.random.default_rng(0)
    points, values = rng.random((30, 3)), rng.normal(size=30)
    model = Surrogate(cube(3), points, values)
    posterior = Posterior(points, (values - model.prior) / model.unit, length_spread=1)
    posterior.kernel = lambda _: model.kernel
    likelihood = -posterior.negative_log_posterior(np.zeros(posterior.size))[0] - 30 / 2 * np.log(2 * np.pi)
    assert likelihood == pytest.approx(model.process.log_marginal_likelihood_value_)


def test_a_ridge_across_two_genes_is_followed_beyond_the_trials():
    points = np.random.default_rng(0).random((40, 2)) / 2
    model = Surrogate(cube(2), points, np.cos(15 * (points[:, 0] - points[:, 1])))
    crest, trough = model.predict(np.array([[0.9, 0.9], [0.9, 0.69]]))[0]
    assert crest > 0.8
    assert trough < -0.8


def test_many_choices_give_the_model_few_features():
    genes = Genes({"x": Gene(choices=list(range(10_000)))})
    features = genes.features(genes.points([{"x": x} for x in range(0, 10_000, 50)]))
    assert np.unique(features, axis=0).shape == (200, 32)
