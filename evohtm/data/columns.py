"""A table's columns as labels, features and the other roles, with every open setting guessed."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from evohtm.data import cells, roles, times
from evohtm.data.files import read_table
from evohtm.data.footer import without_footer
from evohtm.data.roles import Role
from evohtm.data.settings import ROLES, DataSettings, find_column, without_layout
from evohtm.errors import InputError
from evohtm.inputs import Params


def parse_column(column: pd.Series, settings: DataSettings, name: str | None = None) -> pd.Series:
    """Return a column as floats, times or categories, without its codes for missing values. `name` is its settings'."""
    name, missing = name or str(column.name), settings.missing or []
    codes = missing.get(name, []) if isinstance(missing, dict) else missing
    if column.dtype == "category":
        column = column.cat.remove_categories(
            column.cat.categories.intersection(pd.Index([str(code) for code in codes]))
        ).cat.remove_unused_categories()
    values = (
        None
        if name in settings.categorical or times.time_kind(column)
        else cells.numbers(column, settings.decimal or ".")
    )
    if values is None:
        return (
            column if column.dtype.kind == "M" or column.dtype == "category" else cells.as_text(column.convert_dtypes())
        )
    return values.mask(values.isin(codes)) if codes else values


def parse_leniently(column: pd.Series, settings: DataSettings) -> pd.Series:
    """Return what `parse_column` does, or the column as it is if it has a fault."""
    try:
        return parse_column(column, settings)
    except InputError:
        return column


def role_column(column: pd.Series, role: str) -> pd.Series:
    """Return a role's column as text. Raises InputError at an empty cell."""
    if (text := cells.as_text(column)).isna().any():
        raise cells.fault(text, text.isna(), f"is empty, and each row needs its {role}; fill it or remove the row")
    return text


class Columns:
    """Sorts out a table. `settings` then holds every decision, and `notes` what the user should know.

    The columns named in `kept` are never left out.
    """

    def __init__(self, table: pd.DataFrame, settings: DataSettings, kept: Iterable[str]) -> None:
        def found(setting: str, names: Iterable[str]) -> list[str]:
            return [name if name in table else find_column(name, table.columns, setting) for name in names]

        given = {role: found(role, [name])[0] for role in ROLES if (name := getattr(settings, role))}
        given |= {key: found(key, names) for key in ("features", "categorical") if (names := getattr(settings, key))}  # type: ignore[misc]
        if isinstance(codes := settings.missing, dict):
            given["missing"] = dict(zip(found("missing", codes), codes.values(), strict=True))  # type: ignore[assignment]
        self.settings, self.notes = settings.model_copy(update=given), list[str]()
        self.roles: dict[str, str] = {given[role]: role for role in reversed(ROLES) if role in given}
        if len(self.roles) < len({role.replace("sequence", "group") for role in ROLES if role in given}):
            raise InputError("data.label, data.group, data.order and data.split must be different columns")
        self.table, self.kept = self._labelled_rows(table), found("categorical", kept)
        self.labels, self.label_names, self.targets = self._labels()
        self.features = self._features(list(table.columns[: table.attrs.get("inputs", 0)]), settings.missing is None)
        self.settings = self.settings.guessing(group="", order="", split="", missing={})
        if not settings.features and "shape" in table.attrs:
            self.settings = self.settings.guessing(shape=table.attrs["shape"])
        self.settings = self.settings.guessing(sequence=self.settings.group)

    def _labelled_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        table = without_footer(table, self.notes)
        label, missing = self.settings.label, self.settings.missing
        column = table[label] if table[label].dtype == "category" else cells.as_text(table[label])
        if missing is None and (codes := roles.missing_labels(column)):
            self.settings = self.settings.guessing(missing=(missing := {label: codes}))
        codes = missing.get(label, []) if isinstance(missing, dict) else missing or []
        if (
            unlabelled := column.isna()
            | column.isin([code if isinstance(code, str) else f"{code:g}" for code in codes])
        ).any():
            self.notes.append(
                f"{unlabelled.sum():,} rows have no label and are left out, the first on line {unlabelled.idxmax()}."
            )
            table = table[~unlabelled]
        if len(table) < 3:
            raise InputError(f"it has {len(table)} rows with a label, too few to train, select and test")
        return table

    def _labels(self) -> tuple[np.ndarray, list[str], np.ndarray]:
        """Return each row's class, the classes' names, and the labels as numbers or NaN."""
        settings, text = self.settings, cells.as_text(self.table[self.settings.label])
        labels, names = pd.factorize(text)
        try:
            values = None if settings.label in settings.categorical else cells.numbers(text, settings.decimal or ".")
        except InputError:
            if (
                len(names) > roles.FEW_LABELS and settings.target != "classes"
            ):  # Among few labels, a word is one more class.
                raise
            values = None
        if values is not None and values.isna().any() and len(names) > roles.FEW_LABELS:
            raise cells.fault(text, values.isna(), "is no number; add it to data.missing")
        targets = np.full(len(text), np.nan) if values is None or values.isna().any() else values.to_numpy()
        numeric = not np.isnan(targets[0])
        quantity = numeric and roles.is_quantity(targets)
        if settings.folds == "0.1.0":
            quantity = bool(
                numeric and len(names) > roles.FEW_LABELS and (len(names) > len(labels) / 5 or (targets % 1).any())
            )
        self.settings = settings.guessing(target="quantity" if quantity else "classes")
        if self.settings.target == "quantity" and not numeric:
            raise InputError(f'data.target = "quantity" needs numbers in the column {settings.label!r}')
        if len(names) < 2:
            raise InputError(f"every row has the same label, {names[0]!r}, so there is nothing to learn")
        if not numeric and settings.label not in settings.categorical:
            cells.require_one_spelling(text)
        return labels.astype(np.int64), list(names), targets

    def _features(self, fixed: list[str], guess_missing: bool) -> pd.DataFrame:
        settings, chosen = self.settings, self.settings.features or fixed
        features = {
            n: parse_column(self.table[n], settings) for n in chosen or self.table.columns if n not in self.roles
        }

        def guess(column: pd.Series) -> Role:
            targets = self.targets if settings.target == "quantity" else None
            return roles.guess_role(column, self.labels, targets, column.name == self.table.columns[0])

        if guess_missing:
            codes = roles.missing_codes({name: column for name, column in features.items() if column.dtype == float})
            self.settings = settings = settings.model_copy(update={"missing": dict(settings.missing or {}) | codes})  # type: ignore[arg-type]
            features |= {name: parse_column(features[name], settings) for name in codes}
            self.notes += [f"In column {name!r}, {found[0]:g} stands for no value." for name, found in codes.items()]
        guesses = {} if chosen else {name: guess(column) for name, column in features.items() if name not in self.kept}
        if chosen and None in (
            settings.group,
            settings.order,
            settings.split,
        ):  # Columns that are no features may still leak.
            for name in self.table.columns.difference([*chosen, *self.roles], sort=False):
                guesses[name] = guess(parse_leniently(self.table[name], self.settings))
        self._take_roles(guesses)
        left = {n: c for n, c in features.items() if guesses.get(n) not in roles.LEFT_OUT}
        # A rising column is what a curve is fitted to, if there is nothing else.
        left = left or {
            n: c
            for n, c in features.items()
            if c.dtype == float and n not in (self.settings.order, self.settings.group)
        }
        if not left:
            remedy = "for a time series, use `init --from forecast` or `apply anomaly`"
            raise InputError(f"besides the label there is only the time or an identifier, and no feature; {remedy}")
        for name, column in left.items():
            self.roles[name] = Role.CATEGORIES if column.dtype == "category" else Role.NUMBERS
            if column.dtype == "category" and len(column.cat.categories) > roles.MAX_CATEGORIES:
                raise InputError(
                    f"column {name!r} passes the limit of {roles.MAX_CATEGORIES:,} categories; see data.features"
                )
            if column.dtype == "category" and name not in settings.categorical:
                cells.require_one_spelling(column)
        categorical = [
            n
            for n in dict.fromkeys([*settings.categorical, *left])
            if self.roles.get(n) == Role.CATEGORIES or n in settings.categorical
        ]
        self.settings = self.settings.model_copy(update={"categorical": categorical, "features": list(left)})
        self.roles = {name: str(self.roles.get(name, "not in data.features")) for name in self.table.columns}
        return pd.DataFrame(left, copy=False)

    def _take_roles(self, guesses: dict[str, Role]) -> None:
        """Make the finest timestamp the order and the coarsest subject the group, unless those are settled."""
        self.roles |= {name: role for name, role in guesses.items() if role in roles.LEFT_OUT}
        for setting, role, pick in (
            ("order", Role.TIME, max),
            ("group", Role.SUBJECT, min),
            ("split", Role.SPLIT, min),
        ):
            names = [name for name, guess in guesses.items() if guess == role]
            if names and getattr(self.settings, setting) is None:
                name = pick(names, key=lambda name: self.table[name].nunique())
                self.settings, self.roles[name] = self.settings.guessing(**{setting: name}), setting
                self.notes.append(f'Column {name!r} is taken as data.{setting}. If it is not, set data.{setting} = "".')


def read_new_rows(
    path: Path, training: DataSettings, layout: Params
) -> tuple[pd.DataFrame, pd.DataFrame, DataSettings]:
    """Return a table's rows as written, their features as those of the training table were read, and its settings."""
    own = without_layout(training.model_dump(exclude_none=True)) | {"path": str(path)}
    names, errors = training.features or [], []
    # What could not be guessed for the training table may not be guessable here, and it may have had no header.
    for given in ({"encoding": "utf-8-sig"}, {}, {"decimal": training.decimal}, training.model_dump(exclude={"path"})):
        try:
            settings = DataSettings.parse(own | given | layout | {"categorical": training.categorical})
            table, settings = read_table(settings, Path(), verbatim=True)
            if table.empty:
                raise InputError("it has no rows")
            found = {name: name if name in table else find_column(name, table.columns, "features") for name in names}
            if (
                settings.header_line == 0
                and training.label in table
                and training.label.isdigit()
                and len(table.columns) < max(map(int, [*names, training.label]))
            ):
                raise InputError(
                    "without a header it needs all the columns of the training table; the label's may be empty"
                )
            features = {
                name: parse_column(_typed(table[column], settings), settings, name) for name, column in found.items()
            }
            if training.shape and table.attrs.get("shape", training.shape) != training.shape:
                raise InputError(
                    f"its images have the shape {table.attrs['shape']}, and had {training.shape} in training"
                )
            return table, pd.DataFrame(features), settings
        except InputError as error:
            errors.append(error)
    raise InputError(f"{path}: {errors[0]}")


def _typed(column: pd.Series, settings: DataSettings) -> pd.Series:
    """Return a column as numbers, dates or tidy text. That of a text file has been tidied already."""
    return column if column.dtype.kind in "iufM" or settings.first_line else cells.as_text(column)
