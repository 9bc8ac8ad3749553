"""Sharing a model between threads. Kernels write to the model's working arrays even when they only infer."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from evohtm.models.simd import allocate


class Workspace:
    """Guards the working arrays of a kernel's state. Hold `lock` while learning."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names, self.lock = tuple(names), threading.Lock()

    def infer(self, kernel: Callable[..., None], state: Any, *arguments: Any) -> None:
        """Call a kernel that learns nothing. If another thread is using the working arrays, it gets new ones."""
        if not self.lock.acquire(blocking=False):
            layout = {name: (getattr(state, name).shape, getattr(state, name).dtype) for name in self.names}
            return kernel(state._replace(**allocate(layout)), *arguments)
        try:
            return kernel(state, *arguments)
        finally:
            self.lock.release()
