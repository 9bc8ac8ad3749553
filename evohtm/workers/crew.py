"""The supervisors of one search on one machine."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from evohtm.trials import Job
from evohtm.workers.assignment import Assignment
from evohtm.workers.supervisor import Cancelled, Supervisor


class Reply(NamedTuple):
    number: int
    answer: Any
    printed: bytes


class Crew:
    """Lends each calling thread a supervisor, so there are as many children as calls at once."""

    def __init__(
        self, assignment: Assignment, announce: Callable[[str], None], idle_seconds: float | None = None
    ) -> None:
        self.recruit = lambda: Supervisor(assignment, announce, idle_seconds)
        self.idle: list[Supervisor] = []
        self.lock, self.closed = threading.Lock(), False

    def work(self, number: int, job: Job | None, abandoned: Callable[[], bool] = bool) -> Reply | None:
        """Evaluate a job or, without one, only prepare. Returns None if the work was cancelled."""

        def cancelled() -> bool:
            return self.closed or abandoned()

        with self.lock:
            if self.closed:
                return None
            supervisor = self.idle.pop() if self.idle else self.recruit()
        try:
            answer = supervisor.evaluate(job, cancelled) if job else supervisor.prepare(cancelled)
            return Reply(number, answer, supervisor.take_output())
        except Cancelled:
            return None
        finally:
            with self.lock:
                self.idle.append(supervisor)
            if self.closed:
                self.close()

    def close(self) -> None:
        """End the idle children now. The busy ones end at their supervisors' next look."""
        with self.lock:
            self.closed, idle, self.idle = True, self.idle, []
        for supervisor in idle:
            supervisor.close()
