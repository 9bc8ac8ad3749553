"""`status` and `export`. Neither disturbs a live run."""

import contextlib
from pathlib import Path
from typing import Any

import pandas as pd

from evohtm.errors import InputError
from evohtm.inputs import FIXED_MARK, NONE, PathLike, unflatten, unknown
from evohtm.outputs import write_text
from evohtm.reporting import formats
from evohtm.reporting.run import Run
from evohtm.reporting.summary import summarize, without_result
from evohtm.space import RESERVED
from evohtm.storage import store
from evohtm.toml_text import toml_lines

OVERVIEW = ["run", "state", "generations", "budget", "evaluations", "failed", "score", "feasible", "confirmed"]


def status(run: PathLike | None = None) -> pd.DataFrame:
    """Return a row on how a run stands.

    Args:
        run: The run's folder. By default there is a row for each run under runs/.

    >>> import evohtm
    >>> _ = evohtm.run("forgetting", generations=1)
    >>> status()[["state", "evaluations"]].values.tolist()
    [['finished', 16]]
    """
    return pd.DataFrame(
        [describe(Run(run))] if run is not None else describe_all(), columns=[*OVERVIEW, "best", "failures"]
    )


def describe(run: Run) -> dict[str, Any]:
    best, failures = run.best, {cause: count for cause, count, _ in run.failures()}
    return {
        "run": str(run.folder),
        "state": run.state,
        "generations": run.generations,
        "budget": run.budget,
        "evaluations": len(run.trials),
        "failed": sum(failures.values()),
        "score": best.score if best else None,
        "feasible": bool(best and best.feasible),
        "confirmed": bool(best and best.confirmed),
        "best": best
        and {"params": run.params(best.estimate.genome), "metrics": best.estimate.mean, "stderr": best.estimate.stderr},
        "failures": failures,
    }


def describe_all() -> list[dict[str, Any]]:
    """Describe each run under runs/, oldest first. One that cannot be read does not hide the others."""
    rows = []
    for path in sorted(store.RUNS.glob(f"*/{store.STORE}"), key=lambda path: path.stat().st_mtime):
        rows.append(dict.fromkeys(OVERVIEW) | {"run": str(path.parent), "state": "unreadable"})
        with contextlib.suppress(InputError):
            rows[-1] = describe(Run(path.parent))
    return rows


def export(
    run: PathLike,
    *,
    top: int | None = None,
    pareto: bool = False,
    all: bool = False,
    trial: int | None = None,
    format: str | None = None,
    output: PathLike | None = None,
) -> pd.DataFrame:
    """Return the recommended genome's record, or the records asked for.

    Args:
        run: The run's folder.
        top: How many of the best genomes to return.
        pareto: Whether to return the Pareto front.
        all: Whether to return every trial of the search.
        trial: The number of a trial whose genome to return.
        format: "csv", "json", "md", "tex" or "toml". By default the extension of `output`.
        output: A file to write the records to, with the fixed parameters.

    >>> import evohtm
    >>> _ = evohtm.run("forgetting", out="run", generations=1)
    >>> len(export("run", top=3, output="top.csv"))
    3
    """
    selection = Selection(run, top, pareto, all, trial)
    if output is not None:
        write_text(store.outside_the_store(Path(output)), selection.text(format_for(format, output)))
    return selection.table


def format_for(format: str | None, output: PathLike | None) -> str:
    kind = format or (Path(output).suffix.lower().removeprefix(".") if output is not None else "md")
    if kind not in formats.FORMATS:
        raise InputError(f"{output or 'export'}: {unknown('format', kind, formats.FORMATS)} (set it with --format)")
    return kind


class Selection:
    """Some records of a run."""

    def __init__(self, folder: PathLike, top: int | None, pareto: bool, everything: bool, trial: int | None) -> None:
        if (top is not None) + pareto + everything + (trial is not None) > 1 or (top is not None and top < 1):
            raise InputError("choose one of --top N, with N at least 1, --pareto, --all and --trial N")
        self.run = run = Run(folder)
        self.single = None if top or pareto or everything else run.best if trial is None else run.of_trial(trial)
        if not (self.single or top or pareto or everything):
            raise InputError(f"{folder}: {without_result(run)}")
        self.table = (
            run.top(top) if top else run.pareto() if pareto else run.all() if everything else run.record_of(self.single)
        )

    def text(self, kind: str) -> str:
        run, best = self.run, self.single
        table = self.table if kind in ("md", "tex") else self._with_fixed_parameters()
        if not best or kind == "csv":
            return formats.table_as(kind, table, [*run.space.genes, *run.space.fixed])
        params, nesting = run.params(best.estimate.genome), run.record.nesting
        if kind == "json":
            nested = {"parameters": unflatten(nesting, params)} if nesting else {}
            return formats.as_json([nested | formats.records(table)[0]])
        if kind == "toml":
            caveats = "# Not confirmed.\n" * (not best.confirmed) + "# Not feasible.\n" * (not best.feasible)
            params = {name: NONE if value is None else value for name, value in params.items()}
            return caveats + (toml_lines(unflatten(nesting, params), dotted=True) if nesting else toml_lines(params))
        return formats.summary_as(kind, summarize(run, best))

    def _with_fixed_parameters(self) -> pd.DataFrame:
        """Return the records, each with all that it takes to rebuild its model."""
        taken = {*self.table, *RESERVED}
        fixed = {FIXED_MARK * (name in taken) + name: value for name, value in self.run.space.fixed.items()}
        return pd.concat(
            [self.table, pd.DataFrame([fixed] * len(self.table), columns=list(fixed), dtype=object)], axis=1
        )
