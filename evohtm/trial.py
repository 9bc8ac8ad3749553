"""The records that pass between the search, the workers and the store."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, Self

from evohtm.inputs import Metrics, Params
from evohtm.outputs import show_estimate

Status = Literal["ok", "error", "invalid", "crashed", "timeout", "memory", "refused"]


class Job(NamedTuple):
    genome: Params
    seed: int
    held_out: bool = False
    capped: bool = True
    """Whether it is refused if it is known to break a constraint."""


class Outcome(NamedTuple):
    status: Status
    metrics: Metrics
    """Empty unless the status is "ok". A refused genome has those that were known beforehand."""
    reason: str = ""
    seconds: float = 0.0
    resamples: Sequence[Metrics] = ()
    """On a table's test rows, the metrics with each block of rows left out in turn: a jackknife."""

    @property
    def failed(self) -> bool:
        """Whether it ran and gave no result."""
        return self.status not in ("ok", "refused")

    @property
    def cause(self) -> str:
        """The reason in one line."""
        return f"{self.status}: {self.reason.partition(chr(10))[0][:200]}"


class Trial(NamedTuple):
    number: int
    generation: int
    genome: Params
    seed: int
    outcome: Outcome | None = None


Evaluate = Callable[[Sequence[Job]], Iterator[tuple[int, Outcome]]]
"""Yields each job's index and outcome as it finishes. It may end early, when time is up."""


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
    def of(cls, genome: Params, outcomes: Sequence[Outcome]) -> Self:
        results, means = [outcome for outcome in outcomes if outcome.status == "ok"], {}
        for name in dict.fromkeys(name for result in results for name in result.metrics):
            having = [result for result in results if name in result.metrics]
            resamples = [[metrics[name] for metrics in result.resamples] for result in having]
            means[name] = Mean.of([result.metrics[name] for result in having], resamples)
        stderr = {name: mean.stderr if mean.stderr < math.inf else None for name, mean in means.items()}
        return cls(genome, {name: mean.value for name, mean in means.items()}, stderr, len(results))

    def as_text(self) -> dict[str, str]:
        """Each metric's mean ± error."""
        return {name: show_estimate(mean, self.stderr[name]) for name, mean in self.mean.items()}
