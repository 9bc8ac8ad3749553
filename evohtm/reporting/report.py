"""The HTML report: one file, with no scripts and nothing to fetch."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2
import pandas as pd

from evohtm.inputs import Params
from evohtm.outputs import make_folder, write_text
from evohtm.reporting import insights, plots
from evohtm.reporting.charts import Chart
from evohtm.reporting.formats import records
from evohtm.reporting.run import Run
from evohtm.reporting.summary import summarize, without_result
from evohtm.tasks.base import PlotData
from evohtm.toml_text import toml_lines

MAX_CAUSES = 50


def write_report(
    run: Run,
    plot_data: Sequence[PlotData],
    notes: Sequence[str],
    allows: Callable[[Params], bool],
    path: Path,
    figures: Path | None,
) -> None:
    """Write the report, and its figures if asked. `allows` says whether the model takes some parameters."""
    shares, drawn = insights.importances(run), plots.drawable(run, run.all())
    charts = _charts(run, drawn, shares) | {"model": [plots.model_plot(item) for item in plot_data]}
    environment = jinja2.Environment(loader=jinja2.PackageLoader("evohtm.reporting"), autoescape=True, trim_blocks=True)
    failures = run.failures()
    page = environment.get_template("report.html").render(
        run=run,
        summary=run.best and summarize(run, run.best),
        no_result=without_result(run),
        charts=charts,
        notes=notes,
        undrawn=len(run.trials) - len(drawn),
        convergence=any(run.results) and insights.last_improvement(run),
        bounds=insights.genes_at_bounds(run, list(shares.index), allows),
        failures=failures[:MAX_CAUSES],
        other_failures=sum(count for _, count, _ in failures[MAX_CAUSES:]),
        space=_space_as_toml(run),
    )
    write_text(path, page)
    if figures:
        for chart in itertools.chain(*charts.values()):
            chart.save(make_folder(figures))


def _charts(run: Run, trials: pd.DataFrame, shares: pd.Series) -> dict[str, list[Chart]]:
    if not run.best or not any(run.results) or trials["score"].isna().all():
        return {}
    [best] = records(run.top(1))
    genes = list(dict.fromkeys([*shares.index, *run.space.genes]))[: plots.MAX_GENES]
    return {
        "progress": [plots.progress(trials)],
        "importance": [] if shares.empty else [plots.importance(shares)],
        "fronts": plots.fronts(run, trials, best),
        "genes": [plots.gene(run, trials, best, name) for name in genes],
    }


def _space_as_toml(run: Run) -> str:
    space = run.space.model_dump(exclude={"genes"}, exclude_none=True)
    space["genes"] = {name: gene.model_dump(exclude_defaults=True) for name, gene in run.space.genes.items()}
    tables = (f"\n[{name}]\n{toml_lines(table)}" for name, table in space.items() if isinstance(table, dict))
    return toml_lines(
        {name: value for name, value in space.items() if value and not isinstance(value, dict)}
    ) + "".join(tables)
