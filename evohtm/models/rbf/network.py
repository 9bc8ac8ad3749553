"""The SDR-RBF network's parameters, geometry and memory."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from evohtm.errors import InputError
from evohtm.inputs import Settings
from evohtm.models import simd
from evohtm.models.rbf import steps
from evohtm.models.storage import Contents, restore
from evohtm.models.workspace import Workspace

MAX_NODES = 1_000_000
LEARNED = ("prototypes", "widths", "weights", "biases")

Shape = Annotated[
    list[PositiveInt],
    BeforeValidator(lambda shape: [shape, shape] if isinstance(shape, int) else shape),
    Field(min_length=1),
]
"""The size along each axis. One number stands for a square."""


class NetworkParameters(Settings):
    grid: Shape = Field([16, 16], description="Nodes along each axis")
    c1: float = Field(32, gt=0, description="Sharpness of inhibition")
    c2: float = Field(2, gt=0, description="Scale of learned widths")
    alpha: float = Field(0.01, ge=0, le=1, description="Prototype learning rate")
    beta: float = Field(0.01, ge=0, le=1, description="Width learning rate")
    eta: float = Field(0.02, ge=0, description="Read-out learning rate")
    radius: int = Field(3, ge=1, description="Inhibition radius")
    w0: float = Field(0.1, gt=0, description="Largest starting width")
    epsilon: float = Field(0.01, gt=0, description="Floor of the squared distance")
    bias: bool = Field(True, description="Whether the read-out has a bias")
    init_weight: float = Field(0.1, ge=0, description="Largest starting read-out weight")
    input_grid: Shape | None = Field(None, description="Inputs along each axis")
    field: int | None = Field(None, ge=1, description="Side of a receptive field")

    @model_validator(mode="after")
    def _check_geometry(self) -> Self:
        if math.prod(self.grid) > MAX_NODES:
            raise ValueError(f"grid has more than the limit of {MAX_NODES:,} nodes")
        if self.field and len(self.input_grid or ()) != len(self.grid):
            raise ValueError("field needs an input_grid with as many axes as grid")
        return self

    @property
    def reach(self) -> int:
        return min(self.radius, max(self.grid) - 1)

    def layout(self, inputs: int, outputs: int) -> simd.Layout:
        """Return the shape and type of each array of the kernel's state."""
        if self.input_grid and math.prod(self.input_grid) != inputs:
            raise InputError(f"input_grid {self.input_grid} does not hold the data's {inputs} inputs")
        nodes, axes = simd.round_up(math.prod(self.grid)), len(self.grid)
        return {
            "prototypes": ((inputs, nodes), np.float32),
            "widths": ((nodes,), np.float32),
            "weights": ((outputs, nodes), np.float32),
            "biases": ((outputs,), np.float32),
            "fields": ((nodes // 64, inputs), np.uint64),
            "shifts": ((axes, 2 * self.reach), np.int64),
            "neighbours": ((axes, nodes // 64, 2 * self.reach), np.uint64),
            "window_shares": ((nodes,), np.float32),
            "real": ((nodes // 64,), np.uint64),
            "windows": ((2 * axes + 3, nodes), np.float32),
            "distances": ((nodes,), np.float32),
            "outputs": ((nodes,), np.float32),
        }

    def memory_bytes(self, inputs: int, outputs: int) -> int:
        return sum(simd.sizes(self.layout(inputs, outputs)))


class Network:
    """A continuous spatial pooler with a linear read-out. Prototypes start between `low` and `high`."""

    def __init__(
        self, p: NetworkParameters, low: np.ndarray, high: np.ndarray, outputs: int, rng: np.random.Generator
    ) -> None:
        self.parameters, self.nodes = p, math.prod(p.grid)
        rates = map(float, (p.c1, p.c2, p.alpha, p.beta, p.eta, p.eta * p.bias, p.epsilon))
        self.state = steps.State(*rates, **simd.allocate(p.layout(len(low), outputs)))  # type: ignore[arg-type]
        self.workspace = Workspace(("windows", "distances", "outputs"))
        self._wire()
        learned = self._learned()
        learned["prototypes"][:] = rng.uniform(low[:, None], high[:, None], (len(low), self.nodes))
        learned["widths"][:] = rng.uniform(0.1 * p.w0, p.w0, self.nodes)
        learned["weights"][:] = rng.uniform(-p.init_weight, p.init_weight, (outputs, self.nodes))
        learned["biases"][:] = rng.uniform(-p.init_weight, p.init_weight, outputs) * p.bias

    def _wire(self) -> None:
        p, s = self.parameters, self.state
        places = np.indices(p.grid).reshape(len(p.grid), -1)
        steps = np.setdiff1d(np.arange(-p.reach, p.reach + 1), 0)[:, None]
        window_sizes = np.ones(self.nodes)
        sees = np.ones((len(s.prototypes), self.nodes), bool)
        for axis, (size, place) in enumerate(zip(p.grid, places, strict=True)):
            present = (place + steps >= 0) & (place + steps < size)
            s.shifts[axis] = steps[:, 0].clip(1 - size, size - 1) * math.prod(p.grid[axis + 1 :])
            s.neighbours[axis] = _masks(present)
            window_sizes *= 1 + present.sum(axis=0)
            if p.field and p.input_grid:  # Fields are spread evenly, and each lies whole inside the input.
                corner = np.rint(place * max(0, p.input_grid[axis] - p.field) / max(1, size - 1))
                offset = np.indices(p.input_grid)[axis].reshape(-1, 1) - corner
                sees &= (offset >= 0) & (offset < p.field)
        s.window_shares[: self.nodes] = 1 / window_sizes
        s.fields[:] = _masks(sees)
        s.real[:] = _masks(np.ones((1, self.nodes), bool))[:, 0]

    def train(self, inputs: np.ndarray, targets: np.ndarray, passes: int = 1) -> None:
        """Learn from each row in turn. Raises FloatingPointError if the read-out diverges."""
        self._run(inputs, targets, passes)
        if not np.abs(self.state.weights).max() < 1e15:
            raise FloatingPointError("the read-out diverged; lower eta, or raise c1")

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self._run(inputs, np.empty((0, 0)), 1).astype(float)

    def _run(self, inputs: np.ndarray, targets: np.ndarray, passes: int) -> np.ndarray:
        predictions = np.empty((len(inputs), len(self.state.biases)), np.float32)
        inputs, targets = (np.require(array, np.float32, ("C", "W")) for array in (inputs, targets))
        if len(targets):
            with self.workspace.lock:
                steps.run(self.state, inputs, targets, passes, predictions)
        else:
            self.workspace.infer(steps.run, self.state, inputs, targets, passes, predictions)
        return predictions

    def _learned(self) -> dict[str, np.ndarray]:
        """Return views of what is learned, without the padding that vectors need."""
        arrays = {name: getattr(self.state, name) for name in LEARNED}
        return {name: array if name == "biases" else array[..., : self.nodes] for name, array in arrays.items()}

    def contents(self) -> Contents:
        return {"parameters": self.parameters.model_dump()} | self._learned()

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        parameters, origin = NetworkParameters.parse(contents["parameters"]), np.zeros(len(contents["prototypes"]))
        network = cls(parameters, origin, origin, len(contents["biases"]), np.random.default_rng(0))
        restore(network._learned(), contents)
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_contents, (self.contents(),)


def _masks(flags: np.ndarray) -> np.ndarray:
    """[row, node] booleans as [vector, row] masks."""
    padded = np.zeros((len(flags), simd.round_up(flags.shape[1])), bool)
    padded[:, : flags.shape[1]] = flags
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64).T
