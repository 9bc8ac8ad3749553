import math
import pickle

import moocore
import optuna
import pytest

from evohtm import OptunaSampler


def branching(trial):
    if trial.suggest_categorical("model", ["tree", "net", None]) != "net":
        return 1 + trial.suggest_float("ccp", 0, 1, step=0.1)
    layers = trial.suggest_int("layers", 1, 3)
    widths = [trial.suggest_int(f"width{i}", 8, 64, step=8) for i in range(layers)]
    if widths[0] == 8:
        raise ValueError("too narrow")
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    return abs(layers - 2) / 4 + abs(sum(widths) - 80) / 100 + (math.log10(rate) + 2) ** 2 / 10


@pytest.mark.parametrize("jobs", [1, 3])
def test_conditions_and_failures(jobs):
    study = optuna.create_study(sampler=OptunaSampler(seed=0))
    study.optimize(branching, n_trials=100, n_jobs=jobs, catch=ValueError)
    assert study.best_value < 0.1
    assert (study.best_params["model"], study.best_params["layers"]) == ("net", 2)


def test_the_same_seed_gives_the_same_study_and_a_stored_one_goes_on():
    studies = [optuna.create_study(sampler=OptunaSampler(seed=1)) for _ in range(2)]
    for study in studies:
        study.optimize(branching, n_trials=16, catch=ValueError)
    studies[1] = pickle.loads(pickle.dumps(studies[1]))
    for study in studies:
        study.optimize(branching, n_trials=8, catch=ValueError)
    assert [trial.params for trial in studies[0].trials] == [trial.params for trial in studies[1].trials]


def test_two_objectives():
    def zdt1(trial):
        first, *rest = (trial.suggest_float(f"x{i}", 0, 1) for i in range(4))
        g = 1 + 3 * sum(rest)
        return first, 1000 * (math.sqrt(first * g) - g)

    study = optuna.create_study(directions=["minimize", "maximize"], sampler=OptunaSampler(seed=0))
    study.optimize(zdt1, n_trials=80)
    front = [(trial.values[0], -trial.values[1] / 1000) for trial in study.best_trials]
    assert moocore.hypervolume(front, ref=[1, 1]) > 0.95 * 2 / 3


def test_pruning_given_trials_infinity_and_ranges_that_depend_on_other_parameters():
    def objective(trial):
        high = trial.suggest_int("high", 0, 10)
        loss = abs(high - 7) + abs(trial.suggest_int("low", 0, high) - 3)
        trial.report(loss + 1, 0)
        if trial.should_prune():
            raise optuna.TrialPruned
        return loss if high else math.inf

    study = optuna.create_study(sampler=OptunaSampler(seed=0), pruner=optuna.pruners.MedianPruner())
    study.enqueue_trial({"high": 0})
    study.optimize(objective, n_trials=40)
    assert study.best_params == {"high": 7, "low": 3}
