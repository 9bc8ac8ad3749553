"""The forecast: a linear model of the recent and the seasonal values, which the memory's cells correct.

Both learn from each forecast once its row has come.
"""

import math
from typing import NamedTuple

import numpy as np

from evohtm.models.jit import Record, kernel, step
from evohtm.models.sdrs import SDRs, active_bits
from evohtm.models.streams.extent import SLOW_ROWS, include

SEASONAL = 9
"""The first inputs: the level, then a row's `now` and `ahead`. Lags and further numbers follow."""
CUES = 6
"""What a cell has weights for: a constant, the linear forecast, the last change, the distance from the expected, and
how far each of the two profiles is from that forecast."""
ERROR_ROWS = 200
SWEEPS = 2
CLOCK = np.dtype([("rows", "i8"), ("lessons", "i8"), ("error", "f8")])


class Readout(NamedTuple):
    cells_per_column: int
    ridge: float
    fit_rows: float
    column_rate: float
    cell_rate: float

    recent: np.ndarray  # the latest values, this row's first
    extents: np.ndarray  # [further number]
    products: np.ndarray  # [input, input and then the target] the normal equations
    weights: np.ndarray  # [input]
    column_weights: np.ndarray  # [column, cue]
    cell_weights: np.ndarray  # [cell, cue]
    clock: np.ndarray

    # The forecasts whose rows have yet to come, in a ring of `horizon` places.
    inputs: np.ndarray  # [place, input and then the target]
    cues: np.ndarray  # [place, cue]
    cells: np.ndarray  # [place, entry] how many, and then which
    made: np.ndarray  # [place] the value then, the linear forecast, and the whole one


@kernel
def forecast(s: Readout, numbers: np.ndarray, rows: np.ndarray, cells: SDRs, due: np.ndarray, made: np.ndarray) -> None:
    """Write the forecast for each row into `due`, and the one that is made in that row into `made`."""
    clock = s.clock[0]
    for i, row in enumerate(rows):
        place = clock.rows % len(s.made)
        due[i] = s.made[place, 2] if clock.rows >= len(s.made) else np.nan
        if not math.isnan(due[i] + numbers[i, 0]):
            learn(s, place, row.value)
        gather_inputs(s, place, row, numbers[i])
        made[i] = s.made[place, 2] = predict(s, place, row, active_bits(cells, i))
        clock.rows += 1


@step
def gather_inputs(s: Readout, place: int, row: Record, numbers: np.ndarray) -> None:
    """Note the inputs, each relative to the present value or its own mean, so that units and offsets do not matter."""
    lags, inputs = len(s.recent) - 1, s.inputs[place]
    for lag in range(lags, 0, -1):
        s.recent[lag] = row.value if math.isnan(s.recent[0]) else s.recent[lag - 1]
        inputs[SEASONAL + lag - 1] = s.recent[lag] - row.value
    s.recent[0], inputs[0] = row.value, row.level - row.value
    for i in range(4):
        inputs[1 + i], inputs[5 + i] = row.now[i] - row.value, row.ahead[i] - row.value
    for i, extent in enumerate(s.extents):
        known = not math.isnan(numbers[i + 1])
        inputs[SEASONAL + lags + i] = include(extent, numbers[i + 1], SLOW_ROWS) - extent.mean if known else 0


@step
def predict(s: Readout, place: int, row: Record, cells: np.ndarray) -> float:
    change, cues = 0.0, s.cues[place]
    for i, weight in enumerate(s.weights):
        change += weight * s.inputs[place, i]
    cues[0], cues[1], cues[2], cues[3] = row.span / 10, change, s.inputs[place, SEASONAL], row.value - row.expected
    cues[4], cues[5] = row.ahead[2] - row.value - change, row.ahead[3] - row.value - change
    s.made[place, 0], s.made[place, 1], s.cells[place, 0] = row.value, row.value + change, len(cells)
    for i, cell in enumerate(cells):
        s.cells[place, i + 1] = cell
        for cue in range(CUES):
            change += cues[cue] * (s.column_weights[cell // s.cells_per_column, cue] + s.cell_weights[cell, cue])
    return row.value + change


@step
def learn(s: Readout, place: int, value: float) -> None:
    """Learn from a forecast whose row has come. Large errors count less, since the aim is the absolute error."""
    clock, inputs, count = s.clock[0], s.inputs[place], len(s.weights)
    linear_error, error = abs(value - s.made[place, 1]), value - s.made[place, 2]
    clock.lessons += 1
    clock.error += (linear_error - clock.error) / min(clock.lessons, ERROR_ROWS)
    inputs[count], keep = value - s.made[place, 0], 1 - 1 / s.fit_rows
    emphasis = clock.error / linear_error if linear_error > clock.error else 1.0
    for i in range(count):
        for j in range(count + 1):
            s.products[i, j] = keep * s.products[i, j] + emphasis * inputs[i] * inputs[j]
    solve(s, s.ridge + count / clock.lessons**1.5)

    cues, cells = s.cues[place], s.cells[place, 1 : 1 + s.cells[place, 0]]
    size = 0.0
    for cue in range(CUES):
        size += len(cells) * cues[cue] ** 2
    share = min(max(error, -clock.error), clock.error) / size if size > 1e-200 else 0.0
    for cell in cells:
        for cue in range(CUES):
            s.column_weights[cell // s.cells_per_column, cue] += s.column_rate * share * cues[cue]
            s.cell_weights[cell, cue] += s.cell_rate * share * cues[cue]


@step
def solve(s: Readout, ridge: float) -> None:
    """Move the weights toward the solution of the normal equations, by Gauss and Seidel's method."""
    count = len(s.weights)
    for _ in range(SWEEPS):
        for i in range(count):
            rest = s.products[i, count] - ridge * s.products[i, i] * s.weights[i]
            for j in range(count):
                rest -= s.products[i, j] * s.weights[j]
            s.weights[i] += rest / (s.products[i, i] * (1 + ridge)) if s.products[i, i] > 1e-250 else 0
