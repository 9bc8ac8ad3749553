"""The paper's four baselines: a perceptron with one hidden layer, and four ways to train it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from evohtm.models.bits import new_seed, random_below
from evohtm.models.jit import kernel, step

Variant = Literal["plain", "sharpened", "pretrained", "stochastic"]

SHARPENED_UNITS = 3
SHARPNESS = 0.75
PRETRAINING_STEPS = 10_000
PRETRAINING_RATE = 0.01


class State(NamedTuple):
    """A layer is [weight, mean squared gradient or last change; unit; input], with the bias as last input."""

    rate: float
    sharpened: bool
    rmsprop: bool
    hidden_layer: np.ndarray
    output_layer: np.ndarray
    activities: np.ndarray  # [unit] before sharpening
    hidden: np.ndarray  # [unit] after it


class Perceptron:
    """A perceptron with one hidden layer. `low` and `high` bound the inputs, for pre-training."""

    def __init__(
        self,
        variant: Variant,
        units: int,
        rate: float,
        low: np.ndarray,
        high: np.ndarray,
        outputs: int,
        rng: np.random.Generator,
    ) -> None:
        self.variant, self.rng, pretrained = variant, rng, variant == "pretrained"
        layers = np.zeros((3, units, len(low) + 1)), np.zeros((3, outputs, units + 1))
        for layer in layers:
            layer[0] = rng.uniform(-0.1, 0.1, layer[0].shape) if pretrained else rng.normal(0, 0.1, layer[0].shape)
            layer[1] = 1
        self.state = State(float(rate), variant == "sharpened", not pretrained, *layers, *np.empty((2, units)))
        if pretrained:
            samples = rng.uniform(low, high, (PRETRAINING_STEPS, len(low)))
            _pretrain(self.state, samples, rng.uniform(-0.1, 0.1, len(low)), np.empty(len(low)), new_seed(rng))

    @staticmethod
    def memory_bytes(units: int, inputs: int, outputs: int) -> int:
        return 8 * (3 * units * (inputs + 1) + 3 * outputs * (units + 1) + 2 * units)

    def train(self, inputs: np.ndarray, targets: np.ndarray, passes: int = 1) -> None:
        for _ in range(passes):
            rows = self.rng.integers(len(inputs), size=len(inputs)) if self.variant == "stochastic" else slice(None)
            self._run(inputs[rows], targets[rows])

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self._run(inputs, np.empty((0, 0)))

    def _run(self, inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        predictions = np.empty((len(inputs), self.state.output_layer.shape[1]))
        _run(self.state, np.require(inputs, float, ("C", "W")), np.require(targets, float, ("C", "W")), predictions)
        return predictions


@kernel
def _run(s: State, inputs: np.ndarray, targets: np.ndarray, predictions: np.ndarray) -> None:
    for row in range(len(inputs)):
        activate(s.hidden_layer, inputs[row], s.activities)
        sharpen(s)
        for output in range(predictions.shape[1]):
            predictions[row, output] = weighted_sum(s.output_layer, output, s.hidden)
        if len(targets):
            backpropagate(s, inputs[row], targets[row], predictions[row])


@step
def weighted_sum(layer: np.ndarray, unit: int, x: np.ndarray) -> float:
    summed = layer[0, unit, len(x)]
    for i in range(len(x)):
        summed += layer[0, unit, i] * x[i]
    return summed


@step
def logistic(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@step
def activate(layer: np.ndarray, x: np.ndarray, activities: np.ndarray) -> None:
    for unit in range(len(activities)):
        activities[unit] = logistic(weighted_sum(layer, unit, x))


@step
def sharpen(s: State) -> None:
    for unit, h in enumerate(s.activities):
        s.hidden[unit] = h
        if s.sharpened:
            ahead = 0
            for other, rival in enumerate(s.activities):
                ahead += (rival > h) | ((rival == h) & (other < unit))
            s.hidden[unit] += SHARPNESS * ((ahead < SHARPENED_UNITS) - h)


@step
def backpropagate(s: State, x: np.ndarray, target: np.ndarray, prediction: np.ndarray) -> None:
    for unit, h in enumerate(s.hidden):
        error = 0.0
        for output in range(len(target)):
            error += (target[output] - prediction[output]) * s.output_layer[0, output, unit]
        descend(s, s.hidden_layer, unit, x, error * h * (1 - h))
    for output in range(len(target)):
        descend(s, s.output_layer, output, s.hidden, target[output] - prediction[output])


@step
def descend(s: State, layer: np.ndarray, unit: int, x: np.ndarray, error: float) -> None:
    for i in range(len(x) + 1):
        direction = error * x[i] if i < len(x) else error
        change = s.rate * direction
        if s.rmsprop:
            layer[1, unit, i] = 0.95 * layer[1, unit, i] + 0.05 * direction**2
            layer[2, unit, i] = change = change / math.sqrt(layer[1, unit, i] + 1e-12) + 0.1 * layer[2, unit, i]
        layer[0, unit, i] += change


@kernel
def _pretrain(s: State, samples: np.ndarray, visible_bias: np.ndarray, echo: np.ndarray, seed: np.uint64) -> None:
    """Contrastive divergence: sample the hidden units, reconstruct the input, and learn from the difference."""
    layer, p, q = s.hidden_layer, s.activities, s.hidden
    for row in range(len(samples)):
        x = samples[row]
        activate(layer, x, p)
        for i in range(len(x)):
            drive = visible_bias[i]
            for unit in range(len(p)):
                drive += layer[0, unit, i] * (random_below(seed, row * len(p) + unit, 2**24) < p[unit] * 2**24)
            echo[i] = logistic(drive)
            visible_bias[i] += PRETRAINING_RATE * (x[i] - echo[i])
        activate(layer, echo, q)
        for unit in range(len(p)):
            for i in range(len(x)):
                layer[0, unit, i] += PRETRAINING_RATE * (p[unit] * x[i] - q[unit] * echo[i])
            layer[0, unit, len(x)] += PRETRAINING_RATE * (p[unit] - q[unit])
