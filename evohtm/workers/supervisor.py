"""Runs trials in a child process, and turns whatever goes wrong there into an outcome."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Pipe, wait
from typing import Any

import psutil

from evohtm.errors import InputError
from evohtm.trials import Job, Outcome, Status
from evohtm.workers.assignment import Assignment
from evohtm.workers.resources import available_megabytes

TICK = 0.02
LONGEST_TICK = 1.0
"""A longer gap between two looks means that the machine slept, and does not count against a trial."""
LOADING_SECONDS = 120
"""Importing and compiling may take this long, even if a trial may not."""
MAX_OUTPUT = 1_000_000

CHILD_MARK = "EVOHTM_WORKER"
_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _THREAD_LIMITS} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    CHILD_MARK: "1",
}


class Cancelled(Exception):
    """Nobody wants the result any more."""


class Lost(Exception):
    """The child is of no further use."""

    def __init__(self, status: Status, reason: str, seconds: float) -> None:
        self.outcome = Outcome(status, {}, reason, seconds)


class Child:
    """A process in a group of its own, which ends when this object is closed or this process dies."""

    def __init__(self, idle_seconds: float | None) -> None:
        self.connection, far_end = Pipe()
        lifeline, self.lifeline = Pipe(duplex=False)
        channels = far_end.fileno(), lifeline.fileno()
        paths = [os.path.abspath(path) for path in sys.path]  # noqa: PTH100
        code = f"import sys; sys.path[:] = {paths!r}; from evohtm.workers.child import main; main"
        with far_end, lifeline:
            self.process = psutil.Popen(
                [sys.executable, "-u", "-c", f"{code}{(*channels, idle_seconds)}"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=channels,
                start_new_session=True,
                env=os.environ | _ENVIRONMENT,
            )
        os.set_blocking(self.process.stdout.fileno(), False)
        self.family: list[psutil.Process] = [self.process]
        self.family_seen = 0.0

    def megabytes(self) -> float:
        """The resident memory of the process and its descendants, whom it is slow to list."""
        total = 0
        with contextlib.suppress(psutil.Error):
            if time.monotonic() > self.family_seen + 0.25:
                # The oldest child is the watchdog.
                descendants = sorted(self.process.children(recursive=True), key=lambda p: (p.create_time(), p.pid))
                self.family, self.family_seen = [self.process, *descendants[1:]], time.monotonic()
            for member in self.family:
                total += member.memory_info().rss
        return total / 1e6

    def printed(self) -> bytes:
        return self.process.stdout.read(MAX_OUTPUT) or b""

    def close(self) -> int:
        """Returns the exit status."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        for handle in (self.lifeline, self.connection, self.process.stdout):
            handle.close()
        return int(self.process.wait() or 0)


class Supervisor:
    """Keeps one child, and replaces it when it is lost."""

    def __init__(self, assignment: Assignment, announce: Callable[[str], None], idle_seconds: float | None) -> None:
        self.assignment, self.announce, self.idle_seconds = assignment, announce, idle_seconds
        self.memory_mb = assignment.memory_mb or available_megabytes()
        self.child: Child | None = None
        self.shape: Any = None
        self.output, self.last_look = bytearray(), 0.0

    def prepare(self, cancelled: Callable[[], bool]) -> Any:
        """Start a child if there is none. Returns what the experiment's `prepare` did."""
        if self.child is None:
            self.child = Child(self.idle_seconds)
            seconds = max(self.assignment.seconds, LOADING_SECONDS)
            try:
                self.shape = self._ask(self.assignment, seconds, float("inf"), cancelled)
            except Lost as lost:
                printed = self.take_output()[-2000:].decode(errors="replace")
                raise InputError(f"the experiment failed to load: {lost.outcome.reason}\n{printed}".strip()) from None
        return self.shape

    def evaluate(self, job: Job, cancelled: Callable[[], bool]) -> Outcome:
        """A crash or a lack of memory may be an earlier trial's doing, so it gets one more try in a new child."""
        for _ in range(2):
            self.prepare(cancelled)
            try:
                outcome = self._ask(job, self.assignment.seconds, self.memory_mb, cancelled)
            except Lost as lost:
                outcome = lost.outcome
            if outcome.status not in ("crashed", "memory"):
                break
            self.close()
        return outcome

    def _ask(self, request: Any, seconds: float, megabytes: float, cancelled: Callable[[], bool]) -> Any:
        try:
            return self._await(request, seconds, megabytes, cancelled)
        except BaseException:
            self.close()
            raise

    def _await(self, request: Any, seconds: float, megabytes: float, cancelled: Callable[[], bool]) -> Any:
        assert self.child
        child, elapsed, before = self.child, 0.0, time.monotonic()
        with contextlib.suppress(EOFError, ConnectionError):
            child.connection.send(request)
            while True:
                ready = wait([child.connection, child.process.stdout], TICK)
                self.output += child.printed()
                del self.output[:-MAX_OUTPUT]
                now = time.monotonic()
                elapsed, before = elapsed + min(now - before, LONGEST_TICK), now
                if cancelled():
                    raise Cancelled
                if now > self.last_look + TICK / 2:
                    self.last_look = now
                    if child.megabytes() > megabytes:
                        raise Lost("memory", f"used more than limits.memory_mb, {megabytes:,.0f} MB", elapsed)
                if child.connection in ready:
                    kind, answer = child.connection.recv()
                    if kind == "done":
                        return answer
                    if kind == "refusal":
                        raise InputError(answer)
                    self.announce(answer)
                elif child.process.poll() is not None:
                    break
                elif elapsed > seconds:
                    raise Lost("timeout", f"took longer than limits.seconds, {seconds:g} s", elapsed)
        with contextlib.suppress(psutil.TimeoutExpired):
            child.process.wait(1)
        self.output += child.printed()
        status = self.close()
        how = f"exited with status {status}" if status >= 0 else f"was killed by {signal.Signals(-status).name}"
        raise Lost("crashed", f"the process {how}", elapsed)

    def take_output(self) -> bytes:
        """What the child has printed since the last call, or the end of it."""
        output, self.output = bytes(self.output), bytearray()
        return output

    def close(self) -> int:
        child, self.child = self.child, None
        return child.close() if child else 0
