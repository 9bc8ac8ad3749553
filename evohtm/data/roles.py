"""Which columns are features, when the user has not said."""

import re

import numpy as np
import pandas as pd

from evohtm.data.cells import looks_like_times
from evohtm.data.settings import fold

_IDENTIFIER = re.compile(r"(.*[_.-])?(id|uuid)|id_.*|index|idx|key|row(_?n.*)?|no\.?|nr\.?|#|unnamed:?_\d+")
_TIMESTAMP = re.compile(r"(.*_)?(timestamp|datetime|date)(_.*)?|time(_\(?m?s\)?)?|ts|(created|updated|recorded)_at")
ENOUGH_ROWS = 20
"""Below this, distinct or rising values may be chance."""


def unfit_by_look(column: pd.Series) -> str | None:
    """Why a column is no feature, if its name or its first cells show that."""
    name = fold(re.sub(r"(?<=[a-z])(?=I[Dd]$)", "_", str(column.name)))
    if _IDENTIFIER.fullmatch(name):
        return "an identifier"
    if _TIMESTAMP.fullmatch(name) or (column.dtype.kind not in "biuf" and looks_like_times(column)):
        return "a timestamp"
    return None


def unfit_by_values(column: pd.Series) -> str | None:
    """Why a column of numbers or categories is no feature, if its values show that."""
    if len(column) < ENOUGH_ROWS:
        return None
    if not pd.api.types.is_numeric_dtype(column):
        return "an identifier" if column.nunique() > len(column) / 2 else None
    values = column.to_numpy(float)
    if 1e9 <= values.min() <= values.max() <= 1.2 * values.min():  # Seconds or finer since 1970.
        return "a timestamp"
    steps, whole = np.diff(values), (values % 1 == 0).all()
    consecutive = (np.diff(np.sort(values)) == 1).all()
    if whole and (consecutive or (steps > 0).all() or (steps < 0).all()):
        return "an identifier"
    return "a timestamp" if steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0) else None
