"""The records that pass between the search, the workers and the store."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, Self

from evohtm.inputs import Metrics, Params

Status = Literal["ok", "error", "invalid", "crashed", "timeout", "memory", "refused"]


class Job(NamedTuple):
    genome: Params
    seed: int
    held_out: bool = False


class Outcome(NamedTuple):
    status: Status
    metrics: Metrics
    """Empty unless the status is "ok". A refused genome has those that were known beforehand."""
    reason: str = ""
    seconds: float = 0.0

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


class Estimate(NamedTuple):
    """One genome's metrics over several seeds. Seeds on which it failed are left out."""

    genome: Params
    mean: Metrics
    stderr: dict[str, float | None]
    seeds: int

    @classmethod
    def of(cls, genome: Params, outcomes: Sequence[Outcome]) -> Self:
        results = [outcome.metrics for outcome in outcomes if outcome.status == "ok"]
        names = dict.fromkeys(name for result in results for name in result)
        samples = {name: [result[name] for result in results if name in result] for name in names}
        mean = {name: statistics.mean(values) for name, values in samples.items()}
        stderr = {name: statistics.stdev(v) / math.sqrt(len(v)) if len(v) > 1 else None for name, v in samples.items()}
        return cls(genome, mean, stderr, len(results))
