"""The peers that need their own Python.

The script reads a task, then writes genomes and reads their losses, a line each. A peer that recommends a genome
by itself writes it last, in a list.
"""

import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

Loss = Callable[[dict], float]


def hebo(genes: dict, noisy: bool, seed: int, budget: int, loss: Loss) -> None:
    """It has no conditions, so it sets every gene."""
    import numpy as np
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO

    def entry(name: str, gene: dict) -> dict:
        if "choices" in gene:
            return {"name": name, "type": "cat", "categories": gene["choices"]}
        kind = [["num", "int"], ["pow", "pow_int"]][gene.get("log", False)][gene.get("integer", False)]
        return {"name": name, "type": kind, "lb": gene["low"], "ub": gene["high"]}

    np.random.seed(seed)
    torch.manual_seed(seed)
    optimizer = HEBO(DesignSpace().parse([entry(*item) for item in genes.items()]), scramble_seed=seed)
    for _ in range(budget):
        suggestion = optimizer.suggest(1)
        optimizer.observe(suggestion, np.array([[loss(suggestion.to_dict("records")[0])]]))


def smac3(genes: dict, noisy: bool, seed: int, budget: int, loss: Loss) -> dict:
    """Its Gaussian process if all genes are real, and otherwise its random forest. Under noise it repeats trials."""
    import ConfigSpace
    import smac

    space = ConfigSpace.ConfigurationSpace(seed=seed)
    for name, gene in genes.items():
        if "choices" in gene:
            space.add(ConfigSpace.Categorical(name, gene["choices"]))
        else:
            kind = ConfigSpace.Integer if gene.get("integer") else ConfigSpace.Float
            space.add(kind(name, (gene["low"], gene["high"]), log=gene.get("log", False)))
        for parent, values in gene.get("when", {}).items():
            space.add(ConfigSpace.InCondition(space[name], space[parent], values))
    real = not any("choices" in gene or gene.get("integer") for gene in genes.values())
    facade = smac.BlackBoxFacade if real else smac.HyperparameterOptimizationFacade
    with tempfile.TemporaryDirectory() as folder:
        scenario = smac.Scenario(
            space, deterministic=not noisy, n_trials=budget, seed=seed, output_directory=Path(folder)
        )
        return dict(facade(scenario, lambda config, seed=0: loss(dict(config)), logging_level=50).optimize())


def main() -> None:
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a peer prints must not pass for a genome.
    warnings.simplefilter("ignore")

    def send(message: dict | list) -> None:
        print(json.dumps(message, default=lambda value: value.item()), file=channel, flush=True)

    def loss(genome: dict) -> float:
        send(genome)
        return float(sys.stdin.readline())

    task = json.loads(sys.stdin.readline())
    if incumbent := {"HEBO": hebo, "SMAC3": smac3}[task.pop("peer")](**task, loss=loss):
        send([incumbent])


if __name__ == "__main__":
    main()
