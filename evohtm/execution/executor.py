"""Running jobs in parallel: the interface, and the pool of this machine."""

import queue
import time
from collections.abc import Callable, Iterator, Sequence

import joblib

from evohtm.execution.assignment import Assignment
from evohtm.execution.crew import Supervisors
from evohtm.execution.supervisor import Reply
from evohtm.trial import Job


class Executor:
    """Starts numbered jobs in the order given, and hands back replies as they come."""

    size: int

    def submit(self, number: int, job: Job | None) -> None:
        raise NotImplementedError

    def receive(self, seconds: float) -> Reply | None:
        """The next reply, if one comes within this time."""
        raise NotImplementedError

    def cancel(self) -> None:
        """Drop every job that has not been received."""
        raise NotImplementedError

    def close(self) -> bytes:
        """End the workers. Returns what they printed as they ended."""
        raise NotImplementedError

    def map(self, jobs: Sequence[tuple[int, Job | None]], deadline: float | None = None) -> Iterator[Reply]:
        """Yield a reply to each job. At `deadline`, by the monotonic clock, the rest are dropped."""
        for job in jobs:
            self.submit(*job)
        for _ in jobs:
            while not (reply := self.receive(0.1)):
                if deadline and time.monotonic() > deadline:
                    self.cancel()
                    return
            yield reply


class LocalExecutor(Executor):
    """joblib's workers are threads here, and each supervises a process."""

    def __init__(self, assignment: Assignment, size: int, announce: Callable[[str], None]) -> None:
        self.size, self.crew = size, Supervisors(assignment, announce)
        self.jobs: queue.SimpleQueue = queue.SimpleQueue()
        self.replies: queue.SimpleQueue = queue.SimpleQueue()
        # With one job, joblib would use the calling thread.
        parallel = joblib.Parallel(max(2, size), "threading", return_as="generator", batch_size=1, verbose=0)
        self.threads = parallel(joblib.delayed(self._serve)() for _ in range(size))

    def _serve(self) -> None:
        for number, job, replies in iter(self.jobs.get, None):
            try:
                replies.put(self.crew.work(number, job, lambda: replies is not self.replies))  # noqa: B023
            except Exception as error:
                replies.put(error)

    def submit(self, number: int, job: Job | None) -> None:
        self.jobs.put((number, job, self.replies))

    def receive(self, seconds: float) -> Reply | None:
        try:
            reply = self.replies.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def cancel(self) -> None:
        self.replies = queue.SimpleQueue()

    def close(self) -> bytes:
        self.cancel()
        for _ in range(self.size):
            self.jobs.put(None)
        list(self.threads)
        return self.crew.close()
