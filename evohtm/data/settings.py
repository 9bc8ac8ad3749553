"""The [data] table of a space."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from evohtm.errors import InputError
from evohtm.inputs import Params, Settings, unknown

DIGITS, TURNS = BUNDLED_TABLES = "sklearn:digits", "evohtm:turns"
"""Paths that stand for scikit-learn's handwritten digits, and for a stream of invented objects that turn."""

_LAYOUT = ("sheet", "delimiter", "quote", "decimal", "header_line", "first_line", "date_format")
ROLES = ("label", "group", "sequence", "order", "split")


class DataSettings(Settings):
    """docs/tables.md describes each key. What is None has yet to be guessed, and a role of "" has no column."""

    path: str
    label: str = "y"
    target: Literal["classes", "quantity"] | None = None
    group: str | None = None
    sequence: str | None = None
    order: str | None = None
    split: str | None = None
    folds: Literal[1, 4, "0.1.0"] | None = None
    """The value "0.1.0" is the one split that the runs of that release were made with."""
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    quote: str | None = Field(None, max_length=1)
    decimal: Literal[".", ","] | None = None
    header_line: int | None = Field(None, ge=0)
    first_line: int | None = Field(None, ge=1)
    date_format: str | None = None
    missing: dict[str, list[str | float]] | list[str | float] | None = None
    categorical: list[str] = Field(default_factory=list)
    features: list[str] | None = Field(None, min_length=1)
    shape: list[PositiveInt] | None = Field(None, max_length=3)

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Take one value for a list of one, and a column's number for its name."""
        lists = {
            k: v if isinstance(v, list | dict) else [v]
            for k in ("missing", "categorical", "features")
            if (v := given.get(k)) is not None
        }
        names = {key: [str(name) for name in lists[key]] for key in ("categorical", "features") if key in lists}
        return given | lists | names | {k: str(given[k]) for k in (*ROLES, "sheet") if type(given.get(k)) is int}

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if len(self.shape or ()) == 1:
            raise ValueError("shape is an image's [height, width] or [height, width, colours], or [] for no image")
        return self

    @classmethod
    def of(cls, values: Params) -> Self:
        """Check a space's [data], and name that table in any error."""
        try:
            return cls.parse(values, strict=True)
        except InputError as error:
            raise InputError(f"[data]: {error}") from None

    def guessing(self, **guesses: Any) -> Self:
        """Return the settings with a guess for each of these that is open."""
        return self.model_copy(update={key: value for key, value in guesses.items() if getattr(self, key) is None})


class SeriesSettings(DataSettings):
    """The [data] of a time series, which docs/streams.md describes. A label of "" has yet to be guessed."""

    label: str = ""
    features: list[str] | None = None
    windows: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if key := next((key for key in ("target", "sequence", "split", "folds", "shape") if getattr(self, key)), None):
            raise ValueError(f"{key} does not apply to a time series; remove it")
        return self


def without_layout(settings: Params) -> Params:
    """Return a [data] table without the settings that change when the same table is saved in another way."""
    return {key: value for key, value in settings.items() if key not in _LAYOUT}


def fold(name: str) -> str:
    """Return a name without what people vary: letter case, spacing, quotes and how accents are stored."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().strip('"').casefold())


def find_column(name: str, columns: Iterable[str], setting: str) -> str:
    """Return the column that a setting names."""
    matches = [column for column in columns if fold(column) == fold(name)]
    if name.strip() in matches:
        return name.strip()
    if len(matches) > 1:
        raise InputError(f"data.{setting}: {name!r} could be any of {matches}; spell it exactly")
    if not matches:
        raise InputError(f"data.{setting}: {unknown('column', name, columns)}")
    return matches[0]
