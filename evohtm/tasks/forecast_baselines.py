"""The simple forecasts that a sceptic would try. Each returns one for every row, from `horizon` rows before it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from evohtm.models.streams import seasons
from evohtm.models.streams.forecaster import ForecasterParameters
from evohtm.models.streams.pipeline import Rows
from evohtm.thinning import evenly_spaced

LAGS = 12
FITTED_SHARE = 0.8
MAX_ROWS = 50_000
"""The regressions are fitted on at most this many rows, spread evenly."""


def last_value(rows: Rows, horizon: int) -> np.ndarray:
    return pd.Series(rows.numbers[:, 0]).ffill().shift(horizon).to_numpy()


def _seasonal(rows: Rows, p: ForecasterParameters) -> pd.DataFrame:
    """Return what the forecaster knows of the seasons before each row, and where in those seasons the row lies."""
    found = np.empty(len(rows.times), seasons.ROW)
    seasons.observe(seasons.Seasons.new(p.season, p.horizon), rows.times, rows.numbers, found)
    earlier = pd.DataFrame(np.hstack([found["ahead"], found["now"]])).rename(columns={0: "day", 1: "week"})
    earlier = earlier.shift(p.horizon)
    return earlier.assign(
        hour=np.floor(24 * found["day_phase"] + 1e-6), weekday=np.floor(7 * found["week_phase"] + 1e-6)
    )


def _regression(rows: Rows, p: ForecasterParameters, model: Any, one_hot: bool) -> np.ndarray:
    """Fit a model once, on the lags, the seasonal values, the hour, the weekday and the latest further columns."""
    seasonal, further = _seasonal(rows, p), pd.DataFrame(rows.numbers[:, 1:]).ffill().shift(p.horizon)
    codes = [seasonal["hour"], seasonal["weekday"], *(pd.Series(c).shift(p.horizon) for c in rows.categories.T)]
    parts = [pd.get_dummies(code) if one_hot else code.rank(method="dense") for code in codes]
    lags = [last_value(rows, p.horizon + lag) for lag in range(LAGS)]
    inputs = (
        pd.DataFrame(np.column_stack([*lags, seasonal.drop(columns=["hour", "weekday"]), further, *parts]))
        .bfill()
        .fillna(0)
        .to_numpy()
    )
    known = np.flatnonzero(
        ~np.isnan(rows.numbers[: int(FITTED_SHARE * len(inputs)), 0] + lags[0][: int(FITTED_SHARE * len(inputs))])
    )
    known = known[evenly_spaced(len(known), MAX_ROWS)]
    return model.fit(inputs[known], rows.numbers[known, 0]).predict(inputs)


def _ridge(rows: Rows, p: ForecasterParameters) -> np.ndarray:
    from sklearn import linear_model, pipeline, preprocessing  # Workers need none of these.

    return _regression(rows, p, pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge()), True)


def _boosting(rows: Rows, p: ForecasterParameters) -> np.ndarray:
    from sklearn.ensemble import HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    model = HistGradientBoostingRegressor(loss="absolute_error", max_iter=300, random_state=0)
    with threadpool_limits(1):  # Its threads wait for each other at every split, for minutes on a busy machine.
        return _regression(rows, p, model, False)


BASELINES: dict[str, Callable[[Rows, ForecasterParameters], np.ndarray]] = {
    "last value": lambda rows, p: last_value(rows, p.horizon),
    "a short season earlier": lambda rows, p: _seasonal(rows, p)["day"].to_numpy(),
    "a long season earlier": lambda rows, p: _seasonal(rows, p)["week"].to_numpy(),
    "ridge regression": _ridge,
    "gradient boosting": _boosting,
}
