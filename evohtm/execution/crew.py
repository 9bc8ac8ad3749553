"""The supervisors of one search on one machine."""

import itertools
import threading
from collections.abc import Callable

from evohtm.execution.assignment import Assignment
from evohtm.execution.supervisor import Reply, Supervisor
from evohtm.trial import Job


class Supervisors:
    """Lends each calling thread a supervisor, so there are as many processes as calls at once."""

    def __init__(self, assignment: Assignment, announce: Callable[[str], None]) -> None:
        self.recruits = (Supervisor(number, assignment, announce) for number in itertools.count())
        self.idle: list[Supervisor] = []
        self.lock, self.closed = threading.Lock(), False

    def work(self, number: int, job: Job | None, abandoned: Callable[[], bool]) -> Reply | None:
        """Evaluate a job or, without one, only prepare. Returns None if the work was cancelled."""
        with self.lock:
            if self.closed or abandoned():
                return None
            supervisor = self.idle.pop() if self.idle else next(self.recruits)
        try:
            return supervisor.work(number, job, lambda: self.closed or abandoned())
        finally:
            with self.lock:
                self.idle.append(supervisor)
            if self.closed:
                self.close()

    def end_idle_processes(self) -> bytes:
        """Let them exit normally, all at once. Returns what they printed on the way."""
        with self.lock:
            for supervisor in self.idle:
                if supervisor.worker:
                    supervisor.worker.connection.close()
            for supervisor in self.idle:
                supervisor.close()
            return b"".join(supervisor.take_output() for supervisor in self.idle)

    def close(self) -> bytes:
        """End the idle processes now. The busy ones end at their supervisors' next look."""
        self.closed = True
        return self.end_idle_processes()
