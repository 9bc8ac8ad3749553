"""Runs trials in worker processes, and turns whatever goes wrong there into a failed trial."""

import contextlib
import itertools
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from evohtm.errors import InputError
from evohtm.execution.process import EXIT_SECONDS, WorkerProcess
from evohtm.tasks.problem import Problem
from evohtm.trial import Trial

TICK = 0.02
LONGEST_TICK = 1.0
"""A longer gap between two looks means that the machine slept, and does not count against a trial."""
LOADING_SECONDS = 120
"""Importing and compiling may take this long, even if a trial may not."""


class Reply(NamedTuple):
    answer: Any
    """The finished trial or, without one, what the experiment's `prepare` returned."""
    printed: bytes
    imported: dict[str, str]
    """The digests of the user's modules that were imported meanwhile."""


class Cancelled(Exception):
    """Nobody wants the result any more."""


class Lost(Exception):
    """The process is of no further use. The arguments are a failed trial's status, reason and seconds."""


class Supervisor:
    """Keeps one worker process, and replaces it when it is lost."""

    def __init__(self, number: int, problem: Problem, announce: Callable[[str], None]) -> None:
        self.number, self.problem, self.announce = number, problem, announce
        self.seconds, self.memory_mb = problem.space.limits.seconds, problem.memory_limit
        self.worker: WorkerProcess | None = None
        self.nesting: Any = None
        self.imported: dict[str, str] = {}
        self.output, self.last_look = bytearray(), 0.0

    def work(self, trial: Trial | None, cancelled: Callable[[], bool]) -> Reply | None:
        """Run a trial or, without one, only load the experiment. Returns None if the work was cancelled."""
        try:
            answer = self._evaluate(trial, cancelled) if trial else self._prepare(cancelled)
        except Cancelled:
            return None
        imported, self.imported = self.imported, {}
        return Reply(answer, self.take_output(), imported)

    def _prepare(self, cancelled: Callable[[], bool]) -> Any:
        if self.worker is None:
            self.worker = WorkerProcess(self.number, self.output)
            seconds = max(self.seconds, LOADING_SECONDS)
            try:
                self.nesting = self._ask(self.problem, seconds, float("inf"), cancelled)
            except (Lost, InputError) as error:
                self.close()
                cause = f"the experiment failed to load: {error.args[1]}" if isinstance(error, Lost) else error
                raise InputError(f"{cause}\n{self.take_output()[-2000:].decode(errors='replace')}".strip()) from None
        return self.nesting

    def _evaluate(self, trial: Trial, cancelled: Callable[[], bool]) -> Trial:
        """Run a trial. After a crash or a lack of memory, which an earlier trial may have caused, try once more."""
        for _ in range(2):
            self._prepare(cancelled)
            try:
                finished = self._ask(trial, self.seconds, self.memory_mb, cancelled)
            except Lost as lost:
                finished = trial.failing(*lost.args)
            again = finished.status in ("crashed", "memory")
            if again or self.problem.experiment.process_per_trial:
                self.close()
            if not again:
                break
        return finished

    def _ask(self, request: Any, seconds: float, megabytes: float, cancelled: Callable[[], bool]) -> Any:
        try:
            answer, imported = self._await(request, seconds, megabytes, cancelled)
        except BaseException:
            self.close(0)
            raise
        self.imported |= imported
        return answer

    def _await(self, request: Any, seconds: float, megabytes: float, cancelled: Callable[[], bool]) -> Any:
        assert self.worker
        worker, elapsed, before = self.worker, 0.0, time.monotonic()
        with contextlib.suppress(EOFError, ConnectionError):
            worker.connection.send(request)
            while True:
                has_message, now = worker.has_message(TICK), time.monotonic()
                elapsed, before = elapsed + min(now - before, LONGEST_TICK), now
                if cancelled():
                    raise Cancelled
                if now > self.last_look + TICK / 2:
                    self.last_look = now
                    if worker.uses_more_than(megabytes):
                        raise Lost("memory", f"used more than limits.memory_mb, {megabytes:,.0f} MB", elapsed)
                if has_message:
                    kind, answer = worker.connection.recv()
                    if kind == "done":
                        return answer
                    if kind == "refusal":
                        raise InputError(answer)
                    self.announce(answer)
                elif worker.process.poll() is not None:
                    break
                elif elapsed > seconds:
                    raise Lost("timeout", f"took longer than limits.seconds, {seconds:g} s", elapsed)
        status = self.close(1)
        name = {known.value: known.name for known in signal.Signals}.get(-status, f"signal {-status}")
        how = f"exited with status {status}" if status >= 0 else f"was killed by {name}"
        raise Lost("crashed", f"the process {how}", elapsed)

    def take_output(self) -> bytes:
        """Return what the process has printed since the last call, or the end of it."""
        output, self.output[:] = bytes(self.output), b""
        return output

    def close(self, seconds: float = EXIT_SECONDS) -> int:
        """End the process, which has so long to exit normally. Returns its exit status."""
        worker, self.worker = self.worker, None
        return worker.close(seconds) if worker else 0


class Supervisors:
    """Lends each calling thread a supervisor, so that a machine has as many processes as calls at once."""

    def __init__(self, problem: Problem, announce: Callable[[str], None]) -> None:
        self.new = (Supervisor(number, problem, announce) for number in itertools.count())
        self.idle: list[Supervisor] = []
        self.lock, self.closed = threading.Lock(), False

    def work(self, trial: Trial | None, cancelled: Callable[[], bool]) -> Reply | None:
        """Call `Supervisor.work` on one that is idle."""
        with self.lock:
            if self.closed or cancelled():
                return None
            supervisor = self.idle.pop() if self.idle else next(self.new)
        try:
            return supervisor.work(trial, lambda: self.closed or cancelled())
        finally:
            with self.lock:
                self.idle.append(supervisor)
            if self.closed:
                self.close()

    def end_idle_processes(self) -> bytes:
        """Let the idle processes exit normally, all at once. Returns what they printed on the way."""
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
