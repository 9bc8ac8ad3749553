"""What every worker of one search is told once."""

import math
import numbers
import time
import traceback
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from evohtm.inputs import Params
from evohtm.tasks.base import Experiment, Resampled
from evohtm.trial import Job, Outcome

MAX_REASON = 8000


class Assignment(NamedTuple):
    experiment: Experiment
    fixed: Params
    example: Params
    """Typical parameters, to prepare with."""
    required: Collection[str]
    """The metrics that a result must have."""
    forbidden: Collection[str]
    """The names that no metric may take."""
    seconds: float
    memory_mb: float | None

    def carry_out(self, job: Job, fixed: Params) -> Outcome:
        started = time.perf_counter()
        try:
            result = self.experiment.evaluate(fixed | job.genome, job.seed, job.held_out)
            outcome = self._judge(result)
        except BaseException as error:
            outcome = Outcome("memory" if isinstance(error, MemoryError) else "error", {}, explain(error))
        return outcome._replace(seconds=time.perf_counter() - started)

    def _judge(self, result: Any) -> Outcome:
        if not isinstance(result, Mapping):
            return Outcome("invalid", {}, f"the objective returned {type(result).__name__}, not a dict of metrics")
        if missing := [name for name in self.required if name not in result]:
            return Outcome("invalid", {}, f"the result lacks {missing[0]!r}; it has {list(result)!r:.200}")
        metrics = {}
        for name, value in result.items():
            if not isinstance(name, str) or name in self.forbidden:
                return Outcome("invalid", {}, f"a metric may not be called {name!r}; rename it")
            number = value.item() if isinstance(value, np.generic) or getattr(value, "shape", None) == () else value
            if not isinstance(number, numbers.Real) or not math.isfinite(number):
                return Outcome("invalid", {}, f"{name} is {number!r:.60}, not a finite number")
            metrics[str(name)] = float(number)
        return Outcome("ok", metrics, resamples=result.resamples if isinstance(result, Resampled) else ())


def explain(error: BaseException) -> str:
    """The error in a line, then its traceback without the frame that caught it."""
    frames = error.__traceback__.tb_next if error.__traceback__ else None
    trace = "".join(traceback.format_exception(type(error), error, frames))
    text = f"{type(error).__name__}: {str(error)[:500]}\n{trace[-MAX_REASON:]}"
    return text.encode(errors="backslashreplace").decode()
