"""Jobs in, outcomes out, through a pool of workers."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from evohtm.errors import InputError, RunError
from evohtm.execution.executor import Executor, LocalExecutor
from evohtm.execution.process import WORKER_NUMBER
from evohtm.objectives import Fitness
from evohtm.observer import Observer
from evohtm.resources import default_workers
from evohtm.tasks.problem import Problem
from evohtm.trial import Job, Outcome


class Evaluator:
    def __init__(self, problem: Problem, pool: Executor, observer: Observer) -> None:
        self.problem, self.pool = problem, pool
        self.log: Callable[[str, bytes], None] = lambda _, output: observer.printed(output)
        self.shape: Any = None
        self.loading_output = b""
        self.imported: dict[str, str] = {}
        """The digests of the modules that the objective imported as it loaded."""
        self.watch: Callable[[dict[str, str]], None] = self.imported.update
        """Hears of imported modules before the result that came from them."""

    def __call__(self, jobs: Sequence[Job], deadline: float | None = None) -> Iterator[tuple[int, Outcome]]:
        """While searching, a genome that is known to break a constraint is refused unrun."""
        if self.loading_output:
            self.log("loading", self.loading_output)
            self.loading_output = b""
        experiment, fixed, accepted = self.problem.experiment, self.problem.space.fixed, []
        for index, job in enumerate(jobs):
            if job.capped and not job.held_out and (refusal := self._refusal(job)):
                yield index, refusal
            else:
                accepted.append((index, job))
        # The costliest go first, so that no worker is left alone with one at the end.
        accepted.sort(key=lambda entry: -experiment.cost(fixed | entry[1].genome))
        try:
            for index, outcome, printed, imported in self.pool.map(accepted, deadline):
                self.watch(imported)
                yield index, outcome
                if printed:
                    self.log(f"seed {jobs[index].seed}: {jobs[index].genome}", printed)
        except InputError as error:
            raise RunError(f"a worker could not start again: {error}") from None

    def _refusal(self, job: Job) -> Outcome | None:
        space = self.problem.space
        try:
            known = self.problem.experiment.known_metrics(space.fixed | job.genome)
        except InputError as error:
            return Outcome("error", {}, str(error))
        if known and Fitness.of(space.objectives, [known]).violation[0]:
            values = ", ".join(f"{name} = {value:.4g}" for name, value in known.items())
            return Outcome("refused", known, f"{values} breaks a constraint")
        return None


class Hardware(NamedTuple):
    workers: int | None = None
    scheduler: str | None = None
    deadline: float | None = None

    @contextlib.contextmanager
    def evaluator(self, problem: Problem, observer: Observer, jobs: int) -> Iterator[Evaluator]:
        """Start workers for batches of `jobs` jobs. A fault in loading the experiment shows here, before any work."""
        evaluator = Evaluator(problem, pool := self._pool(problem, observer), observer)
        try:
            for reply in pool.map([(index, None) for index in range(min(jobs, pool.size))]):
                evaluator.shape, evaluator.loading_output = reply.answer, reply.printed
                evaluator.watch(reply.imported)
            yield evaluator
        finally:
            if printed := pool.close():
                evaluator.log("ending", printed)

    def _pool(self, problem: Problem, observer: Observer) -> Executor:
        if self.workers is not None and self.scheduler:
            raise InputError("give --workers or --scheduler, not both: a cluster has a worker per Dask thread")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers must be at least 1, not {self.workers}")
        if os.environ.get(WORKER_NUMBER):
            raise InputError('a search was started inside a worker; put that call under `if __name__ == "__main__":`')
        if not self.scheduler:
            workers = self.workers or default_workers(problem.worker_megabytes)
            return LocalExecutor(problem.assignment(), workers, observer.note)
        try:
            from evohtm.execution import cluster
        except ImportError:
            raise InputError("--scheduler needs Dask; install evohtm with its extra `dask`") from None
        return cluster.DaskExecutor(self.scheduler, problem.assignment(), observer.note, self.deadline)
