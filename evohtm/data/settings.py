"""The [data] table of a space."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from evohtm.errors import InputError
from evohtm.inputs import Settings, unknown

DIGITS = "sklearn:digits"
"""A path that stands for the handwritten digits that come with scikit-learn."""


class DataSettings(Settings):
    path: str
    label: str = "y"
    features: list[str] | None = Field(None, min_length=1)
    group: str | None = None
    order: str | None = None
    categorical: list[str] = Field(default_factory=list)
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    encoding: str = "utf-8-sig"


def fold(name: str) -> str:
    """A column's name without what people vary: letter case, spacing, quotes and how accents are stored."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().strip('"').casefold())


def find_column(name: str, columns: Iterable[str], setting: str) -> str:
    matches = [column for column in columns if fold(column) == fold(name)]
    if name.strip() in matches:
        return name.strip()
    if len(matches) > 1:
        raise InputError(f"data.{setting}: {name!r} could be any of {matches}; spell it exactly")
    if not matches:
        raise InputError(f"data.{setting}: {unknown('column', name, columns)}")
    return matches[0]
