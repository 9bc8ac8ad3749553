"""Running trials in parallel: what all executors do, and the one for this machine."""

import queue
from collections.abc import Callable

import joblib

from evohtm.execution.supervisor import Reply, Supervisors
from evohtm.tasks.problem import Problem
from evohtm.trial import Trial


class Executor:
    """Starts trials in the order given, `size` at a time, and hands back replies as they come."""

    size: int

    def submit(self, trial: Trial | None) -> None:
        """Queue a trial. With None, a worker only loads the experiment."""
        raise NotImplementedError

    def receive(self, seconds: float) -> Reply | None:
        """Return the next reply, if one comes within this time."""
        raise NotImplementedError

    def cancel(self) -> None:
        """Drop every trial that has not been received."""
        raise NotImplementedError

    def close(self) -> bytes:
        """End the workers. Returns what they printed as they ended."""
        raise NotImplementedError


class LocalExecutor(Executor):
    """joblib's workers are threads here, and each supervises a process."""

    def __init__(self, problem: Problem, size: int, announce: Callable[[str], None]) -> None:
        self.size, self.supervisors = size, Supervisors(problem, announce)
        self.jobs: queue.SimpleQueue = queue.SimpleQueue()
        self.replies: queue.SimpleQueue = queue.SimpleQueue()
        # With one job, joblib would use the calling thread.
        parallel = joblib.Parallel(max(2, size), "threading", return_as="generator", batch_size=1, verbose=0)
        self.threads = parallel(joblib.delayed(self._serve)() for _ in range(size))

    def _serve(self) -> None:
        for trial, replies in iter(self.jobs.get, None):
            try:
                replies.put(self.supervisors.work(trial, lambda: replies is not self.replies))  # noqa: B023
            except Exception as error:
                replies.put(error)

    def submit(self, trial: Trial | None) -> None:
        self.jobs.put((trial, self.replies))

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
        return self.supervisors.close()
