"""Laukien's experiment: does a network that learns online keep what it learned first?"""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from evohtm.inputs import Metrics, Params
from evohtm.models.jit import announcing_compilation
from evohtm.models.perceptron import Perceptron, Variant
from evohtm.models.rbf.network import Network, NetworkParameters
from evohtm.space import Space
from evohtm.tasks.base import Experiment, PlotData
from evohtm.tasks.scoring import mean_squared_error


class LearnerParameters(NetworkParameters):
    network: Literal["sdr-rbf", Variant] = Field("sdr-rbf", description="The network that learns")
    passes: int = Field(16, ge=0, le=100_000, description="Passes over the training data")
    hidden: int = Field(16, ge=1, le=100_000, description="A baseline's hidden units")
    rate: float = Field(0.001, gt=0, description="A baseline's learning rate")

    def build(self, inputs: np.ndarray, outputs: int, rng: np.random.Generator) -> Network | Perceptron:
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        if self.network == "sdr-rbf":
            return Network(self, low, high, outputs, rng)
        return Perceptron(self.network, self.hidden, self.rate, low, high, outputs, rng)

    def megabytes(self, inputs: int, outputs: int) -> Metrics:
        if self.network == "sdr-rbf":
            return {"memory_mb": self.memory_bytes(inputs, outputs) / 1e6}
        return {"memory_mb": Perceptron.memory_bytes(self.hidden, inputs, outputs) / 1e6}


class TrainingSet(NamedTuple):
    """Rows to learn from, in order."""

    inputs: np.ndarray
    targets: np.ndarray

    def learned(self, p: LearnerParameters, seed: int) -> Network | Perceptron:
        learner = p.build(self.inputs, self.targets.shape[1], np.random.default_rng(seed))
        learner.train(*self, p.passes)
        return learner

    def before_and_after(self, p: LearnerParameters, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return predictions for the first half: after learning only that, and after then learning only the rest."""
        learner = p.build(self.inputs, self.targets.shape[1], np.random.default_rng(seed))
        half, predictions = len(self.inputs) // 2, []
        for part in (slice(half), slice(half, None)):
            learner.train(self.inputs[part], self.targets[part], p.passes)
            predictions.append(learner.predict(self.inputs[:half]))
        return predictions[0], predictions[1]

    def rise_in_squared_error(self, p: LearnerParameters, seed: int) -> float:
        before, after = (mean_squared_error(self.targets[: len(y)], y) for y in self.before_and_after(p, seed))
        return max(0.0, after - before)  # Or a search would learn the first half badly, to improve on it later.


class LearnerExperiment(Experiment):
    """Trains a network online. Subclasses say on what."""

    def prepare(self, params: Params, announce: Callable[[str], None]) -> None:
        with announcing_compilation(announce):
            for network in ("sdr-rbf", "pretrained") if "network" in params else ("sdr-rbf",):
                SINE.learned(LearnerParameters.parse({"network": network, "passes": 1}), 0)


_X = 0.01 * np.arange(629)[:, None]
SINE = TrainingSet(_X, np.sin(3 * _X))


class Sine(LearnerExperiment):
    """The paper's task: sin 3x, in ascending sweeps."""

    settings = LearnerParameters
    metrics = ("mse", "forgetting", "memory_mb")

    def __init__(self) -> None:
        self.fingerprint = {"experiment": "forgetting 1"}

    def check(self, params: Params) -> None:
        LearnerParameters.parse(params, strict=True).megabytes(1, 1)

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Metrics:
        p = LearnerParameters.parse(params)
        error = mean_squared_error(SINE.targets, SINE.learned(p, seed).predict(SINE.inputs))
        return {"mse": error, "forgetting": SINE.rise_in_squared_error(p, seed)} | p.megabytes(1, 1)

    def known_metrics(self, params: Params) -> Metrics:
        return LearnerParameters.parse(params).megabytes(1, 1)

    def protocol(self, params: Params) -> str:
        return f"sin 3x at 629 points, {LearnerParameters.parse(params).passes} ascending passes."

    def plot_data(self, params: Params, seed: int, held_out: bool) -> list[PlotData]:
        fitted = SINE.learned(LearnerParameters.parse(params), seed).predict(SINE.inputs)
        curves = {"x": _X[:, 0], "sin 3x": SINE.targets[:, 0], "fitted": fitted[:, 0]}
        return [PlotData("curves", "Fitted curve", "x", "y", curves)]


def build(space: Space, folder: Path) -> Experiment:
    return Sine()
