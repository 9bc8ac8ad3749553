"""The model of the trials, against scikit-learn's likelihood and against landscapes that are known."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import spearmanr
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from evohtm.genes import Gene, Genes
from evohtm.objectives import Fitness, Objective
from evohtm.search.history import Sample
from evohtm.search.score_model import ScoreModel
from evohtm.search.surrogate import MAX_SHEARED, MEAN_VARIANCE, MetricModel, Posterior, Surrogate, matern


def cube(size):
    return Genes({f"x{i}": Gene(low=0, high=1) for i in range(size)})


def sample(points, losses, trials_per_seed=1):
    fitness = Fitness.of_table({"loss": Objective(goal="min")}, losses[:, None])
    return Sample(cube(points.shape[1]), points, np.arange(len(points)) // trials_per_seed, fitness)


def score_model(points, losses):
    return ScoreModel(sample(points, losses))


@pytest.mark.parametrize("width", [1, 4, MAX_SHEARED + 1])
def test_the_gradient_agrees_with_finite_differences(width):
    rng = np.random.default_rng(width)
    targets = rng.normal(size=(20, 1)) + rng.normal(0, 0.01, (20, 3))
    posterior = Posterior(rng.random((20, width)), np.arange(20) // 4, targets, rng.normal(size=3))
    coordinates = rng.normal(0, 0.5, posterior.size)
    expected = approx_fprime(coordinates, lambda z: posterior.negative_log_posterior(z)[0])
    assert posterior.negative_log_posterior(coordinates)[1] == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_the_likelihood_and_the_predictions_are_scikit_learns():
    rng = np.random.default_rng(0)
    points, values, new = rng.random((30, 3)), rng.normal(size=(30, 1)), rng.random((5, 3))
    model = Surrogate(np.array, points, np.arange(30), values, np.zeros(1))
    kernel, inputs = model.kernel, model.kernel.stretch(points)
    covariance = kernel.amplitude * kernels.Matern(nu=1.5) + MEAN_VARIANCE
    noise = kernel.noise + kernel.seed_noise
    process = GaussianProcessRegressor(covariance, alpha=noise, optimizer=None).fit(inputs, values[:, 0])
    whitener = kernel.whitener(matern(inputs, inputs)[0], np.eye(30))
    [misfit] = Posterior(points, np.arange(30), values, np.zeros(1)).misfits(whitener)
    assert -misfit - 30 / 2 * np.log(2 * np.pi) == pytest.approx(process.log_marginal_likelihood_value_)
    np.testing.assert_allclose(model.predict(new), process.predict(kernel.stretch(new), return_std=True))


def test_an_open_trial_removes_uncertainty_and_leaves_the_mean():
    points, far = np.random.default_rng(0).random((20, 2)) / 2, np.array([[1.0, 1.0]])
    model = Surrogate(np.array, points, np.arange(20), np.sin(9 * points[:, :1]), np.zeros(1))
    mean, deviation = model.predict(far)
    model.expect(far)
    assert model.predict(far)[0] == pytest.approx(mean)
    assert model.predict(far)[1] < deviation / 4
    model.expect(far[:0])
    assert model.predict(far)[1] == pytest.approx(deviation)


def test_a_ridge_across_two_genes_is_followed_beyond_the_trials():
    points = np.random.default_rng(0).random((40, 2)) / 2
    values = np.cos(15 * (points[:, 0] - points[:, 1]))
    model = MetricModel(sample(points, values), values)
    crest, trough = model.predict(np.array([[0.9, 0.9], [0.9, 0.69]]))[0]
    assert crest > 0.8
    assert trough < -0.8


def test_a_seeds_luck_is_not_taken_for_its_genomes_merit():
    points = np.sort(np.random.default_rng(0).random((60, 1)), axis=0)
    values = 0.1 * points[:, 0] + np.repeat([1, 0, -1], 20)  # The search went on to better genomes and worse seeds.
    model = MetricModel(sample(points, values, trials_per_seed=20), values)
    assert np.diff(model.predict(np.array([[0.0], [1.0]]))[0]) == pytest.approx(0.1, abs=0.02)
    assert model.noise > 0.5


def test_losses_that_span_many_powers_of_ten_are_still_ranked_near_the_best():
    points, new = np.split(np.random.default_rng(0).random((260, 2)), [60])

    def exponents(x):
        return 12 * np.sum((x - 0.4) ** 2, axis=1)

    near = new[exponents(new) < 1.5]
    predicted = score_model(points, 10 ** exponents(points)).predict(near)[0]
    assert spearmanr(predicted, -exponents(near)).statistic > 0.95


def test_a_point_just_beside_the_leaders_bound_counts_as_unexplored():
    points = np.random.default_rng(0).random((30, 2))
    points[:5] = [[0, 0.5], [0, 0.4], [0, 0.6], [1, 0.5], [0.1, 0.5]]
    model = score_model(points, np.sin(3 * points[:, 0]) + points[:, 0] + (points[:, 1] - 0.5) ** 2)
    beside_leader, beside_other = model.predict(np.array([[0.01, 0.5], [0.99, 0.5]]))[1]
    assert beside_leader > 3 * beside_other


def test_many_choices_give_the_model_few_features():
    genes = Genes({"x": Gene(choices=list(range(10_000)))})
    features = genes.features(genes.points([{"x": x} for x in range(0, 10_000, 50)]))
    assert np.unique(features, axis=0).shape == (200, 32)
