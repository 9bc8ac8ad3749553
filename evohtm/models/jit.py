"""How kernels are compiled and cached.

This is the one module that uses private names of a library, because Numba has no public way to do two things that
its vectors need: to tell which instructions it compiles for, and to leave out the reference counting and the wrappers
for Python, which cannot take a vector.
"""

import contextlib
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.registry import cpu_target

# Without Numba's runtime a kernel cannot allocate, and passing it arrays counts no references.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_, PROCESSOR, FEATURES = cpu_target.target_context.codegen().magic_tuple()
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_BUILD = f"{zlib.crc32(_SOURCES + (PROCESSOR + FEATURES).encode()):08x}"

Record = Any
"""One element of a structured array. In a kernel its fields are attributes."""


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only other compiled functions call."""
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and keep its machine code on disk where that is possible."""
    # Numba's cache overlooks changes to steps in other files, and takes no lock. With a name per version
    # of the sources and per processor, no entry is stale, and racing processes write the same thing.
    function.__qualname__ += f"_{_BUILD}"
    cached, uncached = (numba.njit(function, nogil=True, **_OPTIONS) for _ in range(2))
    with contextlib.suppress(RuntimeError):  # No folder is writable: each process compiles for itself.
        cached.enable_caching()

    @functools.wraps(cached, updated=())
    def call(*arguments: Any) -> Any:
        nonlocal cached
        try:
            return cached(*arguments)
        except Exception:  # Kernels raise nothing, so the cache is damaged or cannot be written.
            with contextlib.suppress(Exception):
                cached.recompile()  # This empties the cache's index, so that the next process mends it.
            cached = uncached
        return uncached(*arguments)

    return call


class _Announcer(event.Listener):
    def __init__(self, announce: Callable[[str], None]) -> None:
        self.pending = [announce]

    def on_start(self, _: Any) -> None:
        if self.pending:
            self.pending.pop()("Compiling the model for this processor, once per install...")

    def on_end(self, _: Any) -> None:
        pass


def announcing_compilation(announce: Callable[[str], None]) -> contextlib.AbstractContextManager[Any]:
    """Return a context that tells the user, once, if a kernel is not in the cache."""
    return event.install_listener("numba:compile", _Announcer(announce))
