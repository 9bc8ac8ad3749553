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

Status = Literal["ok", "stopped", "error", "invalid", "crashed", "timeout", "memory", "refused"]
Purpose = Literal["search", "race", "check", "report", "repeat", "confirm", "inherited", "measure"]
"""An inherited trial comes from an earlier run. One that only measures, as those of `evaluate` do, is not stored."""

NOT_FINITE = "a finite number"
_SEED_STREAMS = {
    "search": (0, 0),
    "race": (1, 0),
    "check": (1, 2**20),
    "report": (2, 0),
    "compare": (2, 2**21),
    "breeding": (3, 0),
}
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
    """One evaluation of a genome on a seed. `status` is None until it has finished.

    Attributes:
        number: Its place among the trials of a search, from 0.
        params: The genes and the fixed parameters.
        seed: For all of the objective's randomness.
        status: "ok", or why there is no result.
        metrics: What the objective returned.

    >>> from evohtm import Optimizer
    >>> space = {"genes": {"x": {"choices": [3]}}, "fixed": {"y": 1}, "objectives": {"loss": {"goal": "min"}}}
    >>> Optimizer(space).ask().params
    {'y': 1, 'x': 3}
    """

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
    curve: Sequence[Sequence[float]] = ()
    """Some of the steps and early values that the objective reported."""
    fixed: Params = {}  # noqa: RUF012
    cutoffs: dict[float, float] = {}  # noqa: RUF012
    """By step, the early value that it must reach to go on."""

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
        return self.purpose in ("report", "repeat", "confirm")

    @property
    def failed(self) -> bool:
        """Whether it went wrong."""
        return self.status not in (None, "ok", "stopped", "refused")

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
            if len(space.objectives) > 1 or not isinstance(_scalar(result), numbers.Real):
                wanted = "a dict of metrics" if len(space.objectives) > 1 else "a number or a dict of metrics"
                return self.failing("invalid", f"the objective returned {type(result).__name__}, not {wanted}")
            result = dict.fromkeys(space.objectives, result)
        if missing := [name for name in space.objectives if name not in result]:
            return self.failing("invalid", f"the result lacks {missing[0]!r}; it has {list(result)!r:.200}")
        metrics: Metrics = {}
        for name, value in result.items():
            if not isinstance(name, str) or (
                name not in space.objectives and (name in space.genes or name in RESERVED)
            ):
                return self.failing("invalid", f"a metric may not be called {name!r}; rename it")
            if isinstance(value := _scalar(value), numbers.Real) and math.isfinite(value):
                metrics[str(name)] = float(value)
            elif name not in space.objectives and isinstance(value, numbers.Real | str | None):
                metrics[str(name)] = value.encode(errors="replace").decode() if isinstance(value, str) else None
            else:
                wanted = (
                    "a number or text"
                    if name not in space.objectives
                    else NOT_FINITE
                    if isinstance(value, numbers.Real | None)
                    else "a number"
                )
                return self.failing("invalid", f"{name} is {value!r:.60}, not {wanted}")
        return self._replace(status="ok", metrics=metrics, resamples=getattr(result, "resamples", ()))


def _scalar(value: Any) -> Any:
    """Return a NumPy number, or an array or tensor without axes, as Python's own."""
    return value.item() if getattr(value, "shape", None) == () else value


Evaluate = Callable[[Purpose, Sequence[Params], Sequence[int]], list[list[Trial]]]
"""Runs each genome on each seed, and returns the finished trials by genome."""


class Mean(NamedTuple):
    """A mean over seeds, with an error that also covers the luck of the test rows, if there are any."""

    value: float
    stderr: float
    degrees_of_freedom: float

    @classmethod
    def of(cls, values: Sequence[float], resamples: Sequence[Sequence[float]] = ()) -> Self:
        """Average a number per seed. `resamples` has a row per seed. With one seed, the error is infinite."""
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
        results = [trial for trial in trials if trial.status == "ok"]
        estimate = cls(genome, {}, {}, len(results))
        for name in dict.fromkeys(name for result in results for name in result.metrics):
            values = [result.metrics[name] for result in results if name in result.metrics]
            if all(isinstance(value, int | float) for value in values):
                mean = Mean.of(values, [[metrics[name] for metrics in result.resamples] for result in results])
                estimate.mean[name], estimate.stderr[name] = mean.value, mean.stderr if mean.stderr < math.inf else None
            else:  # Text is listed. A number that is undefined on some seeds has no mean.
                texts = dict.fromkeys(value for value in values if isinstance(value, str))
                estimate.mean[name], estimate.stderr[name] = ", ".join(texts) or None, None
        return estimate

    def as_text(self) -> dict[str, str]:
        """Return each metric's mean ± error."""
        return {name: show_estimate(mean, self.stderr[name]) for name, mean in self.mean.items()}
