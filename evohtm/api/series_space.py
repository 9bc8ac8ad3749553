"""A space for a user's time series."""

from pathlib import Path

import numpy as np
import pandas as pd

from evohtm.api.templating import relative, render, written_genes
from evohtm.data.series import Series
from evohtm.data.settings import SeriesSettings
from evohtm.inputs import Params
from evohtm.space import Space
from evohtm.tasks.problem import Problem
from evohtm.tasks.series import SeriesExperiment
from evohtm.toml_text import toml_lines

SEASON_STRENGTH = 0.3
"""The least autocorrelation at which a series without dates is taken to repeat."""


def for_series(file: Path, model: Space, given: Params) -> tuple[str, dict[str, str], list[str]]:
    """Return the text of a space like `model`, the columns' roles and some notes. `given` is [data] and parameters."""
    data = {name: value for name, value in given.items() if name in SeriesSettings.model_fields}
    problem = Problem(model.model_copy(update={"data": data}), str(file), Path())
    experiment = problem.experiment
    assert isinstance(experiment, SeriesExperiment)
    fixed, series = {name: value for name, value in given.items() if name not in data}, experiment.data.series
    notes = list(experiment.notes)
    if np.isnan(series[0].rows.times[0]) and "season" not in fixed:
        fixed["season"] = season = guess_season(series[0])
        found = f"It seems to repeat every {season} rows" if season else "No season was found"
        notes.append(f"The series has no dates. {found}; see fixed.season.")
    problem.fix({"--set": fixed})
    problem.check(problem.space.probes())
    space, data = problem.space, dict(experiment.data_settings or {})
    for key in ("path", "windows"):
        if key in data and (key == "path" or "windows" not in experiment.data.roles.values()):
            data[key] = relative(data[key], file)
    # Series may differ in scale, and the largest must not decide alone.
    renamed = {"mae": "relative_mae"} if len(series) > 1 else {}
    text = render(
        "series.toml",
        file,
        experiment=space.experiment,
        data=data,
        fixed=toml_lines(space.fixed),
        genes=toml_lines(written_genes(space)),
        objectives=toml_lines(
            {renamed.get(n, n): o.model_dump(exclude_unset=True) for n, o in space.objectives.items()}
        ),
        search=toml_lines(model.search.model_dump(exclude_unset=True)),
    )
    return text, experiment.data.roles, [*notes, experiment.method]


def guess_season(series: Series) -> int:
    """Return the lag at which the first half of a series is most like itself, or 0 if it is at none."""
    from scipy.signal import fftconvolve, find_peaks  # Slow to import, and only series without dates need it.

    values = (
        pd.Series(series.rows.numbers[: min(len(series.stamps) // 2, 100_000), 0]).interpolate().dropna().to_numpy()
    )
    if len(values) < 12 or not np.ptp(values):
        return 0
    rest = values - np.polynomial.Polynomial.fit(rows := np.arange(len(values)), values, 2)(rows)
    likeness = fftconvolve(rest, rest[::-1])[len(rest) - 1 :][: len(rest) // 3] / (rest @ rest)
    peaks = find_peaks(likeness, height=SEASON_STRENGTH, prominence=SEASON_STRENGTH)[0]
    return int(peaks[likeness[peaks] > 0.9 * likeness[peaks].max()][0]) if len(peaks) else 0
