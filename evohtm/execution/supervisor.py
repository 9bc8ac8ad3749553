"""Runs trials in a worker process, and turns whatever goes wrong there into an outcome."""

import contextlib
import signal
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from evohtm.errors import InputError
from evohtm.execution.assignment import Assignment
from evohtm.execution.process import EXIT_SECONDS, WorkerProcess
from evohtm.resources import available_megabytes
from evohtm.trial import Job, Outcome, Status

TICK = 0.02
LONGEST_TICK = 1.0
"""A longer gap between two looks means that the machine slept, and does not count against a trial."""
LOADING_SECONDS = 120
"""Importing and compiling may take this long, even if a trial may not."""


class Reply(NamedTuple):
    number: int
    answer: Any
    """A job's outcome or, without a job, what the experiment's `prepare` returned."""
    printed: bytes
    imported: dict[str, str]
    """The digests of the user's modules that were imported meanwhile."""


class Cancelled(Exception):
    """Nobody wants the result any more."""


class Lost(Exception):
    """The process is of no further use."""

    def __init__(self, status: Status, reason: str, seconds: float) -> None:
        self.outcome = Outcome(status, {}, reason, seconds)


class Supervisor:
    """Keeps one worker process, and replaces it when it is lost."""

    def __init__(self, number: int, assignment: Assignment, announce: Callable[[str], None]) -> None:
        self.number, self.assignment, self.announce = number, assignment, announce
        self.memory_mb = assignment.memory_mb or available_megabytes()
        self.worker: WorkerProcess | None = None
        self.shape: Any = None
        self.imported: dict[str, str] = {}
        self.output, self.last_look = bytearray(), 0.0

    def work(self, number: int, job: Job | None, cancelled: Callable[[], bool]) -> Reply | None:
        """Evaluate a job or, without one, only load the experiment. Returns None if the work was cancelled."""
        try:
            answer = self._evaluate(job, cancelled) if job else self._prepare(cancelled)
        except Cancelled:
            return None
        imported, self.imported = self.imported, {}
        return Reply(number, answer, self.take_output(), imported)

    def _prepare(self, cancelled: Callable[[], bool]) -> Any:
        if self.worker is None:
            self.worker = WorkerProcess(self.number, self.output)
            seconds = max(self.assignment.seconds, LOADING_SECONDS)
            try:
                self.shape = self._ask(self.assignment, seconds, float("inf"), cancelled)
            except (Lost, InputError) as error:
                self.close()
                cause = f"the experiment failed to load: {error.outcome.reason}" if isinstance(error, Lost) else error
                raise InputError(f"{cause}\n{self.take_output()[-2000:].decode(errors='replace')}".strip()) from None
        return self.shape

    def _evaluate(self, job: Job, cancelled: Callable[[], bool]) -> Outcome:
        """A crash or a lack of memory may be an earlier trial's doing, so it gets one more try in a new process."""
        for _ in range(2):
            self._prepare(cancelled)
            try:
                outcome = self._ask(job, self.assignment.seconds, self.memory_mb, cancelled)
            except Lost as lost:
                outcome = lost.outcome
            again = outcome.status in ("crashed", "memory")
            if again or self.assignment.experiment.process_per_trial:
                self.close()
            if not again:
                break
        return outcome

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
        """What the process has printed since the last call, or the end of it."""
        output, self.output[:] = bytes(self.output), b""
        return output

    def close(self, seconds: float = EXIT_SECONDS) -> int:
        """End the process, which has so long to exit normally. Returns its exit status."""
        worker, self.worker = self.worker, None
        return worker.close(seconds) if worker else 0
