"""One function per command: it calls the API and prints the result."""

import json as jsonlib
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import evohtm
from evohtm.api.inspecting import Selection, describe, describe_all, format_for
from evohtm.cli import display
from evohtm.cli.progress import Notes, SearchProgress
from evohtm.errors import InputError
from evohtm.inputs import Params, parse_value
from evohtm.outputs import show, show_estimate
from evohtm.reporting.formats import records
from evohtm.reporting.run import Run
from evohtm.storage import store

MANY_COLUMNS = 60
"""With more, `init` prints one line for each run of columns that have the same role."""


def run(set: list[str], **options: Any) -> None:
    _search(evohtm.run, options["out"] if options["resume"] else None, set=_assignments(set), **options)


def resume(**options: Any) -> None:
    _search(evohtm.resume, options["run"], **options)


def _search(function: Callable[..., Any], known_folder: str | None, **options: Any) -> None:
    progress = SearchProgress()
    try:
        folder = function(observer=progress, **options).attrs["run"]
    except KeyboardInterrupt:
        progress.close()
        folder = progress.folder or known_folder
        if folder and store.exists(Path(folder)):
            print("Interrupted. Every finished trial is stored.", file=sys.stderr)
            status(folder, json=False)
        else:
            print("Interrupted before the run began.", file=sys.stderr)
        raise
    finally:
        progress.close()
    status(folder, json=False)


def status(run: str | Path | None, json: bool) -> None:
    if json:
        print(jsonlib.dumps(describe_all() if run is None else describe(Run(run)), indent=2))
    elif run is not None:
        display.run(Run(run))
    elif runs := describe_all():
        display.rows(["run", "state", "generations", "failed", "best score"], map(_overview, runs))
    else:
        print("There are no runs under runs/. Start one with: evohtm run")


def _overview(run: dict[str, Any]) -> list[str]:
    if run["generations"] is None:
        return [run["run"], run["state"], "", "", ""]
    caveat = " (not feasible)" if not run["feasible"] else "" if run["confirmed"] else " (not confirmed)"
    score = "" if run["score"] is None else f"{run['score']:.5g}{caveat}"
    return [run["run"], run["state"], f"{run['generations']}/{run['budget']}", str(run["failed"]), score]


def export(run: str, format: str | None, output: str | None, **chosen: Any) -> None:
    if output is None:
        kind = format_for(format, None)
        sys.stdout.write(Selection(run, *(chosen[key] for key in ("top", "pareto", "all", "trial"))).text(kind))
    else:
        evohtm.export(run, format=format, output=output, **chosen)
        print(f"Wrote {output}", file=sys.stderr)


def confirm(run: str, trial: int, workers: int | None) -> None:
    evohtm.confirm(run, trial=trial, workers=workers, observer=Notes())
    display.genome(stored := Run(run), stored.of_trial(trial))
    print(f"\nExport:  {stored.command('export', f'--trial {trial} -o chosen.toml')}")


def compare(runs: list[str], output: str | None, workers: int | None) -> None:
    plot = output or Path(runs[0], "compare.png")
    table = evohtm.compare(*runs, output=plot, workers=workers, observer=Notes())
    winners, agreeing = records(table), table.attrs["agreeing"]
    genes = [
        (n, *("" if w[n] is None else show(w[n]) for w in winners), "yes" * (n in agreeing))
        for n in table.attrs["genes"]
    ]
    display.rows(["gene", *runs, "agree"], genes)
    names = [
        "score",
        *(name for name in winners[0] if f"{name}_stderr" in table and name != "gain_over_first"),
        "feasible",
    ]
    display.rows(["metric", *runs], [(n, *(show_estimate(w[n], w.get(f"{n}_stderr")) for w in winners)) for n in names])
    for note in table.attrs["notes"]:
        display.paragraph(note)
    print(f"Wrote {plot}")


def evaluate(set: list[str], json: bool, **options: Any) -> None:
    table = evohtm.evaluate(set=_assignments(set), observer=Notes(), **options)
    params, seconds, rows = table.attrs["params"], table.attrs["seconds"], table.attrs["rows"]
    means, errors = (column.astype(object).where(column.notna(), None).to_dict() for _, column in table.items())
    if json:
        result = {"params": params, "metrics": means, "stderr": errors, "seconds": seconds}
        print(jsonlib.dumps(result | ({"rows": rows} if rows else {}), indent=2))
        return
    display.rows(["parameter", "value"], [(name, show(value)) for name, value in params.items()])
    cells = [(str(name), show_estimate(mean, errors[name])) for name, mean in means.items()]
    display.rows(["metric", f"on {rows} rows" if rows else "value"], cells)
    if options["repeats"] > 1:
        print(f"Mean ± standard error over {options['repeats']} seeds, {seconds:.3g} s each.")
    else:
        print(f"One seed, {seconds:.3g} s. For standard errors, add --repeats 10.")


def apply(set: list[str], **options: Any) -> None:
    rows = evohtm.apply(set=_assignments(set), observer=Notes(), **options)
    alarms = f", {rows['alarm'].sum():,} with an alarm," if list(rows)[-2:] == ["anomaly_score", "alarm"] else ""
    print(f"Wrote {len(rows):,} rows{alarms} to {options['output']}")


def init(file: str, set: list[str], **options: Any) -> None:
    roles = evohtm.init(file, set=_assignments(set), observer=Notes(), **options)
    if len(roles) > MANY_COLUMNS:  # Such as pixels.
        runs = roles.groupby(roles["role"].ne(roles["role"].shift()).cumsum())
        ends = runs["column"].agg(lambda names: " ... ".join(dict.fromkeys(names.iloc[[0, -1]])))
        roles = runs.first().assign(column=ends)
    if len(roles):
        display.table(roles)
    print(f"Wrote {file}. Edit it as you like, then: evohtm run {shlex.quote(file)}")


def reproduce(paper: str, out: str | None) -> None:
    results = evohtm.reproduce(paper, out=out, observer=Notes())
    for title, part in results.groupby("table", sort=False):
        print(f"{title}\n")
        display.table(part.drop(columns="table").map(lambda cell: show(cell, digits=3)))
    display.paragraph(results.attrs["method"])
    print("Wrote", *results.attrs["files"], sep="\n  ")


def report(run: str, output: str | None, figures: str | None) -> None:
    print(
        f"Wrote {evohtm.report(run, output=output, figures=figures)}"
        + (f" and the figures in {figures}" if figures else "")
    )


def _assignments(texts: list[str]) -> Params:
    for text in texts:
        if "=" not in text:
            raise InputError(f"--set takes NAME=VALUE, not {text!r}")
    return {name.strip(): parse_value(value) for name, _, value in (text.partition("=") for text in texts)}
