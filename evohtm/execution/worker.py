"""The main function of a worker process: it runs trials, one after another, until its connection closes."""

import contextlib
import copy
import faulthandler
import gc
import os
import signal
import time
import traceback
from multiprocessing.connection import Connection

from evohtm.errors import InputError
from evohtm.search.stopping import BEHIND, Curve, Stopped
from evohtm.tasks.problem import Problem
from evohtm.trial import Trial

MAX_TRACEBACK = 8000


def main(channel: int) -> None:
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # An interruption must not pass for the objective's own error.
    os.set_inheritable(channel, False)
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(channel))


def _serve(connection: Connection) -> None:
    problem = connection.recv()
    gc.freeze()  # What was imported stays, so no collection needs to visit it.
    gc.enable()
    try:
        answer = problem.experiment.prepare(problem.space.probes()[0], lambda note: connection.send(("note", note)))
    except BaseException as error:
        message = str(error) if isinstance(error, InputError) else f"the experiment failed to load: {_explain(error)}"
        connection.send(("refusal", message))
        return
    while True:
        connection.send(("done", (answer, problem.experiment.newly_imported())))
        answer = _run(problem, connection.recv())


def _run(problem: Problem, trial: Trial) -> Trial:
    started, curve = time.perf_counter(), Curve(problem.space, trial.cutoffs)
    params = copy.deepcopy(problem.space.fixed | trial.genome)  # An objective may change its arguments.
    try:
        trial = trial.with_result(problem.experiment.run(params, trial, curve.report), problem.space)
    except Stopped:
        trial = trial.failing("stopped", BEHIND)
    except BaseException as error:
        trial = trial.failing("memory" if isinstance(error, MemoryError) else "error", _explain(error))
    return trial._replace(seconds=time.perf_counter() - started, curve=curve.points)


def _explain(error: BaseException) -> str:
    """Return the error in a line, then its traceback without the frame that caught it."""
    frames = error.__traceback__.tb_next if error.__traceback__ else None
    trace = "".join(traceback.format_exception(type(error), error, frames))
    text = f"{type(error).__name__}: {str(error)[:500]}\n{trace[-MAX_TRACEBACK:]}"
    return text.encode(errors="backslashreplace").decode()
