"""The pooler as an object."""

import functools
import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from evohtm.models import simd
from evohtm.models.bits import new_seed
from evohtm.models.classifier import Classifier
from evohtm.models.pooler import cycle, wiring
from evohtm.models.pooler.state import UNITS, WORKING_ARRAYS, PoolerParameters, assemble, layout, memory_bytes
from evohtm.models.sdrs import SDRs
from evohtm.models.storage import Contents, Storable, require, restore
from evohtm.models.workspace import Workspace
from evohtm.resources import require_memory

_NO_CLASSIFIER = Classifier(np.empty((0, 0), np.float32), np.empty(0))
_NO_LABELS = np.empty(0, np.int64)
_NO_CODES = SDRs.empty(0, 0)


class Pooler(Storable):
    """The stability spatial pooler, one input at a time.

    Args:
        seed: Decides the pools, the permanences and the ties.
        fields: For images, the parts of the input that pools lie in. The estimators make them from `radius`.
        parameters: Any of enc_size, init_mean, init_std, alpha, cols, col_sparsity, pool_fraction, dec, inc, thresh,
            prox_segs, min_stab and keep, as docs/models.md describes them. The defaults are the published values.

    >>> pooler = Pooler(enc_size=100, cols=200, col_sparsity=0.05)
    >>> len(pooler.step([3, 14, 15, 92]))
    10
    """

    def __init__(
        self, *, seed: int | np.random.Generator = 0, fields: wiring.Fields | None = None, **parameters: Any
    ) -> None:
        self._allocate(PoolerParameters.parse(parameters))
        p, state, rng = self.parameters, self.state, np.random.default_rng(seed)
        quantiles = np.rint(UNITS * (p.init_mean + p.init_std * _normal_quantiles()).clip(0, 1))
        if fields:
            wiring.draw_local_pools(state.pools, p.cols, fields, p.pool_size, new_seed(rng))
        else:
            wiring.draw_pools(state.pools, p.enc_size, p.pool_size, new_seed(rng))
        wiring.draw_permanences(state.permanences.ravel(), quantiles.astype(np.uint16), new_seed(rng))
        wiring.connect(state)
        state.history["frequency"] = p.target_frequency
        state.log_frequencies[:] = math.log(p.target_frequency)
        state.tie_keys[: p.cols] = rng.integers(-(2**31), 2**31, p.cols) | 1
        state.clock["decay"] = 1
        self.tie_seed = new_seed(rng)

    def _allocate(self, parameters: PoolerParameters) -> None:
        require_memory(memory_bytes(parameters), "pooler")
        self.parameters = parameters
        self.state = assemble(parameters, simd.allocate(layout(parameters)))
        self.workspace = Workspace(WORKING_ARRAYS)

    def step(self, bits: ArrayLike, learn: bool = True) -> np.ndarray:
        """Show one input, as the indices of its active `bits` or as booleans. Returns the active columns.

        With `learn`, they include the columns held for stability. Otherwise the pooler does not change.
        """
        sdrs = SDRs.from_one(bits, self.parameters.enc_size)
        return np.sort(self.run(sdrs).bits if learn else self.infer(sdrs)[0])

    def run(self, sdrs: SDRs) -> SDRs:
        """Learn from each row in turn, and return each one's active columns."""
        codes = SDRs.empty(sdrs.rows, 2 * self.parameters.winners)
        self.train(sdrs, np.arange(sdrs.rows, dtype=np.int32), codes=codes)
        return codes.trimmed()

    def reset(self) -> None:
        """Start a new sequence: no column is held over from the last input."""
        self.state.clock["active"] = 0

    def train(
        self,
        sdrs: SDRs,
        stream: np.ndarray,
        classifier: Classifier = _NO_CLASSIFIER,
        labels: np.ndarray = _NO_LABELS,
        codes: SDRs = _NO_CODES,
    ) -> None:
        """Learn from the rows that `stream` names, and teach a classifier their labels on the way."""
        with self.workspace.lock:
            cycle.train(self.state, self.tie_seed, sdrs, stream.astype(np.int32, copy=False), classifier, labels, codes)

    def infer(
        self,
        sdrs: SDRs,
        rng: np.random.Generator | None = None,
        follows: np.ndarray | None = None,
        before: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return each row's winning columns. Ties fall as `rng` says or, without it, alike for equal rows.

        A row that `follows` keeps columns of the row before it, or of the code `before` if it is the first.
        """
        if rng is None:
            salts = np.empty(sdrs.rows, np.uint64)
            cycle.hash_rows(self.tie_seed, sdrs, salts)
        else:
            salts = rng.integers(2**64, size=sdrs.rows, dtype=np.uint64)
        codes = np.empty((sdrs.rows, self.parameters.winners), np.int32)
        follows = np.zeros(sdrs.rows, bool) if follows is None else follows
        previous = np.arange(codes.shape[1], dtype=np.int32) if before is None else before.copy()
        self.workspace.infer(cycle.infer, self.state, sdrs, salts, follows, previous, codes)
        return codes

    @property
    def synapses(self) -> float:
        """The mean number of connected synapses per segment."""
        return float(np.bitwise_count(self.state.connections).sum()) / len(self.state.pools)

    @classmethod
    def parameter_names(cls) -> list[str]:
        return list(PoolerParameters.model_fields)

    def contents(self) -> Contents:
        return {"parameters": self.parameters.model_dump(), "tie_seed": int(self.tie_seed)} | self._lasting()

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        pooler = cls.__new__(cls)
        pooler._allocate(PoolerParameters.parse(contents["parameters"]))
        pooler.tie_seed = np.uint64(contents["tie_seed"])
        restore(pooler._lasting(), contents)
        pooler._check_state()
        wiring.connect(pooler.state)
        return pooler

    def _check_state(self) -> None:
        p, s, clock = self.parameters, self.state, self.state.clock[0]
        past_the_input = s.pools[:, -1] >> np.uint64((p.enc_size - 1) % 64) > 1
        require((np.bitwise_count(s.pools).sum(axis=1) == p.pool_size).all() and not past_the_input.any(), "pools")
        require(0 <= clock["active"] <= 2 * p.winners and clock["cycle"] >= 0 and 0 < clock["decay"] <= 1, "clock")
        active = s.active[: clock["active"]]
        require(((active >= 0) & (active < p.cols)).all() and len(set(active)) == len(active), "active columns")
        frequencies = s.history["frequency"]
        require(((frequencies > 0) & (frequencies < np.inf) & (s.history["lessons"] >= 0)).all(), "history")
        require((self._lasting()["log_frequencies"] + math.log(clock["decay"]) < 1e-3).all(), "log_frequencies")

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_contents, (self.contents(),)

    def _lasting(self) -> dict[str, np.ndarray]:
        """Return views of the state that outlasts a cycle, without the padding that vectors need."""
        p, s = self.parameters, self.state
        return {
            "pools": s.pools,
            "permanences": s.permanences[:, : p.pool_size],
            "history": s.history,
            "log_frequencies": s.log_frequencies.reshape(p.prox_segs, -1)[:, : p.cols],
            "tie_keys": s.tie_keys[: p.cols],
            "active": s.active,
            "clock": s.clock,
        }


@functools.cache
def _normal_quantiles() -> np.ndarray:
    return ndtri((np.arange(65536) + 0.5) / 65536)
