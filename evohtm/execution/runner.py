"""The one loop that every trial goes through: start it, wait for it, and pass on its result."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from evohtm.errors import InputError, RunError
from evohtm.execution.executor import Executor, LocalExecutor
from evohtm.execution.process import WORKER_NUMBER
from evohtm.execution.supervisor import Reply
from evohtm.observer import Observer
from evohtm.resources import default_workers
from evohtm.tasks.problem import Problem
from evohtm.trial import Trial


class Runner:
    """Runs trials on an executor. `listener` hears each reply as it comes."""

    def __init__(self, problem: Problem, executor: Executor, listener: Callable[[Reply], None]) -> None:
        self.problem, self.executor, self.listener = problem, executor, listener
        self.loaded = Reply(None, b"", {})
        """What a worker said when it had loaded the experiment."""
        self._finished: dict[tuple[str, int], Trial] = {}

    def start(self, trials: Sequence[Trial]) -> None:
        """Queue the unfinished trials, the costliest first so that no worker is left alone with one at the end."""
        accepted = []
        for trial in (trial for trial in trials if not trial.status):
            if trial.capped and (refusal := self.problem.refusal(trial)):
                self._finish(Reply(refusal, b"", {}))
            else:
                accepted.append(trial)
        for trial in sorted(accepted, key=lambda t: -self.problem.experiment.cost(self.problem.space.fixed | t.genome)):
            self.executor.submit(trial)

    def wait(self, trials: Sequence[Trial], deadline: float | None = None) -> list[Trial]:
        """Return these trials, finished. At `deadline` on the monotonic clock, drop all work and return none."""
        for trial in trials:
            while not trial.status and trial.key not in self._finished:
                if deadline and time.monotonic() > deadline:
                    self.executor.cancel()
                    return []
                try:
                    reply = self.executor.receive(0.1)
                except InputError as error:
                    raise RunError(f"a worker could not start again: {error}") from None
                if reply:
                    self._finish(reply)
        return [trial if trial.status else self._finished.pop(trial.key) for trial in trials]

    def run(self, trials: Sequence[Trial]) -> list[Trial]:
        """Start trials and wait for them."""
        self.start(trials)
        return self.wait(trials)

    def _finish(self, reply: Reply) -> None:
        self.listener(reply)
        self._finished[reply.answer.key] = reply.answer


class Resources(NamedTuple):
    """Where trials run, and until when on the monotonic clock."""

    workers: int | None = None
    scheduler: str | None = None
    deadline: float | None = None


@contextlib.contextmanager
def open_runner(problem: Problem, resources: Resources, observer: Observer, trials: int) -> Iterator[Runner]:
    """Start workers for so many trials at once. A fault in loading the experiment shows here, before any work."""
    executor = _executor(problem, resources, observer.note)
    runner = Runner(problem, executor, lambda reply: observer.printed(reply.printed) if reply.printed else None)
    try:
        for _ in range(starting := min(trials, executor.size)):
            executor.submit(None)
        while starting:
            if reply := executor.receive(0.1):
                runner.loaded, starting = reply, starting - 1
        yield runner
    finally:
        runner.listener(Reply(None, executor.close(), {}))


def _executor(problem: Problem, resources: Resources, announce: Callable[[str], None]) -> Executor:
    workers, scheduler, deadline = resources
    if workers is not None and scheduler:
        raise InputError("give --workers or --scheduler, not both: a cluster has a worker per Dask thread")
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}")
    if WORKER_NUMBER in os.environ:
        raise InputError('a search was started inside a worker; put that call under `if __name__ == "__main__":`')
    if not scheduler:
        return LocalExecutor(problem, workers or default_workers(problem.worker_megabytes), announce)
    try:
        from evohtm.execution.cluster import DaskExecutor
    except ImportError:
        raise InputError("--scheduler needs Dask; install evohtm with its extra `dask`") from None
    return DaskExecutor(scheduler, problem, announce, deadline)
