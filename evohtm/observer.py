"""How the API tells its caller what is going on."""

import logging
from pathlib import Path

from evohtm.search.history import History
from evohtm.trial import Trial


class Observer:
    """Hears what a search does. Subclass it and pass it as `observer`. As it is, it logs notes to "evohtm".

    >>> import evohtm
    >>> class Printer(Observer):
    ...     def evaluated(self, trial):
    ...         print(trial.status)
    >>> _ = evohtm.run("forgetting", population=2, generations=1, observer=Printer())
    ok
    ok
    """

    def note(self, text: str) -> None:
        """Hear `text`, which the user should know."""
        logging.getLogger("evohtm").info(text)

    def printed(self, output: bytes) -> None:
        """Hear an objective's `output`, where there is no run folder to keep it."""
        self.note(output.decode(errors="replace").rstrip())

    def started(self, folder: Path, evaluations: int, budget: int | None, deadline: float | None) -> None:
        """Hear that the search in `folder` has done `evaluations` of `budget`, and ends by a monotonic `deadline`."""

    def evaluated(self, trial: Trial) -> None:
        """Hear that a `trial` of the search has finished."""

    def advanced(self, history: History) -> None:
        """Hear that a generation is whole. `history.trials` holds the trials so far."""

    def confirming(self) -> None:
        """Hear that the search is over, and that its finalists are raced."""
