"""Whole searches on problems whose answers are known, without workers or a store."""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import moocore
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from evohtm.optimizer import Optimizer
from evohtm.search.confirmation import Confirmation
from evohtm.trial import Trial
from tests.helpers import advance, evaluating
from tests.search.landscapes import LOSS, cube, solve, space_of


def test_one_noisy_objective():
    _, winner = solve(
        lambda x, rng: {"loss": np.sum((np.array(x) - 0.3) ** 2) + rng.normal(0, 0.002)}, space_of(cube(5)), 14
    )
    assert np.abs(np.array(winner) - 0.3).max() < 0.05


def test_an_optimum_on_the_bounds_is_reached_exactly():
    _, winner = solve(lambda x, _: {"loss": x[0] - x[1] + (x[2] - 0.5) ** 2}, space_of(cube(3)), 8)
    assert winner[:2] == [0, 1]


def test_a_constraint_that_cuts_off_the_optimum():
    objectives = LOSS | {"total": {"goal": "max", "weight": 0, "at_least": 2}}
    _, winner = solve(lambda x, _: {"loss": np.dot(x, x), "total": sum(x)}, space_of(cube(4), objectives), 20)
    assert sum(winner) >= 2
    assert np.dot(winner, winner) < 1.02


def test_a_trial_that_met_a_noisy_constraint_by_luck_does_not_win():
    objectives = LOSS | {"level": {"goal": "max", "weight": 0, "at_least": 0.5}}
    space = space_of(cube(2), objectives)

    def objective(genome, seed):
        return {"loss": genome["x0"], "level": genome["x0"] + np.random.default_rng(seed).normal(0, 0.02)}

    for seed in range(6):
        advance(optimizer := Optimizer(space, seed=seed), objective, 8)
        optimizer.add(lucky := Trial(64, {"x0": 0.46, "x1": 0.5}, 0))
        optimizer.tell(lucky, {"loss": 0.46, "level": 0.505})
        assert optimizer.history.fitness.ranking()[0] == lucky.number
        assert 0.5 <= Confirmation(optimizer.history, seed, evaluating(objective, space)).recommend()["x0"] < 0.56


def test_a_cliff_in_a_constraint_is_not_taken_for_noise():
    space = space_of(cube(2), LOSS | {"accuracy": {"goal": "max", "weight": 0, "at_least": 0.9}})

    def objective(genome, _):
        """Accuracy collapses in patches that are too small for a model to follow, and only where the loss is low."""
        collapsed = genome["x0"] < 0.4 and np.sin(1e4 * genome["x1"]) > 0.7
        return {"loss": genome["x0"], "accuracy": 0.1 if collapsed else 1.0}

    optimizer = Optimizer(space)
    for number, (x0, x1) in enumerate(np.random.default_rng(0).random((100, 2)).tolist()):
        optimizer.add(trial := Trial(number, {"x0": x0, "x1": x1}, number))
        optimizer.tell(trial, objective(trial.genome, 0))
    assert Confirmation(optimizer.history, 0, evaluating(objective, space)).recommend() == optimizer.best


def test_a_small_feasible_region_is_found():
    objectives = LOSS | {"distance": {"goal": "min", "weight": 0, "at_most": 0.1}}
    _, winner = solve(
        lambda x, _: {"loss": x[0], "distance": np.linalg.norm(np.array(x) - 0.8)}, space_of(cube(4), objectives), 20
    )
    assert 0.7 <= winner[0] < 0.73


def test_two_objectives_by_hypervolume():
    def zdt1(x, _):
        g = 1 + 9 * np.mean(x[1:])
        return {"f": x[0], "g": g - np.sqrt(x[0] * g)}

    history, _ = solve(zdt1, space_of(cube(6), {"f": {"goal": "min"}, "g": {"goal": "min"}}, selection="pareto"), 18)
    assert moocore.hypervolume(-history.fitness.merits, ref=[1, 1]) > 0.96 * 2 / 3


def test_mixed_genes_and_a_region_that_fails():
    genes = {
        "rate": {"low": 1e-6, "high": 1, "log": True},
        "depth": {"low": 1, "high": 30, "integer": True},
        "kind": {"choices": ["a", "b", "c", "d"]},
    }

    def loss(x, _):
        return None if x[1] > 20 else {"loss": (np.log10(x[0]) + 4) ** 2 + (x[1] - 17) ** 2 / 10 + (x[2] != "c")}

    _, winner = solve(loss, space_of(genes), 12)
    assert winner == [pytest.approx(1e-4, rel=0.2), 17, "c"]


@pytest.mark.parametrize("selection", ["weighted", "pareto"])
def test_the_largest_float_as_a_penalty(selection):
    def penalised(x, _):
        return dict.fromkeys(("loss", "other"), sys.float_info.max if x[0] > 0.4 else (x[0] - 0.2) ** 2)

    _, winner = solve(penalised, space_of(cube(2), LOSS | {"other": {"goal": "min"}}, selection=selection), 10)
    assert winner[0] == pytest.approx(0.2, abs=0.02)


def test_the_first_generation_holds_the_default_genome_and_the_centre():
    genes = {"rate": {"low": 0.01, "high": 100, "log": True, "default": 50}, "x": {"low": 0, "high": 4, "default": 0}}
    optimizer = Optimizer(space_of(genes))
    assert [optimizer.ask().genome for _ in range(2)] == [{"rate": 50, "x": 0}, {"rate": pytest.approx(1), "x": 2}]


def test_a_small_discrete_space_is_exhausted_before_anything_is_repeated():
    genes = {"a": {"low": 1, "high": 5, "integer": True}, "b": {"choices": [True, False]}}
    history, winner = solve(lambda x, _: {"loss": abs(x[0] - 4) + x[1]}, space_of(genes, population=4), 6)
    assert len({tuple(trial.genome.values()) for trial in history.trials[:10]}) == 10
    assert (len(history.trials), winner) == (24, [4, False])


@pytest.mark.parametrize("selection", ["weighted", "pareto"])
@pytest.mark.parametrize("population", [2, 3, 10, 70])
def test_any_population_works_even_when_all_results_are_equal(population, selection):
    space = space_of(cube(1), LOSS | {"gain": {"goal": "max"}}, population=population, selection=selection)
    history, _ = solve(lambda *_: {"loss": 1.0, "gain": 0.0}, space, 5)
    assert len({trial.genome["x0"] for trial in history.trials}) == 5 * population


def test_searches_in_threads_neither_use_nor_move_the_callers_state():
    def run(_=None):
        return solve(lambda x, _: {"loss": (x[0] - 0.37) ** 2}, space_of(cube(2), population=4), 6)[0].trials

    with np.errstate(all="raise"):
        alone, blas_threads = run(), threadpool_info()
    random.seed(1)
    twin = random.Random(1)
    with ThreadPoolExecutor(2) as threads:
        searches = [threads.submit(run) for _ in range(2)]
        while not all(search.done() for search in searches):
            assert random.random() == twin.random()
            time.sleep(0.001)
    assert [search.result() for search in searches] == [alone, alone]
    assert threadpool_info() == blas_threads
