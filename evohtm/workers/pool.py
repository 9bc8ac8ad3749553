"""Spreading jobs over workers with joblib."""

import contextlib
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import joblib

from evohtm.trials import Job
from evohtm.workers.assignment import Assignment
from evohtm.workers.crew import Crew, Reply


class Pool:
    """On one machine, joblib's workers are threads, and each supervises a process."""

    def __init__(self, task: Callable[..., Reply | None], cancel: Callable[[], None], size: int, backend: Any) -> None:
        self.task, self.cancel, self.size = task, cancel, size
        options = {"batch_size": 1, "pre_dispatch": "all", "return_as": "generator_unordered"}
        self.parallel = joblib.Parallel(size, backend=backend, **options)
        self.cleanup = contextlib.ExitStack()

    @classmethod
    def local(cls, assignment: Assignment, size: int, announce: Callable[[str], None]) -> Self:
        crew = Crew(assignment, announce)
        return cls(crew.work, crew.close, size, "threading")

    def __enter__(self) -> Self:
        self.cleanup.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="joblib")  # It warns of the tasks that an interruption drops.
        self.cleanup.enter_context(self.parallel)
        self.cleanup.callback(self.cancel)
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def map(self, jobs: Sequence[tuple[int, Job | None]], deadline: float | None = None) -> Iterator[Reply]:
        """Start numbered jobs in order, and yield replies as they come.

        At `deadline`, by the monotonic clock, the rest are dropped and the pool is of no further use.
        """
        timer = threading.Timer(min((deadline or 0) - time.monotonic(), threading.TIMEOUT_MAX), self.cancel)
        timer.daemon = True
        if deadline:
            timer.start()
        replies = self.parallel(joblib.delayed(self.task)(*job) for job in jobs)
        try:
            yield from filter(None, replies)
        finally:
            timer.cancel()
            replies.close()
