"""`evaluate`: measure one genome."""

import contextlib
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from evohtm.errors import InputError, RunError
from evohtm.execution.runner import Resources, open_runner
from evohtm.inputs import FIXED_MARK, Params, PathLike, read_records, unknown
from evohtm.observer import Observer
from evohtm.space import RESERVED, SpaceLike
from evohtm.tasks.problem import ObjectiveFunction, Problem
from evohtm.trial import Estimate, Trial

MAX_REPEATS = 100_000


def evaluate(
    space: SpaceLike = "quick",
    *,
    experiment: ObjectiveFunction | str | None = None,
    params: PathLike | Mapping[str, Any] | None = None,
    set: Mapping[str, Any] | None = None,
    seed: int = 0,
    repeats: int = 1,
    workers: int | None = None,
    rows: Literal["test", "selection"] = "test",
    argv: Sequence[str] | None = None,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """Measure one genome.

    Args:
        space: A space file, a bundled name, or a dict with a space file's contents.
        experiment: The objective, in place of the space's.
        params: The genome, as an exported file or a dict. By default each gene's default.
        set: Parameters to fix, by name. They beat `params`.
        seed: The first seed.
        repeats: How many seeds to average over.
        workers: How many processes to use.
        rows: For a table, which rows to measure on. Comparing genomes on the test rows spends them.
        argv: Command-line arguments for the objective's file or command.
        observer: Hears notes and progress. By default they go to the logger "evohtm".

    Returns:
        Each metric's `mean` and `stderr`. `attrs` holds "params", "rows" and the "seconds" of one evaluation.

    >>> float(evaluate("forgetting", set={"passes": 32}, repeats=3).loc["mse", "mean"]) < 0.01
    True
    """
    observer = observer or Observer()
    if rows not in ("test", "selection"):
        raise InputError(f"--rows: {unknown('part', rows, ('test', 'selection'))}")
    if seed < 0 or not 1 <= repeats <= MAX_REPEATS:
        raise InputError(f"--seed must be 0 or more, and --repeats from 1 to {MAX_REPEATS:,}")
    problem = Problem.load(space, argv, experiment)
    genome, values = fix_genome(problem, params, set)
    problem.check([values])
    for note in problem.experiment.notes:
        observer.note(note)
    if problem.space.has_test_rows and rows == "test":
        observer.note("This measures on the test rows. To compare genomes without spending them, use --rows selection.")

    with open_runner(problem, Resources(workers), observer, repeats) as runner:
        runner.listener(runner.loaded)
        trials = runner.run(
            [Trial(n, genome, seed + n, "report" if rows == "test" else "measure") for n in range(repeats)]
        )
    for trial in trials:
        if trial.status != "ok":
            raise RunError(f"the evaluation with seed {trial.seed} failed ({trial.status}): {trial.reason}")
    estimate, seconds = Estimate.of(values, trials), statistics.fmean(trial.seconds for trial in trials)
    table = pd.DataFrame({"mean": estimate.mean, "stderr": estimate.stderr}).rename_axis("metric")
    with contextlib.suppress(ValueError):  # A metric may be text.
        table = table.astype(float)
    table.attrs = {"params": values, "seconds": seconds, "rows": rows if problem.space.has_test_rows else None}
    return table


def fix_genome(
    problem: Problem, params: PathLike | Mapping[str, Any] | None, set: Mapping[str, Any] | None
) -> tuple[Params, Params]:
    """Fix the given parameters in a problem. Returns the defaults of the other genes, and all parameters."""
    genes, origin = list(problem.space.genes), "params" if isinstance(params, Mapping) else str(params)
    record = dict(params or {}) if params is None or isinstance(params, Mapping) else read_records(params)[0]
    problem.fix({origin: _parameters(record, problem), "--set": set or {}})
    if (default := problem.space.default_genome) is None:
        missing = next(name for name, gene in problem.space.genes.items() if not gene.has_default)
        raise InputError(f"{problem.name}: genes.{missing} has no default; give it with --set or --params")
    values = default | problem.space.fixed
    values = {name: values[name] for name in (*genes, *values) if name in values}
    return default, values


def _parameters(record: Params, problem: Problem) -> Params:
    """Return the parameters in a record, without the results that an exported one has beside them."""
    if "score" not in record:
        return record
    genes = problem.space.genes
    if missing := [name for name, gene in genes.items() if name not in record and not gene.when]:
        raise InputError(f"--params: the table has no column for the gene {missing[0]}; export it as TOML instead")
    empty = [
        name
        for name, gene in genes.items()
        if gene.when and record.get(name) in (None, "") and not gene.allows(record.get(name))
    ]
    plain = {name: value for name, value in record.items() if name not in (*RESERVED, *empty)}
    marked = {name.removeprefix(FIXED_MARK): value for name, value in record.items() if name.startswith(FIXED_MARK)}
    return {name: value for name, value in (plain | marked).items() if name in problem.descriptions}
