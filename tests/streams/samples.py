"""An hourly load with a daily rhythm."""

import numpy as np
import pandas as pd


def load(rows=2000, spikes=(), seed=0):
    values = 50 + 20 * np.sin(np.arange(rows) / 24 * 2 * np.pi) + np.random.default_rng(seed).normal(0, 1, rows)
    values[list(spikes)] += 90
    return pd.DataFrame({"timestamp": pd.date_range("2024-01-01", periods=rows, freq="h"), "value": values.round(3)})


def alarms(result):
    return np.flatnonzero(result["alarm"]).tolist()
