"""The cores and memory that this process may really use."""

import contextlib
from pathlib import Path

import joblib
import psutil

WORKER_MEGABYTES = 300
"""An interpreter with NumPy and Numba, before any model."""


def available_megabytes(root: Path = Path("/")) -> float:
    """Free memory, within the limit of any container or batch job that this process is in."""
    limits = [psutil.virtual_memory().available]
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, name = line.split(":", 2)
        group, file = Path(name.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        for ancestor in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # There is no such file, or it says "max".
                limits.append(int((root / "sys/fs/cgroup" / controllers / ancestor / file).read_text()))
    return min(limits) / 1e6


def default_workers(megabytes_each: float) -> int:
    """One per core, or as many as fit in memory."""
    return max(1, min(joblib.cpu_count(), int((available_megabytes() - WORKER_MEGABYTES) // megabytes_each)))
