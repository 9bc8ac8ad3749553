"""The process that runs trials, one after another, for a supervisor."""

import contextlib
import copy
import faulthandler
import os
import signal
from multiprocessing.connection import Connection


def main(channel: int, lifeline: int, idle_seconds: float | None) -> None:
    _start_watchdog(channel, lifeline)
    faulthandler.enable()
    connection = Connection(channel)
    os.set_inheritable(channel, False)
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(connection, idle_seconds)


def _start_watchdog(channel: int, lifeline: int) -> None:
    """Kill this process group when the supervisor's end of `lifeline` closes, however that came about.

    It takes a process of its own: a thread would never run while native code hangs with the GIL.
    """
    if os.fork() == 0:
        os.close(channel)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)
    os.close(lifeline)


def _serve(connection: Connection, idle_seconds: float | None) -> None:
    # These imports are slow and may start threads, so they wait until the watchdog is forked.
    from evohtm.errors import InputError
    from evohtm.workers.assignment import explain

    assignment = connection.recv()
    try:
        connection.send(
            ("done", assignment.experiment.prepare(assignment.example, lambda n: connection.send(("note", n))))
        )
    except BaseException as error:
        message = str(error) if isinstance(error, InputError) else f"the experiment failed to load: {explain(error)}"
        connection.send(("refusal", message))
        return
    while connection.poll(idle_seconds):
        # The copy keeps an objective that changes its arguments from affecting later trials.
        connection.send(("done", assignment.carry_out(connection.recv(), copy.deepcopy(assignment.fixed))))
