"""YAHPO Gym's surrogates, COCO's bbob-mixint and bbob-noisy suites, and our own tasks.

Each has one objective, `loss`, which every method gets as it is.
"""

import functools
import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import problems as tasks
from evohtm.inputs import Params
from evohtm.objectives import Fitness

TUNING = [
    *(f"lcbench:{task}" for task in (167168, 189873, 189862, 168329)),
    *(f"rbv2_xgboost:{task}" for task in (12, 1501, 458)),
    "rbv2_rpart:14",
    *(f"bbob-mixint:{function}" for function in ("8:10", "21:5", "6:5", "1:10")),
    *(f"bbob-noisy:{function}" for function in ("113:5", "107:10", "122:5", "116:10")),
]
SET_ASIDE = [
    *(f"lcbench:{task}" for task in (167200, 167185)),
    "rbv2_xgboost:40923",
    "rbv2_rpart:23512",
    *(f"bbob-mixint:{function}" for function in ("20:5", "2:5")),
    *(f"bbob-noisy:{function}" for function in ("120:5", "105:5")),
]
"""Drawn at random before any tuning. A COCO problem is named by its suite, function and dimension."""
FURTHER = [
    *(f"lcbench:{task}" for task in (3945, 126026, 167152, 168910)),
    *(f"rbv2_xgboost:{task}" for task in (3, 1468)),
    *(f"rbv2_rpart:{task}" for task in (31, 1475)),
    *(f"bbob-mixint:{function}" for function in ["3:5", "7:10", "10:5", "12:5", "13:10", "15:5", "17:10", "22:10"]),
    *(f"bbob-noisy:{function}" for function in ["102:10", "108:5", "118:5", "128:5"]),
]
"""The search was tuned on these too, without the peers."""
OWN_TASKS = [f"own:{name}" for name in ("quick", "quick-2017", "forgetting", "svr", "boosting")]
SETS = {"tuning": TUNING, "set-aside": SET_ASIDE, "own": OWN_TASKS, "ablation": TUNING + FURTHER}
FAILED = 3.0
"""The loss of an own task that gives no result."""


class Scenario(NamedTuple):
    """What a YAHPO surrogate takes, in order, and where its accuracy is. The task is the first category."""

    categories: str
    numbers: str
    full_training: Params
    accuracy: int
    perfect: float


_IMPUTATION, _WHOLE = "num.impute.selected.cpo", {"trainsize": 1.0, "repl": 10}
SCENARIOS = {
    "lcbench": Scenario(
        "OpenML_task_id",
        "epoch batch_size learning_rate momentum weight_decay num_layers max_units max_dropout",
        {"epoch": 52},
        accuracy=1,
        perfect=100,
    ),
    "rbv2_xgboost": Scenario(
        f"task_id booster {_IMPUTATION}",
        "nrounds eta gamma lambda alpha subsample max_depth min_child_weight colsample_bytree colsample_bylevel "
        "rate_drop skip_drop trainsize repl",
        _WHOLE,
        accuracy=0,
        perfect=1,
    ),
    "rbv2_rpart": Scenario(f"task_id {_IMPUTATION}", "cp maxdepth minbucket minsplit trainsize repl", _WHOLE, 0, 1),
}


class Problem(NamedTuple):
    genes: dict[str, Params]
    """As a space file has them, with each condition's parent first."""
    loss: Callable[..., float]
    """Takes a genome and, from a method that chooses them, a seed. Only our own tasks use it."""
    repeats: int = 1
    """How many evaluations it takes to tell a genome's true loss."""

    @property
    def noisy(self) -> bool:
        return self.repeats > 1


def true_loss(name: str, run: int, yahpo: Path, genome: Params) -> float:
    """Return a genome's loss, or its median if it is noisy. Every genome meets the same noise, so equals tie."""
    problem = load(name, run, yahpo, first_seed=2**31)
    return float(np.median([problem.loss(genome) for _ in range(problem.repeats)]))


def load(name: str, run: int, yahpo: Path, first_seed: int = 0) -> Problem:
    """Return a problem. With COCO, each run has another instance, and its noise starts anew."""
    family, *numbers = name.split(":")
    if family == "own":
        return _own(numbers[0], first_seed + run * 10_000)
    return _surrogate(yahpo / family, numbers[0]) if family in SCENARIOS else _coco(family, *map(int, numbers), run)


def _own(name: str, first_seed: int) -> Problem:
    """Minus the score or, beyond a constraint, the violation. No gene has a default."""
    task, seeds = tasks.problem(name, 0), itertools.count(first_seed)

    def loss(genome: Params, seed: int | None = None) -> float:
        fitness = Fitness.of(
            task.space.objectives, [tasks.measure(task, genome, next(seeds) if seed is None else seed)]
        )
        return float(np.nan_to_num(fitness.violation[0] or -fitness.score[0], nan=FAILED))

    genes = {
        name: gene.model_dump(exclude_defaults=True, exclude={"default"}) for name, gene in task.space.genes.items()
    }
    return Problem(genes, loss, repeats=11)


def _coco(family: str, function: int, dimension: int, run: int) -> Problem:
    import cocoex

    suite = cocoex.Suite(family, f"instances:{run + 1}", f"dimensions:{dimension} function_indices:{function % 100}")
    problem = suite[0]
    genes: dict[str, Params] = {}
    for i, (low, high) in enumerate(zip(problem.lower_bounds.tolist(), problem.upper_bounds.tolist(), strict=True)):
        whole = i < problem.number_of_integer_variables
        genes[f"x{i}"] = {"low": int(low), "high": int(high), "integer": True} if whole else {"low": low, "high": high}

    def loss(genome: Params, _: int = 0, owner: Any = suite) -> float:  # The problem lives only as long as its suite.
        return float(problem([genome[name] for name in genes]))

    return Problem(genes, loss, repeats=501 if family == "bbob-noisy" else 1)


@functools.cache
def _surrogate(folder: Path, task: str) -> Problem:
    """The error in per cent after full training."""
    import onnxruntime

    scenario, options = SCENARIOS[folder.name], onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(folder / "model.onnx", options)
    space, codes = (json.loads((folder / name).read_text()) for name in ("config_space.json", "encoding.json"))
    fixed = scenario.full_training | {scenario.categories.split()[0]: task}
    genes = {entry["name"]: _gene(entry) for entry in space["hyperparameters"] if entry["name"] not in fixed}
    for condition in space["conditions"]:
        genes[condition["child"]]["when"] = {condition["parent"]: condition.get("values") or [condition["value"]]}

    def loss(genome: Params, _: int = 0) -> float:
        values = fixed | active(genes, genome)
        inputs = {
            "x_cat": np.array([[codes[name][values[name]] for name in scenario.categories.split()]], np.int32),
            "x_cont": np.array([[values.get(name, 0) for name in scenario.numbers.split()]], np.float32),
        }
        return 100 * (1 - float(model.run(None, inputs)[0][0, scenario.accuracy]) / scenario.perfect)

    return Problem(genes, loss)


def _gene(entry: Params) -> Params:
    if entry["type"] == "categorical":
        return {"choices": entry["choices"]}
    return {"low": entry["lower"], "high": entry["upper"], "log": entry["log"], "integer": "int" in entry["type"]}


def is_active(gene: Params, genome: Params) -> bool:
    return all(genome[parent] in values for parent, values in gene.get("when", {}).items())


def active(genes: dict[str, Params], genome: Params) -> Params:
    """Return a genome without the genes whose conditions are not met."""
    return {name: genome[name] for name, gene in genes.items() if is_active(gene, genome)}
