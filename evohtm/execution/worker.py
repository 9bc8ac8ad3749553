"""The main function of a worker process: it runs trials, one after another, until its connection closes."""

import contextlib
import copy
import faulthandler
import os
import signal
from multiprocessing.connection import Connection

from evohtm.errors import InputError
from evohtm.execution.assignment import explain


def main(channel: int) -> None:
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # An interruption must not pass for the objective's own error.
    os.set_inheritable(channel, False)
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(channel))


def _serve(connection: Connection) -> None:
    assignment = connection.recv()
    experiment = assignment.experiment
    try:
        answer = experiment.prepare(assignment.example, lambda note: connection.send(("note", note)))
    except BaseException as error:
        message = str(error) if isinstance(error, InputError) else f"the experiment failed to load: {explain(error)}"
        connection.send(("refusal", message))
        return
    while True:
        connection.send(("done", (answer, experiment.newly_imported())))
        # The copy keeps an objective that changes its arguments from affecting later trials.
        answer = assignment.carry_out(connection.recv(), copy.deepcopy(assignment.fixed))
