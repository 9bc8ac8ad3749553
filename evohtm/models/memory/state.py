"""The temporal memory's parameters and the layout of its memory.

Cell `i` of column `c` has the number `c * cells_per_column + i`. Segments are numbered as they are grown. Synapse `j`
of segment `g` has the number `g * width + j`, and a permanence of 0 marks a free place.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from evohtm.errors import InputError
from evohtm.inputs import Settings
from evohtm.models.simd import LANES, Layout, round_up, sizes

UNITS = 50_000
"""Permanences are 16-bit fixed point: this many units make 1, so that steps such as 0.1 are exact."""
BLOCK = 32
"""The synapses in one block of a cell's list."""
MAX_SYNAPSES = 2**30
"""So that synapses and their places in the lists have 32-bit numbers."""

CLOCK = np.dtype(
    [(name, "i8") for name in ("step", "segments", "blocks", "free_block", "active", "winners", "growths")]
)


class MemoryParameters(Settings):
    """The rules' parameters. `cols` is apart, since in a pipeline it follows from the stage before."""

    cells_per_column: int = Field(8, ge=1, le=1000, description="Cells in a column")
    activation_threshold: int = Field(13, ge=1, le=255, description="Connected synapses that activate")
    min_threshold: int = Field(10, ge=1, le=255, description="Synapses that make a match")
    new_synapses: int = Field(20, ge=1, le=255, description="Active synapses to grow up to")
    max_synapses: int = Field(64, ge=1, le=255, description="Synapses per segment, at most")
    max_segments: int = Field(8, ge=1, le=1000, description="Segments per cell, at most")
    initial_permanence: float = Field(0.21, gt=0, le=1, description="Of a new synapse")
    connected_permanence: float = Field(0.5, gt=0, le=1, description="Connection threshold")
    permanence_inc: float = Field(0.1, ge=0, le=1, description="Gain of an active synapse")
    permanence_dec: float = Field(0.1, ge=0, le=1, description="Loss of an inactive synapse")
    predicted_dec: float = Field(0.0, ge=0, le=1, description="Loss for a false prediction")

    @model_validator(mode="after")
    def _check_growth(self) -> Self:
        if self.new_synapses > self.max_synapses:
            raise ValueError("new_synapses must not be above max_synapses")
        return self

    @property
    def width(self) -> int:
        """The room for one segment's synapses: a power of two, and whole vectors."""
        return max(LANES, 1 << (self.max_synapses - 1).bit_length())


class State(NamedTuple):
    """All that the kernels read and write."""

    cells_per_column: int
    activation_threshold: int
    min_threshold: int
    new_synapses: int
    max_synapses: int
    initial_permanence: int  # this and the next four in units
    connected_permanence: int
    permanence_inc: int
    permanence_dec: int
    predicted_dec: int
    seed: int

    sources: np.ndarray  # [segment, synapse] the presynaptic cell
    permanences: np.ndarray  # [segment, synapse]
    owners: np.ndarray  # [segment] its cell, its column, and the step in which it last learned
    active: np.ndarray  # the first clock.active entries are the last step's active cells
    winners: np.ndarray  # the first clock.winners entries are its winners
    clock: np.ndarray  # one CLOCK record

    # Indexes, which follow from the above.
    was_active: np.ndarray  # [cell]
    segments: np.ndarray  # [cell, 1 + max_segments] how many it has, and then which
    lists: np.ndarray  # [cell] the first block of the list of synapses that it feeds, and that list's length
    blocks: np.ndarray  # [block, entry] synapses; only a list's first block may be partly empty
    next_block: np.ndarray  # [block] of the same list, or 0
    places: np.ndarray  # [segment, synapse] where it is in `blocks`

    # Working space, which means nothing between steps.
    counts: np.ndarray  # [segment] its synapses from active cells
    hits: np.ndarray  # [segment, word] a bit for each of those, where `find_hits` has filled it in
    found: np.ndarray  # blocks that wait to be counted, and later the segments that match
    columns: np.ndarray  # [column] whether it is active, its best matching segment, and a winner
    learners: np.ndarray  # segments
    new_winners: np.ndarray  # cells
    new_active: np.ndarray  # cells
    marks: np.ndarray  # [cell] the last steps in which it was predicted and won, and the last growth that met it


OWNER = np.dtype([("cell", "i4"), ("column", "i4"), ("used", "i8")])
LIST = np.dtype([("block", "u4"), ("length", "u4")])
COLUMN = np.dtype([("active", "i4"), ("best", "i4"), ("winner", "i4")])
MARK = np.dtype([("active", "i8"), ("won", "i8"), ("growth", "i8")])


def layout(cols: int, p: MemoryParameters) -> Layout:
    """Return the shape and type of each array of `State`, with room for every segment that may ever grow."""
    cells = cols * p.cells_per_column
    segments = cells * p.max_segments
    blocks = 1 + cells + segments * p.max_synapses // BLOCK
    return {
        "sources": ((segments, p.width), np.uint32),
        "permanences": ((segments, p.width), np.uint16),
        "owners": ((segments,), OWNER),
        "active": ((cells,), np.uint32),
        "winners": ((cells,), np.uint32),
        "clock": ((1,), CLOCK),
        "was_active": ((cells,), np.uint8),
        "segments": ((cells, 1 + p.max_segments), np.int32),
        "lists": ((cells,), LIST),
        "blocks": ((blocks, BLOCK), np.uint32),
        "next_block": ((blocks,), np.uint32),
        "places": ((segments, p.width), np.uint32),
        "counts": ((round_up(segments),), np.uint8),
        "hits": ((segments, p.width // LANES), np.uint64),
        "found": ((1 + max(blocks, segments),), np.uint32),
        "columns": ((cols,), COLUMN),
        "learners": ((segments,), np.uint32),
        "new_winners": ((cells,), np.uint32),
        "new_active": ((cells,), np.uint32),
        "marks": ((cells,), MARK),
    }


def memory_bytes(cols: int, p: MemoryParameters) -> int:
    """Return the most that a memory can come to use, or raise InputError if it is past the limit."""
    if cols * p.cells_per_column * p.max_segments * p.width > MAX_SYNAPSES:
        raise InputError(f"the memory would pass the limit of {MAX_SYNAPSES:,} synapses; lower max_segments")
    return sum(sizes(layout(cols, p)))


def assemble(p: MemoryParameters, seed: int, arrays: Mapping[str, np.ndarray]) -> State:
    values = p.model_dump(include=set(State._fields))
    # A step too small for the fixed point still acts.
    values |= {name: max(int(v > 0), round(v * UNITS)) for name, v in values.items() if isinstance(v, float)}
    values |= {"seed": seed, **arrays}
    return State(**values)
