"""The same pool on a Dask cluster: each thread of a Dask worker supervises a process."""

import contextlib
import functools
import logging
import uuid
from collections.abc import Callable
from typing import Any

import distributed
from distributed.worker import thread_state
from joblib._dask import DaskDistributedBackend

from evohtm.errors import InputError, RunError
from evohtm.trials import Job
from evohtm.workers.assignment import Assignment
from evohtm.workers.crew import Crew, Reply
from evohtm.workers.pool import Pool

IDLE_SECONDS = 60
"""A child that gets no job for this long exits, in case the search was killed before it could say so."""


class CrewPlugin(distributed.WorkerPlugin):
    """Brings the experiment to each Dask worker once, also to those that join later."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment

    def setup(self, worker: distributed.Worker) -> None:
        self.crew = Crew(self.assignment, logging.getLogger("evohtm").info, IDLE_SECONDS)

    def teardown(self, worker: distributed.Worker) -> None:
        self.crew.close()


class Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        """With fewer than two, joblib would run the trials on the client."""
        return max(2, n_jobs)

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Any:
        """joblib never hears of a task that Dask has given up, and would wait for ever."""

        def report(future: Any) -> None:
            if error := future.exception():
                callback(error)

        future = super().submit(func, callback)
        future.add_done_callback(report)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise RunError(f"the cluster gave up a trial: {type(out).__name__}: {out}")
        return super().retrieve_result_callback(out)


def work(plugin_name: str, number: int, job: Job | None) -> Reply | None:
    worker, key = distributed.get_worker(), thread_state.key
    plugin = worker.plugins.get(plugin_name)
    if not isinstance(plugin, CrewPlugin):
        return None
    reply = plugin.crew.work(number, job, lambda: worker.state.tasks[key].state == "cancelled")
    if reply is None and worker.status != distributed.Status.running:
        raise distributed.Reschedule
    return reply


def connect(address: str, assignment: Assignment, announce: Callable[[str], None]) -> Pool:
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: no Dask scheduler answers at {address} ({error})") from None
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(client)
        if not client.nthreads():
            announce("Waiting for a Dask worker to join...")
            client.wait_for_workers(1)
        name = f"evohtm-{uuid.uuid4().hex}"
        try:
            client.register_plugin(CrewPlugin(assignment), name=name)
        except ImportError as error:
            raise InputError(f"--scheduler: the scheduler and its workers need evohtm installed ({error})") from None

        def cancel() -> None:
            with contextlib.suppress(Exception):  # It is cancelled already, or the cluster is gone.
                client.unregister_worker_plugin(name)

        pool = Pool(functools.partial(work, name), cancel, sum(client.nthreads().values()), Backend(client=client))
        pool.cleanup.push(cleanup.pop_all())
        return pool
