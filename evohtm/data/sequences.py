"""Which rows of a table belong together, and in what order they are played."""

import numpy as np
import pandas as pd

from evohtm.data import cells, times
from evohtm.data.columns import role_column
from evohtm.data.settings import DataSettings, find_column
from evohtm.errors import InputError


class Sequences:
    """Each row's group, sequence and rank in time, or None for a role that has no column."""

    def __init__(self, table: pd.DataFrame, settings: DataSettings) -> None:
        self.table, self.settings = table, settings
        self.groups, self.sequences, self.ranks = self._codes(settings.group), self._codes(settings.sequence), None
        if settings.order:
            found, form = times.read_times(table[settings.order], settings.decimal or ".", settings.date_format)
            self.ranks, self.settings = found.rank(method="dense").to_numpy(), settings.guessing(date_format=form)
        if self.groups is not None and self.sequences is not None:  # Each subject may number its recordings anew.
            self.sequences = pd.factorize(self.groups * (self.sequences.max() + 1) + self.sequences)[0]

    @classmethod
    def of_new_rows(cls, table: pd.DataFrame, settings: DataSettings) -> Sequences:
        """Find the training table's roles in another. Raises InputError if one that orders the rows is not there."""
        roles = {"group": ""}
        for role in ("group", "sequence", "order"):
            try:
                roles[role] = (name := getattr(settings, role)) and find_column(name, table.columns, role)
            except InputError as error:
                if role != "group":
                    remedy = f'add the column, or pass --set data.{role}="" if there is no need for it'
                    raise InputError(f"this genome looks at each row's past. {error}. To go on, {remedy}") from None
        return cls(table, settings.model_copy(update=roles))

    def _codes(self, name: str | None) -> np.ndarray | None:
        """Return the values of a role's column, numbered in the order in which they first appear."""
        if not name:
            return None
        column = role_column(self.table[name], "group" if name == self.settings.group else "sequence")
        if name not in self.settings.categorical:
            cells.require_one_spelling(column)
        return pd.factorize(column)[0].astype(np.int64)

    @property
    def of_rows(self) -> np.ndarray | None:
        """Each row's sequence. Rows in time order are at least one."""
        in_time = None if self.ranks is None else np.zeros(len(self.table), np.int64)
        return in_time if self.sequences is None else self.sequences

    def order(self) -> np.ndarray:
        """Return the rows in the order of play: sequence by sequence, in time or else as in the file."""
        keys = [key for key in (self.ranks, self.sequences) if key is not None]
        if len(keys) == 2 and self.settings.folds != "0.1.0":
            same, steps = np.diff(keys[1]) == 0, np.diff(keys[0])
            restarts = np.append(False, same & (steps < 0))
            repeats = pd.DataFrame(dict(enumerate(keys))).duplicated().mean()
            if restarts.any() and repeats > 0.25 and (same & (steps > 0)).sum() > 4 * restarts.sum():
                problem = "starts the clock again within one group; name the column of its recordings as data.sequence"
                raise cells.fault(self.table[self.settings.order], restarts, problem)
        return np.lexsort(keys) if keys else np.arange(len(self.table))
