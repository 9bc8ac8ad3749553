"""What people write below a table: notes, and a row of totals."""

import math
import re

import numpy as np
import pandas as pd

from evohtm.data.cells import is_number

MAX_NOTE_ROWS = 20


def without_footer(table: pd.DataFrame, notes: list[str], by_sums: bool = True) -> pd.DataFrame:
    """Return the table without the rows at its end that are no data, and add a note on each kind.

    With `by_sums`, a row that adds up the others is taken for totals, even if it does not say so.
    """
    if count := _note_rows(table):
        notes.append(f"From line {table.index[-count]} on there are notes below the table, which are left out.")
        table = table.iloc[:-count]
    if len(table) > 3 and (_says_totals(table) or (by_sums and _adds_up(table))):
        notes.append(f"Line {table.index[-1]} is a row of totals, and is left out.")
        table = table.iloc[:-1]
    return table


def _note_rows(table: pd.DataFrame) -> int:
    """Count the last rows that hold no number or date, and each at most half as many cells as any row above them."""
    tail = table.tail(1000)
    filled = tail.notna().sum(axis=1).to_numpy()
    for count in range(1, min(MAX_NOTE_ROWS, len(tail) // 2) + 1):
        if any(is_number(cell := str(value)) or cell[0].isdigit() for value in tail.iloc[-count].dropna()):
            break
        if 2 * filled[-count:].max() <= filled[:-count].min():
            return count
    return 0


def _says_totals(table: pd.DataFrame) -> bool:
    return any(
        re.fullmatch(r"(grand )?totals?:?|sum:?|mean|average", cell.casefold()) and (table[name] == cell).sum() == 1
        for name, cell in table.iloc[-1].items()
        if isinstance(cell, str)
    )


def _adds_up(table: pd.DataFrame) -> bool:
    columns = (column.to_numpy(float, na_value=0) for _, column in table.select_dtypes("number").items())
    sums = [
        math.isclose(values[-1], values[:-1].sum(), rel_tol=1e-4)
        for values in columns
        if values[-1] and np.count_nonzero(values[:-1]) > 2
    ]
    return 2 * sum(sums) > len(sums)
