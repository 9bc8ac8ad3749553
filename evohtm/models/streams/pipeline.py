"""The stages that the detector and the forecaster share: seasons, encoders, pooler and temporal memory."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from evohtm.inputs import Params
from evohtm.models.memory import state as memory_state
from evohtm.models.memory.model import TemporalMemory
from evohtm.models.memory.state import MemoryParameters
from evohtm.models.pooler import state as pooler_state
from evohtm.models.pooler.model import Pooler
from evohtm.models.pooler.state import PoolerParameters, PoolerRules
from evohtm.models.sdrs import SDRs
from evohtm.models.storage import Contents, nested, part, require, restore
from evohtm.models.streams import seasons
from evohtm.models.streams.encoders import EncoderParameters, Encoders, encode


class PipelineParameters(PoolerRules, MemoryParameters, EncoderParameters):
    """Encoded rows are few bits that change slowly, so the pooler's defaults are not the paper's."""

    stage_defaults: ClassVar[Params] = {}
    """A model's own defaults for the parameters of these stages."""

    season: int = Field(0, ge=0, le=100_000, description="Rows in a season, or 0 to go by dates")
    memory: bool = Field(True, description="Whether to use encoders and memory")
    pooler: bool = Field(False, description="Whether a pooler precedes the memory")
    cols: int = Field(512, ge=1, le=1_000_000, description="The pooler's columns")
    col_sparsity: float = Field(0.03, gt=0, lt=1, description="Share of columns that win")
    init_mean: float = Field(0.14, ge=0, le=1, description="Mean new permanence")
    alpha: float = Field(1e-5, ge=0, lt=1, description="Rate of the boosting average")
    prox_segs: int = Field(1, ge=1, le=255, description="Proximal segments per column")
    min_stab: float = Field(0.0, ge=0, le=1, description="Target stability")

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Params) -> Params:
        return cls.stage_defaults | given

    def pooler_parameters(self, features: int) -> PoolerParameters:
        return PoolerParameters.pick(self.model_dump() | {"enc_size": self.block * self.active_bits(features)})

    def columns(self, features: int) -> tuple[int, int]:
        """Return how many columns the temporal memory has, and the most that are active."""
        bits = self.active_bits(features)
        return (self.cols, 2 * self.winners) if self.pooler else (self.block * bits, bits)

    def pipeline_bytes(self, features: int) -> int:
        """Return the most that a pipeline can come to use."""
        pooler = pooler_state.memory_bytes(self.pooler_parameters(features)) if self.pooler else 0
        memory = pooler + memory_state.memory_bytes(self.columns(features)[0], self) if self.memory else 0
        return memory + seasons.ENTRIES * seasons.ENTRY.itemsize


class Rows(NamedTuple):
    """Some rows of a series."""

    times: np.ndarray  # seconds since 1970, or NaN without dates
    numbers: np.ndarray  # [row, column] the value first, with NaN for what is missing
    categories: np.ndarray  # [row, column] an integer for each category, with 0 for what is missing

    def take(self, rows: Any) -> Rows:
        return Rows(self.times[rows], self.numbers[rows], self.categories[rows])


class Output(NamedTuple):
    rows: np.ndarray  # seasons.ROW
    anomalies: np.ndarray  # raw
    cells: SDRs  # a winner of each active column


class Pipeline:
    """The stages for one value with so many further `numbers` and `categories`."""

    def __init__(self, p: PipelineParameters, numbers: int, categories: int, horizon: int, seed: int) -> None:
        features = numbers + categories
        self.seasons, self.encoders = seasons.Seasons.new(p.season, horizon), Encoders.new(p, numbers, categories)
        self.active_bits, self.models = p.active_bits(features), dict[str, Any]()
        if p.memory and p.pooler:
            self.models["pooler"] = Pooler(seed=seed, **p.pooler_parameters(features).model_dump())
        if p.memory:
            rules = MemoryParameters.pick(p.model_dump()).model_dump()
            self.models["memory"] = TemporalMemory(seed=seed, cols=p.columns(features)[0], **rules)

    def run(self, given: Rows) -> Output:
        rows = np.empty(len(given.times), seasons.ROW)
        seasons.observe(self.seasons, given.times, given.numbers, rows)
        sdrs = SDRs.empty(len(rows), self.active_bits)
        if not self.models:
            return Output(rows, np.zeros(len(rows)), sdrs)
        encode(self.encoders, rows, given.numbers, given.categories, sdrs)
        if "pooler" in self.models:
            sdrs = self.models["pooler"].run(sdrs)
        anomalies, winners = self.models["memory"].run(sdrs)
        return Output(rows, anomalies, SDRs(winners, sdrs.starts))

    def contents(self) -> Contents:
        return self._arrays() | nested({name: model.contents() for name, model in self.models.items()})

    def restore(self, contents: Contents) -> None:
        """Take on the state of a pipeline that had the same parameters."""
        restore(self._arrays(), contents)
        require(min(self.seasons.clock[0][name] for name in ("rows", "entries", "steps")) >= 0, "clock")
        for name, fresh in self.models.items():
            self.models[name] = fresh.from_contents(part(contents, name))
            require(self.models[name].parameters == fresh.parameters, name)

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: getattr(self.seasons, name) for name in ("entries", "steps", "extent", "clock")}
        return arrays | {"extents": self.encoders.extents, "scales": self.encoders.scales}
