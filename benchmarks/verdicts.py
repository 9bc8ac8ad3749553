"""How often a verdict is false: `python -m benchmarks.verdicts`.

Whole searches with the default settings run in memory, on objectives whose truth is known.
"""

import argparse
from collections.abc import Callable

import joblib
import numpy as np
from tabulate import tabulate

from evohtm.optimizer import Optimizer
from evohtm.search.confirmation import Confirmation, Findings
from evohtm.space import Space
from tests.helpers import advance, evaluating

GENERATIONS = 8
GENES = {f"x{i}": {"low": 0, "high": 1, "default": 0.1} for i in range(5)}
BOUND = 0.4


def conclude(objectives: dict, function: Callable[[float, np.random.Generator], dict], seed: int) -> Findings:
    """`function` takes the mean of the genes. Its noise differs between genomes, so shared seeds cancel none."""

    def objective(genome: dict, seed: int) -> dict:
        values = np.array(list(genome.values()))
        return function(values.mean(), np.random.default_rng([seed, *values.view("u8")]))

    space = Space.parse({"experiment": "", "genes": GENES, "objectives": objectives})
    advance(optimizer := Optimizer(space, seed=seed), objective, GENERATIONS)
    confirmation = Confirmation(optimizer.history, seed, evaluating(objective, space))
    return confirmation.report(confirmation.recommend())


def claims_gain(seed: int, slope: float) -> bool:
    findings = conclude({"y": {"goal": "max"}}, lambda x, rng: {"y": slope * x + rng.normal()}, seed)
    return any("is a clear gain" in note for note in findings.notes)


def true_cost(seed: int, noise: float) -> float:
    objectives = {"y": {"goal": "max"}, "cost": {"goal": "min", "weight": 0, "at_most": BOUND}}
    findings = conclude(objectives, lambda x, rng: {"y": x, "cost": x + rng.normal(0, noise)}, seed)
    return findings.recommended.mean["y"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first", type=int, default=1000, help="the first run's seed")
    options = parser.parse_args()

    def runs(simulate: Callable, setting: float) -> np.ndarray:
        seeds = range(options.first, options.first + options.runs)
        return np.array(joblib.Parallel(-1)(joblib.delayed(simulate)(seed, setting) for seed in seeds))

    rows = [
        (name, f"{runs(claims_gain, slope).sum()} claim a gain")
        for name, slope in (("Pure noise", 0), ("A true gain of up to 2.7 times the noise", 3))
    ]
    for noise in (0.02, 0.1, 0.5):
        costs = runs(true_cost, noise)
        found = f"{(costs <= BOUND).sum()} are truly feasible, with a median score of {np.median(costs):.2f}"
        rows.append((f"A constraint with noise {noise}", found))
    print(tabulate(rows, ["Objective", f"Of {options.runs} searches"], "github"))


if __name__ == "__main__":
    main()
