"""The executor for a Dask cluster: each thread of a Dask worker supervises a process."""

import contextlib
import itertools
import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError

import distributed

from evohtm.errors import InputError, RunError
from evohtm.execution.executor import Executor
from evohtm.execution.supervisor import Reply, Supervisors
from evohtm.tasks.problem import Problem
from evohtm.trial import Trial

IDLE_SECONDS = 60
"""Processes that get no job for this long exit, in case the search was killed before it could say so."""
SCHEDULER_SECONDS = 600
"""How long to wait for a scheduler, which may be starting or in a batch queue."""
ATTEMPT_SECONDS = 10
NO_WORKER_SECONDS = 5
"""Once `--time` is up, a cluster that has had no worker for this long stops the run."""


class SupervisorsPlugin(distributed.WorkerPlugin):
    """Brings the experiment to each Dask worker once, also to those that join later."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def setup(self, worker: distributed.Worker) -> None:
        self.supervisors, self.last_job = Supervisors(self.problem, logging.getLogger("evohtm").info), time.monotonic()
        threading.Thread(target=self._end_idle_processes, daemon=True).start()

    def _end_idle_processes(self) -> None:
        while not self.supervisors.closed:
            time.sleep(1)
            if time.monotonic() > self.last_job + IDLE_SECONDS:
                self.supervisors.end_idle_processes()

    def teardown(self, worker: distributed.Worker) -> None:
        self.supervisors.close()


def work(plugin_name: str, trial: Trial | None) -> Reply | InputError | None:
    """Run a trial on a Dask worker."""
    worker = distributed.get_worker()
    key, plugin = worker.get_current_task(), worker.plugins.get(plugin_name)
    if not isinstance(plugin, SupervisorsPlugin):
        return None
    try:
        reply = plugin.supervisors.work(trial, lambda: worker.state.tasks[key].state == "cancelled")
    except InputError as error:
        return error
    plugin.last_job = time.monotonic()
    if reply is None and worker.status != distributed.Status.running:
        raise distributed.Reschedule
    return reply


class DaskExecutor(Executor):
    """Waits for a scheduler and for workers, but not past `deadline` on the monotonic clock."""

    def __init__(self, address: str, problem: Problem, announce: Callable[[str], None], deadline: float | None) -> None:
        self.announce, self.deadline, self.name = announce, deadline or float("inf"), f"evohtm-{uuid.uuid4().hex}"
        self.open: set[distributed.Future] = set()
        self.done: queue.SimpleQueue = queue.SimpleQueue()
        self.priorities, self.had_workers = itertools.count(0, -1), time.monotonic()
        with contextlib.ExitStack() as on_failure:
            self.client = on_failure.enter_context(contextlib.closing(self._connect(address)))
            while not (size := self._count_workers()):
                time.sleep(0.2)
            self.size = size
            try:
                self.client.register_plugin(SupervisorsPlugin(problem), name=self.name)
            except ImportError as error:
                raise InputError(
                    f"--scheduler: the scheduler and its workers need evohtm installed ({error})"
                ) from None
            on_failure.pop_all()

    def _connect(self, address: str) -> distributed.Client:
        limit = min(self.deadline, time.monotonic() + SCHEDULER_SECONDS)
        while True:
            try:
                return distributed.Client(address, timeout=ATTEMPT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                if not isinstance(error, OSError) or time.monotonic() > limit:
                    raise InputError(f"--scheduler: cannot use a Dask scheduler at {address} ({error})") from None
                self.announce(f"Waiting up to {SCHEDULER_SECONDS // 60} minutes for a Dask scheduler at {address}...")
                time.sleep(1)

    def _count_workers(self) -> int:
        threads, now = sum(self.client.nthreads().values()), time.monotonic()
        if threads:
            self.had_workers = now
        elif now > max(self.deadline, self.had_workers + NO_WORKER_SECONDS):
            raise RunError("--time is up and the cluster has no worker; what was stored is kept, so resume later")
        else:
            self.announce("Waiting for a Dask worker to join...")
        return threads

    def submit(self, trial: Trial | None) -> None:
        future = self.client.submit(work, self.name, trial, pure=False, priority=next(self.priorities))
        self.open.add(future)
        future.add_done_callback(self.done.put)

    def receive(self, seconds: float) -> Reply | None:
        try:
            future = self.done.get(timeout=seconds)
        except queue.Empty:
            self._count_workers()
            return None
        if future not in self.open:
            return None
        try:
            reply = future.result(timeout=ATTEMPT_SECONDS)
        except TimeoutError:  # Its worker has left with the result, so Dask will run it again.
            future.add_done_callback(self.done.put)
            return None
        except (Exception, CancelledError) as error:
            raise RunError(f"the cluster gave up a trial: {type(error).__name__}: {error}") from None
        self.open.remove(future)
        if not isinstance(reply, Reply):
            raise reply or RunError("the cluster gave up a trial: a worker has lost the experiment")
        return reply

    def cancel(self) -> None:
        futures, self.open = list(self.open), set()
        self.client.cancel(futures)

    def close(self) -> bytes:
        with contextlib.closing(self.client), contextlib.suppress(Exception):  # The cluster may be gone.
            self.client.unregister_worker_plugin(self.name)
        return b""
