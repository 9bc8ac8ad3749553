"""Results for a terminal of 80 columns or more."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

import pandas as pd
import tabulate

from evohtm.outputs import one_line
from evohtm.reporting.run import Best, Run
from evohtm.reporting.summary import summarize, without_result

MAX_CAUSES = 8


def paragraph(text: str, indent: str = "") -> None:
    width = shutil.get_terminal_size().columns - 1
    print(textwrap.fill(one_line(text), width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False))


def rows(header: Sequence[str], cells: Iterable[Sequence[str]]) -> None:
    tabulate.MIN_PADDING = 0
    lines = [[one_line(cell) for cell in row] for row in cells]
    print(tabulate.tabulate(lines, [one_line(name) for name in header], disable_numparse=bool(lines)), end="\n\n")


def table(cells: pd.DataFrame) -> None:
    rows(list(cells.columns), cells.to_numpy().tolist())


def genome(stored: Run, best: Best) -> None:
    """Print a genome's genes and metrics, and what there is to say about them."""
    summary = summarize(stored, best)
    table(summary.parameters[~summary.parameters["parameter"].isin(stored.space.fixed)])
    table(summary.metrics)
    if len(summary.baselines):
        table(summary.baselines)
    for note in summary.notes:
        paragraph(note)


def run(stored: Run) -> None:
    """Print how a run stands, its best genome, its failures, and what to do next."""
    progress = f"{stored.generations} of {stored.budget} generations, {len(stored.trials):,} trials"
    if stopped := sum(trial.status == "stopped" for trial in stored.trials):
        progress += f" ({stopped:,} stopped early)"
    print(f"{stored.folder}: {stored.state}, {progress}\n")
    if stored.best:
        genome(stored, stored.best)
    else:
        paragraph(without_result(stored))
    if failures := stored.failures():
        print(f"\nTrials without a result: {sum(count for _, count, _ in failures):,}")
        for cause, count, first in failures[:MAX_CAUSES]:
            paragraph(f"{count} × {cause} (first: trial {first.number})", "  ")
        if len(failures) > MAX_CAUSES:
            print(f"  and {len(failures) - MAX_CAUSES} other causes, which the report lists")
    print()
    if not stored.running and not stored.space.needs_function:
        print(f"Resume:  {stored.command('resume', '--generations +10' if stored.state == 'finished' else '')}")
    if stored.best:
        print(f"Export:  {stored.command('export', '-o best.toml')}")
    print(f"Report:  {stored.command('report')}")
