"""Early stopping beside Optuna's TPE with Hyperband: `python -m benchmarks.stopping`.

scikit-learn's MLPClassifier learns the digits for up to 27 epochs. Every method gets the same ranges, splits and seeds,
and recommends its best whole trial. That genome is then trained on fresh seeds and scored on rows that chose nothing.
"""

import argparse
import functools
import time
from collections.abc import Callable

import joblib
import numpy as np
import optuna
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from tabulate import tabulate

import evohtm
from benchmarks.peers import suggest
from evohtm.genes import Gene

EPOCHS = 27
GENES = {
    "hidden_layer_sizes": {"low": 8, "high": 128, "integer": True, "log": True},
    "batch_size": {"low": 32, "high": 256, "integer": True, "log": True},
    "learning_rate_init": {"low": 1e-4, "high": 1.0, "log": True},
    "alpha": {"low": 1e-6, "high": 1.0, "log": True},
    "momentum": {"low": 0.0, "high": 0.99},
    "activation": {"choices": ["relu", "tanh", "logistic"]},
}


class Task:
    """Trains on one split of the digits, and notes each trial's loss and the training time so far."""

    def __init__(self, seed: int) -> None:
        X, y = load_digits(return_X_y=True)
        X, rest, y, y_rest = train_test_split(X / 16, y, train_size=600, stratify=y, random_state=seed)
        selection, test, y_selection, y_test = train_test_split(rest, y_rest, test_size=0.5, random_state=seed)
        self.training, self.selection, self.test = (X, y), (selection, y_selection), (test, y_test)
        self.seconds, self.finished = 0.0, []

    def train(self, params: dict, seed: int, rows: tuple, should_stop: Callable[[int, float], bool]) -> float | None:
        model, loss = MLPClassifier(solver="sgd", random_state=np.random.RandomState(seed), **params), np.inf
        for epoch in range(1, EPOCHS + 1):
            started = time.process_time()
            probabilities = model.partial_fit(*self.training, classes=range(10)).predict_proba(rows[0])
            loss = float(np.log(-np.log(probabilities[np.arange(len(rows[1])), rows[1]].clip(1e-15)).mean()))
            self.seconds += time.process_time() - started
            if epoch < EPOCHS and should_stop(epoch, loss):
                return None
        return loss

    def trial(self, params: dict, seed: int, should_stop: Callable[[int, float], bool]) -> float | None:
        try:
            loss = self.train(params, seed, self.selection, should_stop)
        except ValueError:  # It diverged.
            return None
        self.finished += [(loss, self.seconds, params)] if loss is not None else []
        return loss

    def test_loss(self, seconds: float) -> float:
        """The logarithm of the best trial's test loss within so much training time: the median of three seeds."""
        *_, params = min((trial for trial in self.finished if trial[1] <= seconds), key=lambda trial: trial[0])
        return float(np.median([self.train(params, 2**31 + n, self.test, lambda *_: False) for n in range(3)]))


def with_evohtm(task: Task, seed: int, stopping: bool, go_on: Callable[[int], bool]) -> None:
    optimizer = evohtm.Optimizer({"genes": GENES, "objectives": {"loss": {"goal": "min"}}}, seed=seed)
    while go_on((trial := optimizer.ask()).number):
        stop = functools.partial(optimizer.should_stop, trial) if stopping else lambda *_: False
        optimizer.tell(trial, task.trial(trial.params, 1000 * seed + trial.number, stop))


def with_optuna(task: Task, seed: int, go_on: Callable[[int], bool]) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.HyperbandPruner(min_resource=1, max_resource=EPOCHS)
    study = optuna.create_study(study_name=str(seed), sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner)
    while go_on((trial := study.ask()).number):
        params = {name: suggest(trial, name, Gene.parse(gene)) for name, gene in GENES.items()}

        def stop(epoch: int, loss: float, trial: optuna.Trial = trial) -> bool:
            trial.report(loss, epoch)
            return trial.should_prune()

        loss = task.trial(params, 1000 * seed + trial.number, stop)
        study.tell(trial, loss, None if loss is not None else optuna.trial.TrialState.PRUNED)


SHARES = (0.25, 0.5, 1)


def compare(seed: int, trials: int) -> list[list[float]]:
    """Each method's test loss at each share of the training time that whole trials take."""
    whole, stopping, hyperband = Task(seed), Task(seed), Task(seed)
    with_evohtm(whole, seed, False, lambda number: number < trials)
    budget = whole.seconds
    with_evohtm(stopping, seed, True, lambda _: stopping.seconds < budget)
    with_optuna(hyperband, seed, lambda _: hyperband.seconds < budget)
    return [[task.test_loss(share * budget) for share in SHARES] for task in (whole, stopping, hyperband)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--trials", type=int, default=80)
    parser.add_argument("--first", type=int, default=100, help="the first run's seed; lower ones were used for tuning")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.runs)
    losses = np.array(joblib.Parallel(-1)(joblib.delayed(compare)(seed, options.trials) for seed in seeds))
    differences = losses - losses[:, :1, -1:]
    margins = stats.sem(differences) * stats.t.ppf(0.975, len(losses) - 1)
    methods = ("evohtm, whole trials", "evohtm with `report`", "Optuna TPE with Hyperband")
    rows = [
        [
            name,
            *(
                f"{np.exp(loss):.3f} ({change:+.0%} ± {margin:.0%})"
                for loss, change, margin in zip(*cells, strict=True)
            ),
        ]
        for name, *cells in zip(methods, losses.mean(axis=0), differences.mean(axis=0), margins, strict=True)
    ]
    print(tabulate(rows, ["Training time", *(f"{share:.0%}" for share in SHARES)], "github"))


if __name__ == "__main__":
    main()
