"""Progress on standard error: a live bar for a terminal, a line per generation for a log."""

import datetime
import os
import sys
import time
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from evohtm.observer import Observer
from evohtm.search.history import History
from evohtm.trial import Trial


def _show(text: str) -> None:
    """Write to standard error. If its reader has gone, as `head` does, the work goes on unseen."""
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


class Notes(Observer):
    def __init__(self) -> None:
        self.said: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self.said:  # Each worker has the same to say.
            self.said.add(text)
            _show(f"{text}\n")

    def printed(self, output: bytes) -> None:
        _show(output.decode(errors="replace"))


class SearchProgress(Notes):
    def __init__(self) -> None:
        super().__init__()
        self.folder: Path | None = None
        self.bar: Progress | None = None
        self.best, self.failed = "no result yet", 0

    def started(self, folder: Path, evaluations: int, budget: int | None, deadline: float | None) -> None:
        self.folder, self.budget, self.deadline = folder, budget, deadline
        self.began, self.first, self.done = time.monotonic(), evaluations, evaluations
        self.note(f"{'Resuming' if evaluations else 'Searching in'} {folder}")
        if sys.stderr.isatty():
            self.bar = Progress(
                BarColumn(16), TextColumn("{task.description}"), console=Console(stderr=True), transient=True
            )
            self.task = self.bar.add_task(self._line(), total=1)
            self.bar.start()

    def evaluated(self, trial: Trial) -> None:
        self.done, self.failed = self.done + 1, self.failed + (trial.status not in ("ok", "stopped"))
        if self.bar:
            spent = time.monotonic() - self.began
            share = (
                self.done / self.budget if self.budget and not self.deadline else spent / (spent + self._seconds_left())
            )
            self.bar.update(self.task, completed=share, description=self._line())

    def advanced(self, history: History) -> None:
        fitness, best = history.fitness, history.fitness.ranking()[0]
        self.best = f"best {fitness.score[best]:.5g}" if fitness.feasible[best] else "none feasible yet"
        if not self.bar:
            _show(f"Generation {history.generations}: {self._line()}\n")

    def confirming(self) -> None:
        self.close()
        self.note("Choosing the winner, then measuring it on fresh seeds...")

    def close(self) -> None:
        if self.bar:
            self.bar.stop()

    def _seconds_left(self) -> float:
        now, limits = time.monotonic(), []
        if self.budget and self.done > self.first:
            limits.append((now - self.began) / (self.done - self.first) * (self.budget - self.done))
        if self.deadline:
            limits.append(self.deadline - now)
        return min(max(0.0, min(limits, default=0.0)), 1e9)

    def _line(self) -> str:
        parts = [f"{self.done}{f'/{self.budget}' if self.budget else ''} trials", self.best]
        parts += [f"{self.failed} failed"] * bool(self.failed)
        parts += [f"{datetime.timedelta(seconds=round(self._seconds_left()))} left"] * (self.done > self.first)
        return ", ".join(parts)
