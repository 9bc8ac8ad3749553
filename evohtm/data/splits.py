"""Training, selection and test rows: about 60%, 20% and 20%. The split depends on the data alone."""

import numpy as np
import pandas as pd

from evohtm.errors import InputError

TRAINING, SELECTION, TEST = range(3)
_DEAL = np.array([TRAINING, TEST, SELECTION, TRAINING, TRAINING])


def by_label(labels: np.ndarray) -> np.ndarray:
    """Deal out each label's rows at random. The first goes to training, so that no label is unknown there."""
    order = np.random.default_rng(0).permutation(len(labels))
    turns = np.empty(len(labels), int)
    turns[order] = pd.Series(order).groupby(labels[order]).cumcount()
    return _DEAL[turns % len(_DEAL)]


def by_group(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Deal out whole groups: label by label, if groups have one label each and there are enough of them."""
    if groups.max() < 2:
        raise InputError("data.group: it takes at least three groups to split by group; or remove the setting")
    per_group = pd.Series(labels).groupby(groups)
    parts = by_label(per_group.first().to_numpy())
    if per_group.nunique().max() > 1 or SELECTION not in parts:
        parts = by_label(np.zeros(len(parts), int))
    return parts[groups]


def by_time(ranks: np.ndarray) -> np.ndarray:
    """Train on the earliest rows and test on the latest. Rows of one moment stay together."""
    return np.searchsorted(np.quantile(ranks, (0.6, 0.8), method="inverted_cdf"), ranks)
