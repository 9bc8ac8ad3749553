"""Saving a data frame as a file, so that a run can find it again."""

from pathlib import Path

import joblib
import pandas as pd

from evohtm.data.formats import index_as_columns
from evohtm.inputs import Params
from evohtm.outputs import make_folder, replacing

FRAMES = Path("runs/tables")


def save_frame(frame: pd.DataFrame, path: Path) -> Params:
    """Write a data frame as CSV. Returns the settings that keep its meaning."""
    frame = index_as_columns(frame)
    with replacing(path) as draft:
        frame.to_csv(draft, index=False)
    categorical = [str(name) for name, kind in frame.dtypes.items() if kind == "category"]
    return {"delimiter": ",", "decimal": ".", "header_line": 1, "first_line": 2, "categorical": categorical}


def with_saved_frame(settings: Params) -> Params:
    """Return a [data] table whose `path` is a data frame, with that frame saved under a name that follows from it."""
    frame = settings["path"]
    path = make_folder(FRAMES) / f"{joblib.hash([list(frame), pd.util.hash_pandas_object(frame).to_numpy()])}.csv"
    return save_frame(frame, path) | settings | {"path": str(path)}
