"""The record of one evaluation, the seeds that trials get, and means over several trials."""

import math
import numbers
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from evohtm.inputs import Metrics, Params
from evohtm.outputs import show_estimate
from evohtm.space import RESERVED, Space

Status = Literal["ok", "error", "invalid", "crashed", "timeout", "memory", "refused"]
Purpose = Literal["search", "race", "check", "report", "repeat", "measure"]
"""A trial that only measures, as those of `evaluate` do, is not stored."""

_SEED_STREAMS = {"search": (0, 0), "race": (1, 0), "check": (1, 2**20), "report": (2, 0), "breeding": (3, 0)}
"""The two low bits of a purpose's seeds, and where they start, so that no two purposes share a seed."""


def seeds(run_seed: int, purpose: str, count: int, first: int = 0) -> list[int]:
    """Return seeds below 2³¹ that follow from the run's seed and a trial's place, never from a worker or the clock."""
    bits, offset = _SEED_STREAMS[purpose]
    start = int(np.random.SeedSequence(run_seed).generate_state(1)[0]) + offset + first
    return [(start + index) % 2**29 * 4 + bits for index in range(count)]


class Resampled(Metrics):
    """Metrics on a table's test rows, with what they would be without each block of those rows: a jackknife."""

    def __init__(self, metrics: Metrics, changes: Iterable[Metrics]) -> None:
        super().__init__(metrics)
        self.resamples = [{name: change.get(name, value) for name, value in metrics.items()} for change in changes]


class Trial(NamedTuple):
    """One evaluation of a genome on a seed. `status` is None until it has finished."""

    number: int
    genome: Params
    """The value of each gene."""
    seed: int
    purpose: Purpose = "search"
    generation: int = 0
    status: Status | None = None
    metrics: Metrics = {}  # noqa: RUF012
    """Empty unless the status is "ok". A refused genome has those that were known beforehand."""
    reason: str = ""
    seconds: float = 0.0
    resamples: Sequence[Metrics] = ()
    fixed: Params = {}  # noqa: RUF012

    @property
    def params(self) -> Params:
        """The genes and the fixed parameters."""
        return self.fixed | self.genome

    @property
    def key(self) -> tuple[str, int]:
        """What tells it from every other trial of its run."""
        return self.purpose, self.number

    @property
    def capped(self) -> bool:
        """Whether it is refused if it is known beforehand to break a constraint."""
        return self.purpose in ("search", "race", "check")

    @property
    def held_out(self) -> bool:
        """Whether it is measured on the data that is kept from the search."""
        return self.purpose in ("report", "repeat")

    @property
    def failed(self) -> bool:
        """Whether it ran and gave no result."""
        return self.status not in (None, "ok", "refused")

    @property
    def cause(self) -> str:
        """The status and the first line of the reason."""
        return f"{self.status}: {self.reason.partition(chr(10))[0][:200]}"

    def failing(self, status: Status, reason: str, seconds: float = 0.0) -> Self:
        """Return this trial, finished without a result."""
        return self._replace(status=status, reason=reason, seconds=seconds)

    def with_result(self, result: Any, space: Space) -> Self:
        """Return this trial with what an objective returned, as "ok" or as "invalid"."""
        if not isinstance(result, Mapping):
            return self.failing("invalid", f"the objective returned {type(result).__name__}, not a dict of metrics")
        if missing := [name for name in space.objectives if name not in result]:
            return self.failing("invalid", f"the result lacks {missing[0]!r}; it has {list(result)!r:.200}")
        metrics = {}
        for name, value in result.items():
            if not isinstance(name, str) or name in space.genes or name in RESERVED:
                return self.failing("invalid", f"a metric may not be called {name!r}; rename it")
            number = value.item() if isinstance(value, np.generic) or getattr(value, "shape", None) == () else value
            if not isinstance(number, numbers.Real) or not math.isfinite(number):
                return self.failing("invalid", f"{name} is {number!r:.60}, not a finite number")
            metrics[str(name)] = float(number)
        return self._replace(status="ok", metrics=metrics, resamples=getattr(result, "resamples", ()))


Evaluate = Callable[[Purpose, Sequence[Params], Sequence[int]], list[list[Trial]]]
"""Runs each genome on each seed, and returns the finished trials by genome."""


class Mean(NamedTuple):
    """A mean over seeds, with an error that also covers the luck of the test rows, if there are any."""

    value: float
    stderr: float
    degrees_of_freedom: float

    @classmethod
    def of(cls, values: Sequence[float], resamples: Sequence[Sequence[float]] = ()) -> Self:
        """`values` has a number per seed, and `resamples` a row per seed. With one seed, the error is infinite."""
        errors = [(statistics.stdev(values) / math.sqrt(len(values)), len(values) - 1)] if len(values) > 1 else []
        if errors and (blocks := [statistics.mean(column) for column in zip(*resamples, strict=True)])[1:]:
            errors.append((statistics.pstdev(blocks) * math.sqrt(len(blocks) - 1), len(blocks) - 1))
        stderr = math.hypot(*(error for error, _ in errors)) if errors else math.inf
        shares = sum((error / stderr) ** 4 / freedom for error, freedom in errors if error)  # Welch and Satterthwaite.
        return cls(statistics.mean(values), stderr, 1 / (shares or 1))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval, by Student's t."""
        from scipy.special import stdtrit

        margin = self.stderr * float(stdtrit(self.degrees_of_freedom, 0.975))
        return self.value - margin, self.value + margin


class Estimate(NamedTuple):
    """One genome's metrics over several seeds. Seeds on which it failed are left out."""

    genome: Params
    mean: Metrics
    stderr: dict[str, float | None]
    seeds: int

    @classmethod
    def of(cls, genome: Params, trials: Sequence[Trial]) -> Self:
        results, means = [trial for trial in trials if trial.status == "ok"], {}
        for name in dict.fromkeys(name for result in results for name in result.metrics):
            having = [result for result in results if name in result.metrics]
            resamples = [[metrics[name] for metrics in result.resamples] for result in having]
            means[name] = Mean.of([result.metrics[name] for result in having], resamples)
        stderr = {name: mean.stderr if mean.stderr < math.inf else None for name, mean in means.items()}
        return cls(genome, {name: mean.value for name, mean in means.items()}, stderr, len(results))

    def as_text(self) -> dict[str, str]:
        """Each metric's mean ± error."""
        return {name: show_estimate(mean, self.stderr[name]) for name, mean in self.mean.items()}
