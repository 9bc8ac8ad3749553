"""Ctrl-C and SIGTERM: the first stops the work in good order, and a second ends the process at once."""

import os
import signal
import sys

INTERRUPTED = 130
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def install() -> None:
    for number in _SIGNALS:
        signal.signal(number, _first_signal)


def _first_signal(*_: object) -> None:
    for number in _SIGNALS:
        signal.signal(number, lambda *_: os._exit(INTERRUPTED))
    # Python drops an exception that is raised in a destructor or a C library's callback. Then it is raised again.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    sys.unraisablehook = lambda dropped: (
        dropped.exc_type is KeyboardInterrupt and signal.setitimer(signal.ITIMER_REAL, 0.05)
    )
    raise KeyboardInterrupt
