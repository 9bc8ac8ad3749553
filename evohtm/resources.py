"""The cores and memory that this process may really use."""

import contextlib
from pathlib import Path

import psutil

from evohtm.errors import InputError

WORKER_MEGABYTES = 300
"""An interpreter with NumPy and Numba, before any model."""


def available_megabytes(root: Path = Path("/")) -> float:
    """Free memory, within what is left of the limit of any container or batch job that this process is in."""
    amounts = [psutil.virtual_memory().available]
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for ancestor in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # There is no such file, or it says "max".
                amounts.append(_bytes_left(root / "sys/fs/cgroup" / controllers / ancestor, 1 if controllers else 2))
    return min(amounts) / 1e6


def _bytes_left(group: Path, version: int) -> int:
    """Return a control group's limit less its use.

    Cached files count as free, since the system drops them when it must.
    """
    limit, use, prefix = ("limit_in_bytes", "usage_in_bytes", "total_") if version == 1 else ("max", "current", "")
    left = int((group / f"memory.{limit}").read_text())
    with contextlib.suppress(OSError):
        left -= int((group / f"memory.{use}").read_text())
        statistics = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        left += sum(int(statistics.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
    return max(0, left)


def default_workers(megabytes_each: float) -> int:
    """Return how many workers to start: one per core, or as many as fit in memory."""
    import joblib  # The workers themselves do without it.

    return max(1, min(joblib.cpu_count(), int((available_megabytes() - WORKER_MEGABYTES) // megabytes_each)))


def require_memory(needed: int, model: str) -> None:
    """Raise InputError if a model of so many bytes is larger than the machine's memory."""
    if needed > (limit := psutil.virtual_memory().total):
        raise InputError(f"this {model} needs {needed / 1e6:,.0f} MB; the machine has {limit / 1e6:,.0f} MB")
