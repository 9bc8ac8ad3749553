"""Guessing what a table's columns are for, so that no leak flatters the test score."""

import enum
import re

import numpy as np
import pandas as pd

from evohtm.data.cells import is_missing
from evohtm.data.settings import fold
from evohtm.data.splits import PARTS
from evohtm.data.times import numbers_as_dates, time_kind

ENOUGH_ROWS = 20
"""Below this, distinct or rising values may be chance."""
FEW_LABELS = 20
"""Up to this many different numbers in the label column are classes."""
MAX_CATEGORIES = 1000

_IDENTIFIER = re.compile(r"(.*[_.-])?(id|uuid|index|idx|key|no\.?|nr\.?|num|number|code)|id_.*|row.*|#|unnamed:?_\d+")
TIME_NAME = re.compile(
    r"(.*_)?(timestamp|datetime|date|time)(_\(?\w{1,4}\)?)?|ts?|(second|minute|hour|day|week|year)s?|.*ed_at"
)
_SUBJECT = re.compile(
    r"(subject|subj|participant|patient|person|user|speaker|writer|volunteer|animal|device|session)[_#]?(id|no|num|number|name|code)?"
)


class Role(enum.StrEnum):
    """What a column without a given role is taken for."""

    NUMBERS = "feature: numbers"
    CATEGORIES = "feature: categories"
    TIME = "left out as a timestamp"
    CLOCK = "left out as a time of day"
    SUBJECT = "left out as a subject"
    IDENTIFIER = "left out as an identifier"
    SPLIT = "left out as a split"
    TEXT = "left out as free text"
    LABEL = "left out as a copy of the label"


LEFT_OUT = frozenset(Role) - {Role.NUMBERS, Role.CATEGORIES}


def guess_role(column: pd.Series, labels: np.ndarray, targets: np.ndarray | None, first: bool) -> Role:
    """Return a column's role by its values. Its name, or being `first`, can only tip the balance."""
    name, known = fold(re.sub(r"(?<=[a-z])(?=I[Dd]$)", "_", str(column.name))), column.notna().to_numpy()
    if kind := time_kind(column):
        return Role.TIME if kind == "date" or column.astype(str).is_monotonic_increasing else Role.CLOCK
    numeric = column.dtype.kind == "f"
    feature, values = (Role.NUMBERS, column.to_numpy()) if numeric else (Role.CATEGORIES, column.cat.codes.to_numpy())
    if not numeric and {"train", "test"} <= {word.casefold() for word in column.cat.categories[:9]} <= set(PARTS):
        return Role.SPLIT
    if known.sum() < ENOUGH_ROWS:
        return feature
    values, labels = (values, labels) if known.all() else (values[known], labels[known])
    if numeric and (role := _role_of_numbers(name, first, values, None if targets is None else targets[known])):
        return role
    if numeric and len(np.unique(values[:5000])) > max(500, labels.max() + 1) and (values[:5000] % 1).any():
        return feature
    codes, distinct = pd.factorize(values)
    count, classes = len(distinct), len(np.unique(labels))
    if not numeric and count > len(values) / 2:
        return Role.IDENTIFIER
    decides = targets is None and len(np.unique(codes * (labels.max() + 1) + labels)) == count
    if decides and count == classes > 1:
        return Role.LABEL
    if 3 <= count <= len(values) / 2 and not (numeric and (values % 1).any()):
        in_blocks = (np.diff(codes) != 0).sum() == count - 1
        if _SUBJECT.fullmatch(name) or (count >= 10 and f"_{name}".endswith("_id")):
            return Role.SUBJECT
        if count >= max(10, 2 * classes * (targets is None)) and len(values) >= 3 * count:
            scattered = not numeric or (np.diff(labels[np.argsort(values, kind="stable")]) != 0).sum() > max(
                classes, count / 4
            )
            if (decides and scattered) or (in_blocks and not numeric):
                return Role.SUBJECT
    return Role.TEXT if not numeric and count > MAX_CATEGORIES else feature


def _role_of_numbers(name: str, first: bool, values: np.ndarray, targets: np.ndarray | None) -> Role | None:
    steps, whole = np.diff(values), not (values[:5000] % 1).any()
    rising = values[-1] > values[0] and (steps >= 0).all()
    if numbers_as_dates(values) is not None or (rising and TIME_NAME.fullmatch(name)):
        return Role.TIME
    if whole:
        count, span = len(np.unique(values)), np.ptp(values) + 1
        # So many draws from so few numbers would hit some twice.
        unique = count == len(values) and (count**2 > 20 * span or (steps > 0).all() or (steps < 0).all())
        if unique or (
            (_IDENTIFIER.fullmatch(name) or (first and name.isdigit() and values.min() > 1e4))
            and count > 0.8 * len(values)
        ):
            return Role.IDENTIFIER
    elif rising and np.allclose(steps, steps[0], rtol=1e-3, atol=0):
        return Role.IDENTIFIER
    if targets is not None and values[:5000].std() and targets[:5000].std():
        ranks = [pd.Series(part[:5000]).rank() for part in (values, targets)]
        return Role.LABEL if abs(ranks[0].corr(ranks[1])) > 0.9999 else None
    return None


def is_quantity(targets: np.ndarray) -> bool:
    """Whether numbers measure something. Whole ones that are consecutive and equally common are codes of classes."""
    values, counts = np.unique(targets, return_counts=True)
    codes = (
        not (values % 1).any()
        and np.ptp(values) < 1.1 * len(values)
        and np.quantile(counts, 0.1) >= max(3, np.median(counts) / 2)
    )
    return len(values) > FEW_LABELS and not codes


def missing_labels(column: pd.Series) -> list[str | float]:
    """Return the labels that stand for none: NA, ? and the like, where they are few. "none" may well be a class."""
    shares = column.value_counts(normalize=True)
    return [
        n
        for n in shares.index[shares > 0]
        if is_missing(n) and (n == "?" or (n.casefold() not in ("none", "-") and shares[n] < 0.1))
    ]


def missing_codes(columns: dict[str, pd.Series]) -> dict[str, list[str | float]]:
    """Return, by column, a number such as -999 that lies far from all others and so stands for no value."""
    ends = {name: (float(column.min()), float(column.max())) for name, column in columns.items()}
    codes: dict[str, list[str | float]] = {}
    for name, column in columns.items():
        for end in ends[name]:
            nines = re.fullmatch(r"-9{2,}\.(0|9+)|9{3,}\.(0|9+)", str(end))
            if (nines or (end < 0 and end % 100 == 0)) and (rest := column[column != end]).nunique() > 2:
                gap = max(rest.min() - end, end - rest.max())
                if gap > rest.max() - rest.min() or (end < 0 <= rest.min() and (column == end).sum() > 1):
                    codes.setdefault(name, []).append(end)
    found = {code for values in codes.values() for code in values if isinstance(code, float) and code < 0}
    return {name: codes.get(name, [low]) for name, (low, _) in ends.items() if low in found or name in codes}
