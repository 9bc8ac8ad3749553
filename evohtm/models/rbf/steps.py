"""The steps of the SDR-RBF network, on vectors of nodes.

Nodes lie in one flat row, padded to whole vectors. A mask has a bit per node of a vector. Masks say
which nodes see an input and which have a given neighbour, so no size is fixed at compile time.
"""

from typing import NamedTuple

import numpy as np

from evohtm.models.jit import kernel, step
from evohtm.models.simd import (
    LANES,
    Vector,
    load,
    maximum,
    multiply_add,
    reinterpret,
    splat,
    store,
    total,
    where,
)


class State(NamedTuple):
    c1: float
    c2: float
    alpha: float
    beta: float
    eta: float
    bias_rate: float  # eta, or 0 without a bias
    epsilon: float

    prototypes: np.ndarray  # [input, node] P
    widths: np.ndarray  # [node] W
    weights: np.ndarray  # [output, node] V
    biases: np.ndarray  # [output] b

    fields: np.ndarray  # [vector, input] mask of the nodes that see the input
    shifts: np.ndarray  # [axis, neighbour] how far along the row that neighbour lies
    neighbours: np.ndarray  # [axis, vector, neighbour] mask of the nodes that have it
    window_shares: np.ndarray  # [node] 1 / nodes in its window
    real: np.ndarray  # [vector] mask of the nodes that are no padding

    # Working space. Shifted reads overrun the ends of a row into its neighbours, and masks drop what they find.
    windows: np.ndarray  # [row, node] a guard row; A; maximum and sum after each axis; a guard row
    distances: np.ndarray  # [node] ‖x − P‖²
    outputs: np.ndarray  # [node] O


@kernel
def run(s: State, inputs: np.ndarray, targets: np.ndarray, passes: int, predictions: np.ndarray) -> None:
    """Predict each row in turn, `passes` times over. If there are targets, learn after each prediction."""
    for _ in range(passes):
        for row in range(len(inputs)):
            activate(s, inputs[row])
            inhibit(s)
            read_out(s, predictions[row])
            if len(targets):
                correct(s, targets[row], predictions[row])
                adapt(s, inputs[row])


@step
def activate(s: State, x: np.ndarray) -> None:
    """Step 1: A = exp(−W ‖x − P‖²)."""
    nodes, zero = len(s.widths), splat(np.float32(0))
    for node in range(0, nodes, LANES):
        distance = zero
        for i in range(len(x)):
            field = s.fields[node >> 6, i]
            if field:
                gap = where(field, load(s.prototypes, i * nodes + node) - x[i], zero)
                distance = multiply_add(gap, gap, distance)
        store(s.distances, node, distance)
        store(s.windows, nodes + node, decay(load(s.widths, node) * distance, 80.0))


@step
def inhibit(s: State) -> None:
    """Steps 2 and 3. A window is a box, so its maximum and sum can be taken one axis at a time."""
    nodes, zero = len(s.widths), splat(np.float32(0))
    maxima = sums = nodes
    for axis in range(len(s.shifts)):
        target = (2 + 2 * axis) * nodes
        for node in range(0, nodes, LANES):
            highest, summed = load(s.windows, maxima + node), load(s.windows, sums + node)
            for neighbour in range(s.shifts.shape[1]):
                present, other = s.neighbours[axis, node >> 6, neighbour], node + s.shifts[axis, neighbour]
                highest = where(present, maximum(load(s.windows, maxima + other), highest), highest)
                summed = where(present, summed + load(s.windows, sums + other), summed)
            store(s.windows, target + node, highest)
            store(s.windows, target + nodes + node, summed)
        maxima, sums = target, target + nodes
    for node in range(0, nodes, LANES):
        highest = load(s.windows, maxima + node)
        gap = highest - load(s.windows, sums + node) * load(s.window_shares, node)
        output = decay((highest - load(s.windows, nodes + node)) * s.c1 / gap, 30.0)
        store(s.outputs, node, where((gap > highest * 1e-6 + 1e-30) & s.real[node >> 6], output, zero))


@step
def read_out(s: State, prediction: np.ndarray) -> None:
    """Step 4: y = b + V·O."""
    nodes = len(s.widths)
    for output in range(len(prediction)):
        products = splat(np.float32(0))
        for node in range(0, nodes, LANES):
            products = multiply_add(load(s.weights, output * nodes + node), load(s.outputs, node), products)
        prediction[output] = s.biases[output] + total(products)


@step
def correct(s: State, target: np.ndarray, prediction: np.ndarray) -> None:
    """Step 5: gradient descent on the read-out."""
    nodes = len(s.widths)
    for output in range(len(prediction)):
        error = target[output] - prediction[output]
        s.biases[output] += s.bias_rate * error
        for node in range(0, nodes, LANES):
            index = output * nodes + node
            store(s.weights, index, multiply_add(load(s.outputs, node), s.eta * error, load(s.weights, index)))


@step
def adapt(s: State, x: np.ndarray) -> None:
    """Steps 6 and 7. Moving P by a share of the way leaves (1 − share)² of the squared distance."""
    nodes = len(s.widths)
    for node in range(0, nodes, LANES):
        output = load(s.outputs, node)
        share, moving = output * -s.alpha, output > 0
        for i in range(len(x)):
            if s.fields[node >> 6, i] & moving:
                prototype = load(s.prototypes, i * nodes + node)
                store(s.prototypes, i * nodes + node, multiply_add(prototype - x[i], share, prototype))
        distance = maximum(load(s.distances, node) * (share + 1) * (share + 1), s.epsilon)
        width = load(s.widths, node)
        store(s.widths, node, multiply_add(splat(np.float32(s.c2)) / distance - width, output * s.beta, width))


@step
def decay(x: Vector, limit: float) -> Vector:
    """exp(−x) for x ≥ 0, to float32 precision. From `limit` on it is 0, which keeps slow denormals out."""
    rounded = multiply_add(x, -1.4426950408889634, 12582912.0)  # Adding 1.5 × 2²³ leaves n in the low bits.
    rest = multiply_add(rounded - 12582912.0, 0.6931471805599453, x)  # exp(−x) = 2ⁿ exp(−rest)
    series = splat(np.float32(1 / 720))
    for coefficient in (-1 / 120, 1 / 24, -1 / 6, 1 / 2, -1.0, 1.0):
        series = multiply_add(series, rest, coefficient)
    power = reinterpret(reinterpret(series) + (reinterpret(rounded) << 23))
    return where(splat(np.float32(limit)) > x, power, splat(np.float32(0)))
