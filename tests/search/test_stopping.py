import math

import evohtm
from tests.helpers import cli, records

SPACE = {
    "genes": {"x": {"low": 0, "high": 1}, "y": {"low": 0, "high": 1}},
    "objectives": {"loss": {"goal": "min"}},
    "search": {"report_seeds": 2},
}


def loss_at(params, epoch):
    return abs(params["x"] - 0.3) + abs(params["y"] - 0.6) + 1 / epoch


def train(params, report):
    for epoch in range(1, 17):
        try:
            report(epoch, loss_at(params, epoch))
        except Exception:
            continue
    return loss_at(params, 16)


def test_trials_that_are_behind_stop_alike_for_any_workers_and_resumes():
    evohtm.run(SPACE, experiment=train, out="parts", generations=4, workers=1)
    best = evohtm.resume("parts", experiment=train, generations=10)
    evohtm.run(SPACE, experiment=train, out="whole", generations=10, workers=3)
    assert records("parts") == records("whole")
    trials = evohtm.export("parts", all=True)
    stopped = trials[trials["status"] == "stopped"]
    assert len(stopped) > 20
    assert stopped["loss"].isna().all()
    assert best["loss"].item() == min(loss_at(row, 16) for _, row in trials.iterrows()) < 1 / 16 + 0.03
    assert f"({len(stopped)} stopped early)" in cli("status", "parts").stdout
    assert evohtm.status("parts")["failed"].item() == 0


def test_slow_starters_that_end_best_are_spared_and_divergence_is_not():
    optimizer = evohtm.Optimizer(SPACE)
    for trial in [optimizer.ask() for _ in range(16)]:
        optimizer.should_stop(trial, 1, early := 1 - trial.params["x"])
        optimizer.tell(trial, 1 - early)
    slow, diverging = optimizer.ask(), optimizer.ask()
    assert not optimizer.should_stop(slow, 1, 1 - optimizer.best["x"])
    assert optimizer.should_stop(diverging, 1, math.nan)
    optimizer.tell(diverging)
    assert optimizer.trials[-1].status == "stopped"
