"""The charts of a run."""

import itertools
import re

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from evohtm.inputs import Params
from evohtm.outputs import one_line, show
from evohtm.reporting.charts import COLOURS, GREY, Chart, draw_curves, label, legend_above
from evohtm.reporting.formats import records
from evohtm.reporting.run import Run
from evohtm.tasks.base import PlotData
from evohtm.thinning import evenly_spaced

MAX_HOVERS = 150
MAX_PAIRS = 6
MAX_GENES = 24
MAX_TICKS = 16
LARGEST = 1e300
"""Matplotlib cannot lay out an axis that comes nearer to the largest float."""
BLUE, ORANGE = COLOURS[:2]


def drawable(run: Run, records: pd.DataFrame) -> pd.DataFrame:
    """Return the records whose score and objectives fit on an axis."""
    return records[~(records[["score", *run.space.objectives]].abs() > LARGEST).any(axis=1)]


def progress(trials: pd.DataFrame) -> Chart:
    """Chart the score by generation. Infeasible trials count only if there are no others."""
    counted = (
        trials["score"].where(trials["feasible"] | (not trials["feasible"].any())).groupby(trials["generation"] + 1)
    )
    data = pd.DataFrame({"best so far": counted.max().cummax().ffill(), "generation's median": counted.median()})

    def draw(axes: Axes) -> None:
        for colour, (name, scores) in zip((BLUE, GREY), data.items(), strict=True):
            axes.plot(data.index, scores, color=colour, marker="o" * (len(data) < 60), markersize=3, label=name)
        axes.set(xlabel="generation", ylabel="score", xlim=(0.5, data.index.max() + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        focus(axes, data.to_numpy().ravel())
        legend_above(axes)

    return Chart("progress", "Score by generation", data.reset_index(), draw)


def fronts(run: Run, trials: pd.DataFrame, best: Params) -> list[Chart]:
    """Return a chart for each pair of objectives. Infeasible trials would only squeeze the front into a corner."""
    front, trials = drawable(run, run.pareto()), trials[trials["feasible"]] if trials["feasible"].any() else trials
    shown = front.iloc[evenly_spaced(len(front), MAX_HOVERS)]
    names = [*run.space.genes, *run.space.objectives, "score"]
    hovers = ["\n".join(one_line(f"{name} = {show(row[name])}") for name in names) for row in records(shown)]

    def chart(x: str, y: str) -> Chart:
        def draw(axes: Axes) -> None:
            axes.scatter(trials[x], trials[y], 8, GREY, linewidths=0, label="trials")
            axes.scatter(front[x], front[y], 10, BLUE, linewidths=0, label="Pareto front")
            for index, point in enumerate(zip(shown[x], shown[y], strict=True)):
                axes.plot(*point, "o", color=BLUE, markersize=4.5, gid=f"hover-{index}", in_layout=False)
            _mark(axes, best[x], best[y])
            for name, scale, axis in ((x, axes.set_xscale, axes.xaxis), (y, axes.set_yscale, axes.yaxis)):
                if 0 < trials[name].min() < trials[name].max() / 1000 and run.space.objectives[name].goal == "min":
                    scale("log")
                    _plain_ticks(axis, trials[name].max() / trials[name].min())
            goals = {name: f"{label(name)} ({run.space.objectives[name].goal}imised)" for name in (x, y)}
            axes.set(xlabel=goals[x], ylabel=goals[y])
            legend_above(axes)

        return Chart(_file_name("front", x, y), f"{y} against {x}", front[names], draw, hovers)

    return [chart(*pair) for pair in itertools.islice(itertools.combinations(run.space.objectives, 2), MAX_PAIRS)]


def gene(run: Run, trials: pd.DataFrame, best: Params, name: str) -> Chart:
    about, data = run.space.genes[name], trials[[name, "score", "feasible"]]
    data = data[[cell is None or isinstance(cell, list) or pd.notna(cell) for cell in data[name]]].dropna(
        subset="score"
    )
    place = about.place if about.choices else float

    def draw(axes: Axes) -> None:
        x = np.array([place(cell) for cell in data[name]], float)
        if about.choices:
            x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
            ticks = evenly_spaced(len(about.choices), MAX_TICKS)
            axes.set_xticks(ticks, [label(show(about.choices[tick])) for tick in ticks])
            axes.tick_params("x", labelrotation=30 * (sum(len(str(choice)) for choice in about.choices) > 24))
        elif about.log:
            axes.set_xscale("log")
            _plain_ticks(axes.xaxis, (about.high or 1) / (about.low or 1))
        elif about.integer:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        for feasible, colour in ((False, GREY), (True, BLUE)):
            rows = (data["feasible"] == feasible).to_numpy()
            axes.scatter(x[rows], data["score"][rows], 7, colour, alpha=0.6, linewidths=0)
        for bound in () if about.choices else (about.low, about.high):
            axes.axvline(bound or 0, color=GREY, linewidth=0.6, linestyle=":")
        if run.best and name in run.best.estimate.genome:
            _mark(axes, place(run.best.estimate.genome[name]), best["score"])
        axes.set(xlabel=label(name), ylabel="score")
        focus(axes, data["score"].to_numpy())

    return Chart(
        _file_name("gene", str(list(run.space.genes).index(name) + 1), name), name, data, draw, size=(3.2, 2.4)
    )


def importance(shares: pd.Series) -> Chart:
    shown = shares.head(MAX_GENES)

    def draw(axes: Axes) -> None:
        axes.barh(range(len(shown)), shown, tick_label=[label(name) for name in shown.index])
        axes.set(xlabel="share of the variation explained, in unseen trials")
        axes.set_ylim(max(len(shown), 5) - 0.5, -0.5)

    return Chart("importance", "Gene importance", shares.rename_axis("gene").reset_index(name="importance"), draw)


def model_plot(item: PlotData) -> Chart:
    data = pd.DataFrame(item.data).rename(columns=str)

    def draw(axes: Axes) -> None:
        axes.set(xlabel=item.x, ylabel=label(item.y))
        if item.kind == "matrix":
            image = axes.imshow(data, vmin=0, vmax=1, interpolation="none", cmap="magma_r")
            axes.figure.colorbar(image, label="share of columns in common")
            return
        if item.kind == "pictures":
            axes.imshow(data, vmin=0, vmax=1, interpolation="none", cmap="gray")
            axes.set(xticks=[], yticks=[], frame_on=False)
            return
        if item.kind == "profiles":
            _draw_profiles(axes, data)
            return
        if item.kind == "curves":
            draw_curves(axes, {str(name): column for name, column in data.items()})
        elif item.kind == "alarms":
            _draw_alarms(axes, data)
        else:
            places, series = np.arange(len(data)), data.columns[1:]
            for index, name in enumerate(series):
                axes.bar(places + 0.8 * ((index + 0.5) / len(series) - 0.5), data[name], 0.8 / len(series), label=name)
            step = len(data) // 20 + 1
            axes.set_xticks(places[::step], [label(name) for name in data.iloc[::step, 0]])
            axes.tick_params("x", labelrotation=90 * (data.iloc[:, 0].str.len().sum() > 45))
        if item.x == "time":
            axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
        if len(data.columns) > 2:
            legend_above(axes)

    chart = Chart(_file_name(item.title), item.title, data, draw)
    if item.kind in ("pictures", "profiles"):
        return chart._replace(size=(9, 4))
    return chart._replace(size=(9, 2.4)) if item.x in ("time", "row") else chart


def _draw_profiles(axes: Axes, data: pd.DataFrame) -> None:
    """Draw a stripe for each row of `data`, whose first column names them in runs."""
    names, values = data.iloc[:, 0], data.iloc[:, 1:]
    image = axes.imshow(values.T, vmin=-2, vmax=2, aspect="auto", interpolation="none", cmap="RdBu_r")
    middles = names.index.to_series().groupby(names, sort=False).mean()
    axes.set_xticks(
        middles, map(label, middles.index), rotation=90 * (middles.index.str.len().max() * len(middles) > 90)
    )
    axes.set_yticks(range(values.shape[1]), map(label, values.columns))
    axes.figure.colorbar(image, label="mean of the rows won, in standard deviations")


def _draw_alarms(axes: Axes, data: pd.DataFrame) -> None:
    x, heights = data.iloc[:, 0], axes.get_xaxis_transform()
    for rows, colour, name in ((~data["scored"], GREY, "not scored here"), (data["window"], COLOURS[4], "window")):
        edges = np.flatnonzero(np.diff(rows, prepend=False, append=False)).clip(0, len(x) - 1).reshape(-1, 2)
        for number, (first, end) in enumerate(edges):
            axes.axvspan(x[first], x[end], color=colour, alpha=0.3, linewidth=0.5, label=None if number else name)
    axes.fill_between(x, data["low"], data["high"], color=BLUE, linewidth=0.5, label="value")
    alarms = x[data["alarm"]]
    axes.plot(alarms, np.full(len(alarms), 0.97), "v", color=ORANGE, markersize=5, transform=heights, label="alarm")
    axes.margins(0, 0.12)


def _mark(axes: Axes, x: float, y: float) -> None:
    if max(abs(x), abs(y)) <= LARGEST:
        axes.plot(x, y, "*", color=ORANGE, markersize=13, fillstyle="none", label="best genome", zorder=1.5)


def focus(axes: Axes, scores: np.ndarray) -> None:
    """Cut off a tail of very bad scores, which would flatten all the others."""
    worst, poor, best = np.nanquantile(scores, (0, 0.25, 1)) if not np.isnan(scores).all() else (0, 0, 0)
    if best - worst > 20 * (best - poor) > 0:
        axes.set_ylim(best - 3 * (best - poor), best + 0.25 * (best - poor))
        axes.set_ylabel("score (worst cut off)")


def _plain_ticks(axis: Axis, ratio: float) -> None:
    """Set logarithmic ticks without math text, which is off so that users' names stay text."""
    axis.set_major_locator(LogLocator(subs=(1,) if ratio > 100 else (1, 3) if ratio > 20 else (1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _file_name(*parts: str) -> str:
    return "-".join(re.sub(r"\W+", "-", part)[:40] for part in parts).lower()
