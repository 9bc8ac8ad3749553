"""When a search counts as stalled, and what it does then."""

import numpy as np
import pytest

from evohtm.optimizer import Optimizer
from evohtm.search.offspring import Offspring
from evohtm.search.restarts import MAIN, MAX_VISIBLE, Restarts
from tests.helpers import advance
from tests.search.landscapes import cube, having_tried, solve, space_of


def searches(history):
    restarts = Restarts(history)
    return np.array([restarts.search_of(trial.number) for trial in history.trials])


def test_a_narrow_basin_is_found_beside_a_broad_one_by_restarts(monkeypatch):
    def finds(seed):
        rng = np.random.default_rng(seed)
        broad, narrow = np.abs(rng.choice(2, 4) - rng.uniform([[0.3], [0.7]], [[0.5], [1]], (2, 4)))

        def loss(x, _=None):
            return {"loss": min(np.sum((x - broad) ** 2), 4 * np.sum((x - narrow) ** 2) - 0.05)}

        return loss(solve(loss, space_of(cube(4)), 30, seed)[1])["loss"] < 0

    def found():
        return sum(map(finds, range(5)))

    assert found() >= 3
    monkeypatch.setattr(Restarts, "_stalled", lambda *_: False)
    assert found() <= 1


def test_a_search_that_has_converged_gives_two_trials_in_three_to_restarts():
    history, _ = solve(lambda x, _: {"loss": np.sum((np.array(x) - 0.3) ** 2)}, space_of(cube(3)), 20)
    assert (searches(history)[100:] != MAIN).mean() == pytest.approx(2 / 3, abs=0.02)
    assert searches(history).max() > 1


def test_a_search_under_much_noise_keeps_all_its_trials():
    noise = np.random.default_rng(0)  # Not the trial's seed, whose luck would cancel.
    history, _ = solve(lambda x, _: {"loss": np.dot(x, x) + noise.normal(0, 0.2)}, space_of(cube(3)), 20)
    assert (searches(history) == MAIN).all()


@pytest.mark.parametrize("lag", [None, 0, 20])
def test_the_restarts_follow_from_the_history_alone(lag):
    def objective(genome, _):
        return {"loss": (genome["x0"] - 0.3) ** 2}

    advance(whole := Optimizer(space := space_of(cube(1), lag=lag)), objective, 16)
    assert searches(whole.history).any()
    for number in (64, 120):
        resumed, known = Optimizer(space), space.search.bred_from(number)
        for trial in whole.trials[:number]:
            resumed.add(trial)
        for trial in whole.trials[:known]:
            resumed.tell(trial)
        assert resumed.ask().genome == whole.trials[number].genome


def test_a_restart_sees_its_own_trials_and_the_main_search_the_best_of_all():
    points = np.random.default_rng(0).random((2000, 2))
    history = having_tried(space_of(cube(2)), points, lambda x: x[0]).history
    owners, restarts = searches(history), Restarts(history)
    offspring, latest = Offspring(history, [], range(2000, 2004)), owners.max() - 1
    restarts.search_of(2000)
    assert set(owners[restarts.training_trials(latest, offspring)]) == {latest}
    assert len(rows := restarts.training_trials(MAIN, offspring)) == MAX_VISIBLE
    assert set(np.argsort(points[:, 0])[:20]) <= set(rows)
