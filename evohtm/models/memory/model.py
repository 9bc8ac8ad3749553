"""The temporal memory as an object."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from evohtm.models import simd
from evohtm.models.memory import cycle
from evohtm.models.memory.state import UNITS, MemoryParameters, assemble, layout, memory_bytes
from evohtm.models.sdrs import SDRs
from evohtm.models.storage import Contents, Storable, require, restore
from evohtm.resources import require_memory

FIRST_STEP = 2
"""Marks of 0 then belong to neither this step nor the last."""


class _Parameters(MemoryParameters):
    cols: int = Field(2048, ge=1, le=1_000_000)


class TemporalMemory(Storable):
    """Learns sequences of active columns, and tells how unexpected each step is. Use it from one thread at a time.

    Args:
        seed: Decides the ties, and which cells new synapses come from.
        parameters: Any of cols, cells_per_column, activation_threshold, min_threshold, new_synapses, max_synapses,
            max_segments, initial_permanence, connected_permanence, permanence_inc, permanence_dec and predicted_dec,
            as docs/streams.md describes them.

    >>> memory = TemporalMemory(cols=40, initial_permanence=0.5)
    >>> first, second = range(20), range(20, 40)
    >>> memory.step(first), memory.step(second)
    (1.0, 1.0)
    >>> memory.reset()
    >>> _ = memory.step(first)
    >>> memory.predicted_columns.tolist() == list(second), memory.step(second)
    (True, 0.0)
    """

    def __init__(self, *, seed: int = 0, **parameters: Any) -> None:
        self.parameters = p = _Parameters.parse(parameters)
        require_memory(memory_bytes(p.cols, p), "temporal memory")
        self.state = assemble(p, int(seed) % 2**63, simd.allocate(layout(p.cols, p)))
        self.state.clock["step"] = FIRST_STEP

    def step(self, columns: ArrayLike, learn: bool = True) -> float:
        """Show the active `columns`, as indices or booleans. Returns the share of them that was not predicted.

        Without `learn`, the sequence moves on and no synapse changes.
        """
        return float(self.run(SDRs.from_one(columns, self.parameters.cols), learn)[0][0])

    def steps(self, rows: ArrayLike, learn: bool = True) -> np.ndarray:
        """Call `step` on each of the `rows` of a table, with `learn`, and return the results."""
        return self.run(SDRs.from_table(rows, self.parameters.cols), learn)[0]

    def run(self, sdrs: SDRs, learn: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's raw anomaly, and a winner cell for each of the bits."""
        anomalies, winners = np.empty(sdrs.rows), np.empty(len(sdrs.bits), np.int32)
        cycle.run(self.state, sdrs, bool(learn), anomalies, winners)
        return anomalies, winners

    def reset(self) -> None:
        """Start a new sequence: nothing is predicted, and the next step is not learned as following the last."""
        self.run(SDRs.from_one([], 1), learn=False)

    @property
    def active_cells(self) -> np.ndarray:
        """The last step's active cells. A cell's column is its number // cells_per_column."""
        return np.sort(self._lasting()["active"]).astype(int)

    @property
    def winner_cells(self) -> np.ndarray:
        """The last step's winners."""
        return np.sort(self._lasting()["winners"]).astype(int)

    @property
    def predicted_columns(self) -> np.ndarray:
        """The columns that are expected in the next step."""
        cycle.predict(self.state, cells := np.zeros(len(self.state.was_active), bool))
        return np.unique(np.flatnonzero(cells) // self.parameters.cells_per_column)

    @classmethod
    def parameter_names(cls) -> list[str]:
        return list(_Parameters.model_fields)

    def contents(self) -> Contents:
        about = {"parameters": self.parameters.model_dump(), "seed": self.state.seed}
        return about | {"step": int(self.state.clock["step"][0])} | self._lasting()

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        memory = cls(seed=contents["seed"], **contents["parameters"])
        p, s, cells = memory.parameters, memory.state, len(memory.state.was_active)
        s.clock["step"], s.clock["segments"] = contents["step"], len(contents["owners"])
        s.clock["active"], s.clock["winners"] = len(contents["active"]), len(contents["winners"])
        restore(kept := memory._lasting(), contents)
        owners, synapses = kept["owners"], np.count_nonzero(kept["permanences"], axis=1)
        require(contents["step"] >= FIRST_STEP and (kept["sources"] < cells).all(), "sources")
        require((kept["permanences"] <= UNITS).all() and (synapses <= p.max_synapses).all(), "permanences")
        require(
            (owners["cell"] < cells).all() and (owners["cell"] // p.cells_per_column == owners["column"]).all(),
            "owners",
        )
        require((np.bincount(owners["cell"]) <= p.max_segments).all(), "segments")
        for name in ("active", "winners"):
            require((kept[name] < cells).all() and len(set(kept[name])) == len(kept[name]), name)
        cycle.rebuild_indexes(s)
        return memory

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_contents, (self.contents(),)

    def _lasting(self) -> dict[str, np.ndarray]:
        """Return views of the state from which the rest follows."""
        s, clock = self.state, self.state.clock[0]
        grown = {name: getattr(s, name)[: clock["segments"]] for name in ("sources", "permanences", "owners")}
        return grown | {name: getattr(s, name)[: clock[name]] for name in ("active", "winners")}
