"""How the API tells its caller what is going on."""

import logging
from pathlib import Path

from evohtm.search.history import History
from evohtm.trial import Trial


class Observer:
    """Subclass it to follow a search. As it is, it sends notes to the logger "evohtm"."""

    def note(self, text: str) -> None:
        """Something that the user should know."""
        logging.getLogger("evohtm").info(text)

    def printed(self, output: bytes) -> None:
        """What an objective printed, where there is no run folder to keep it."""
        self.note(output.decode(errors="replace").rstrip())

    def started(self, folder: Path, evaluations: int, budget: int | None, deadline: float | None) -> None:
        """The search has `evaluations` of `budget` behind it, and ends by `deadline` on the monotonic clock."""

    def evaluated(self, trial: Trial) -> None:
        """A search trial has finished."""

    def advanced(self, history: History) -> None:
        """A generation is whole."""

    def confirming(self) -> None:
        """The search is over, and its finalists are raced."""
