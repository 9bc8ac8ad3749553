"""A worker process, from its start to the end of everything that it started."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Pipe, wait

import psutil

WORKER_NUMBER = "EVOHTM_WORKER"
MAX_OUTPUT = 1_000_000
EXIT_SECONDS = 20
"""How long a process may take over its exit handlers."""
TIDYING_SECONDS = 2
"""How long its helpers may outlive it. Python's resource tracker removes shared memory in that time."""

_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ENVIRONMENT = {f"{name}_NUM_THREADS": "1" for name in _LIBRARIES} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}

# Ends a worker's process group once our end of its input closes, even if we were killed and the worker hangs.
# It is the worker's sibling, because an objective may wait for all of its own children.
_WATCHDOG = f"""
import os, signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
os.read(0, 1)
group = int(sys.argv[1])
try:
    os.kill(group, signal.SIGKILL)
finally:
    os.killpg(group, signal.SIGTERM)
    time.sleep({TIDYING_SECONDS})
    os.killpg(group, signal.SIGKILL)
"""


class WorkerProcess:
    """Runs `evohtm.execution.worker` in a process group of its own. What it prints is added to `output`."""

    def __init__(self, number: int, output: bytearray) -> None:
        self.output = output
        self.connection, far_end = Pipe()
        paths = [os.path.abspath(path) for path in sys.path]  # noqa: PTH100
        code = (  # Imports make no garbage, so the collector is off until the worker has its problem.
            f"import gc, sys; gc.disable(); sys.path[:] = {paths!r}; "
            f"from evohtm.execution.worker import main; main({far_end.fileno()})"
        )
        with far_end:
            self.process = psutil.Popen(
                [sys.executable, "-u", "-c", code],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[far_end.fileno()],
                start_new_session=True,
                env=os.environ | _ENVIRONMENT | {WORKER_NUMBER: str(number)},
            )
        self.watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(self.process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.set_blocking(self.process.stdout.fileno(), False)
        self.descendants: list[psutil.Process] = []
        self.next_listing = 0.0

    def has_message(self, seconds: float) -> bool:
        """Wait for a message or for output."""
        ready = wait([self.connection, self.process.stdout], seconds)
        self._collect_output()
        return self.connection in ready

    def _collect_output(self) -> bool:
        """Read what has been printed, and return whether any process could still print more."""
        printed = self.process.stdout.read(MAX_OUTPUT)
        self.output += printed or b""
        del self.output[:-MAX_OUTPUT]
        return printed != b""

    def uses_more_than(self, megabytes: float) -> bool:
        """Whether the process and its descendants pass this much resident memory, with shared pages counted once."""
        with contextlib.suppress(psutil.Error):
            if time.monotonic() > self.next_listing:  # Listing them is slow.
                self.descendants, self.next_listing = self.process.children(recursive=True), time.monotonic() + 0.25
            family = [self.process, *self.descendants]
            sizes = [member.memory_info().rss / 1e6 for member in family]
            # Dividing the shared pages is slow too, and a fork in the middle of it counts some twice.
            return max(sizes) > megabytes or (
                sum(sizes) > megabytes and all(sum(map(_own_megabytes, family)) > megabytes for _ in range(2))
            )
        return False

    def close(self, seconds: float = 0) -> int:
        """Give the process so long to end by itself, then end its whole group. Returns its exit status."""
        self.connection.close()
        deadline = time.monotonic() + seconds
        try:
            while self.process.poll() is None and time.monotonic() < deadline:
                self._collect_output()
                time.sleep(0.002)
        finally:
            with contextlib.suppress(psutil.Error):
                self.process.kill()
            self._signal_group(signal.SIGTERM)
            deadline = time.monotonic() + TIDYING_SECONDS
            while self._collect_output() and time.monotonic() < deadline:
                wait([self.process.stdout], 0.02)
            self._signal_group(signal.SIGKILL)
            self.process.stdout.close()
            with self.watchdog:
                self.watchdog.kill()
        return int(self.process.wait() or 0)

    def _signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)


def _own_megabytes(process: psutil.Process) -> float:
    """Return a process's private memory and, where the system can tell, its share of the rest."""
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.uss) / 1e6
