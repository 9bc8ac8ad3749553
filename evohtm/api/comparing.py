"""`confirm` and `compare`: measuring genomes of stored runs on fresh seeds."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from evohtm.api.resuming import find_problem
from evohtm.errors import InputError
from evohtm.execution.runner import Resources, open_runner
from evohtm.inputs import PathLike
from evohtm.observer import Observer
from evohtm.reporting.comparison import Winner, compare_genes, compare_metrics, draw_progress
from evohtm.reporting.run import Run
from evohtm.reporting.summary import without_result
from evohtm.search.evidence import Evidence
from evohtm.storage import store
from evohtm.study import Study
from evohtm.tasks.problem import ObjectiveFunction
from evohtm.trial import Trial, seeds


def confirm(
    run: PathLike,
    *,
    trial: int,
    experiment: ObjectiveFunction | None = None,
    workers: int | None = None,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """Measure a chosen trial's genome on fresh seeds, and store the result with the run.

    Args:
        run: The run's folder.
        trial: The trial's number, as `export` lists it.
        experiment: The objective, if the run was started with a Python function.
        workers: How many processes to use.
        observer: Hears notes.

    Returns:
        The genome's record.

    >>> import evohtm
    >>> _ = evohtm.run("forgetting", out="run", generations=1)
    >>> chosen = int(evohtm.export("run", pareto=True)["trial"].iloc[-1])
    >>> evohtm.confirm("run", trial=chosen)["confirmed"].item()
    True
    """
    observer, genome = observer or Observer(), Run(run).of_trial(trial).estimate.genome
    with store.Store.open(Path(run), observer.note) as writer:
        stored = store.read(writer.folder)
        fresh = seeds(stored.record.seed, "report", stored.record.space.search.report_seeds)
        with open_runner(
            find_problem(stored.record, writer.folder, experiment), Resources(workers), observer, len(fresh)
        ) as runner:
            Study(stored, writer, runner, observer).confirm_genome(genome, fresh)
    return (finished := Run(run)).record_of(finished.of_trial(trial))


def compare(
    *runs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    experiment: ObjectiveFunction | None = None,
    workers: int | None = None,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """Measure the winners of several runs on shared fresh seeds, and on a table's selection rows.

    Args:
        runs: Two or more run folders with the same objectives, singly or as a list.
        output: A PNG, SVG or PDF file for a plot of their progress.
        experiment: The objective of those runs that were started with a Python function.
        workers: How many processes to use.
        observer: Hears notes.

    Returns:
        A row per run, with its winner's genes and metrics, and its `gain` in score over the first run's. `attrs` holds
        "agreeing", the genes on which all winners agree, and "notes".

    >>> import evohtm
    >>> for seed in (0, 1):
    ...     _ = evohtm.run("forgetting", out=f"run-{seed}", seed=seed, generations=1)
    >>> evohtm.compare("run-0", "run-1")["run"].tolist()
    ['run-0', 'run-1']
    """
    stored = [Run(folder) for given in runs for folder in ([given] if isinstance(given, PathLike) else given)]
    if len(stored) < 2:
        raise InputError("name two runs or more to compare")
    for run in stored:
        if not run.best:
            raise InputError(f"{run.folder}: {without_result(run)}")
        if run.space.objectives != stored[0].space.objectives:
            raise InputError(
                f"{run.folder} and {stored[0].folder} have different [objectives], so their scores do not compare"
            )
    if output is not None:
        draw_progress(stored, store.outside_the_store(Path(output)))
    shared = seeds(0, "compare", max(run.space.search.report_seeds for run in stored))
    winners = [_measure(run, shared, experiment, workers, observer or Observer()) for run in stored]
    table, notes = compare_metrics(winners)
    genes, agreeing = compare_genes(winners)
    table = pd.concat([table[["run"]], genes, table.drop(columns="run")], axis=1)
    table.attrs = {"genes": list(genes), "agreeing": agreeing, "notes": notes}
    return table


def _measure(
    run: Run, shared: list[int], function: ObjectiveFunction | None, workers: int | None, observer: Observer
) -> Winner:
    assert run.best
    problem = find_problem(run.record, run.folder, function if run.space.needs_function else None)
    with open_runner(problem, Resources(workers), observer, len(shared)) as runner:
        trials = runner.run([Trial(n, run.best.estimate.genome, seed, "measure") for n, seed in enumerate(shared)])
    return Winner(run, Evidence(run.space.objectives, trials))
