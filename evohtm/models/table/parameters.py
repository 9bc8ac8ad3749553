"""The parameters of the pooler on rows. All but the pooler's own are ours, and not the paper's."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evohtm.errors import InputError
from evohtm.models import ordering
from evohtm.models.pooler.state import PoolerParameters

STATISTICS = ("present", "spreads", "trends", "changes")
"""What a row may see of each number besides its running mean."""


class TableParameters(PoolerParameters):
    """Encoded rows overlap so much that the published genome gives them all one code, so three defaults differ."""

    init_mean: float = Field(0.14, ge=0, le=1, description="Mean new permanence")
    alpha: float = Field(1e-4, ge=0, lt=1, description="Rate of the boosting average")
    dec: float = Field(0.03, ge=0, le=1, description="Permanence decrement")
    enc_sparsity: float = Field(0.2, gt=0, le=1, description="Share of input bits on")
    feature_bits: int | None = Field(None, ge=2, description="Input bits per feature")
    encode: bool = Field(True, description="Encode, or take bits as they are")
    play: Literal["auto", "rows", "objects"] = Field("auto", description="Rows in order, or by object")
    readout: Literal["logistic", "balanced", "paper"] = Field("balanced", description="The classifier's rule")
    readout_rate: float = Field(2.0, gt=0, le=1000, description="First step of the logistic read-out")
    passes: int = Field(10, ge=0, le=100_000, description="Training cycles per row")
    dwell: int = Field(20, ge=1, description="Cycles spent on an object")

    edges: int = Field(0, ge=0, le=64, description="Directions of edges in a cell")
    cell: int = Field(1, ge=1, description="Pixels along a cell's side")
    radius: float | None = Field(None, ge=0, description="Reach of a pool, in pixels")

    window: int = Field(1, ge=1, description="Rows in a running mean")
    present: bool = Field(False, description="Whether a row sees itself beside the mean")
    spreads: bool = Field(False, description="Whether it sees standard deviations")
    trends: bool = Field(False, description="Whether it sees mean differences")
    changes: bool = Field(False, description="Whether it sees mean absolute differences")
    stride: int = Field(1, ge=1, description="Rows from one step to the next")
    jump: float | None = Field(None, gt=0, description="Relative change that resets the pooler")
    carry: bool = Field(False, description="Whether columns are kept when answering")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.encode and (self.sees_cells or self.sees_statistics):
            raise ValueError("cells, edges and running statistics are no bits; set encode = true")
        return self

    @property
    def sees_cells(self) -> bool:
        return self.edges > 0 or self.cell > 1

    @property
    def sees_statistics(self) -> bool:
        return self.window > 1 or any(getattr(self, name) for name in STATISTICS)

    @property
    def needs_images(self) -> bool:
        return self.sees_cells or self.radius is not None

    @property
    def needs_order(self) -> bool:
        """Whether a row's answer depends on the rows before it."""
        return self.sees_statistics or self.stride > 1 or self.carry

    def bits(self, features: int) -> int:
        """Return the input bits of each of so many features: `feature_bits`, or an equal share of `enc_size`."""
        return (self.feature_bits or max(2, self.enc_size // features)) if self.encode else 1

    def cycles(self, rows: int) -> int:
        if self.passes * rows > ordering.MAX_CYCLES:
            raise InputError(f"passes × rows is above the limit of {ordering.MAX_CYCLES:,} cycles; lower passes")
        return self.passes * rows
