"""Reading and checking what users write: settings, TOML and parameter tables."""

import csv
import difflib
import hashlib
import io
import json
import tomllib
import typing
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from evohtm.errors import InputError

Params = dict[str, Any]
Metrics = dict[str, Any]
"""Objectives are finite floats. Other metrics may also be text, or None where they are undefined."""
PathLike = str | Path

MAX_TEXT_MB = 100
ROWS_KEY = "records"
"""The array of tables in which a TOML file holds several records."""
TEXT_MARK = "'"
"""In a CSV file, what follows it is text, though it looks like a number or a spreadsheet's formula."""
NONE = "None"
"""How the value None is written in TOML and CSV, which have no word for it."""
FIXED_MARK = "fixed."
"""In a record, it precedes the name of a fixed parameter if another column has that name."""


class Settings(BaseModel):
    """Named, checked, immutable values."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], strict: bool = False) -> Self:
        """Check `values`, and report the first fault by its key."""
        try:
            return cls.model_validate(values, strict=strict)
        except ValidationError as error:
            # A misspelt key also makes a required one go missing, and is the better thing to report.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
        if fault["type"] == "extra_forbidden":
            raise InputError(unknown("key", key, cls._keys_beside(fault["loc"])))
        if fault["type"] == "missing":
            raise InputError(f"{key} is missing; add it")
        if fault["type"] == "value_error":
            raise InputError(f"{key}{': ' if key else ''}{fault['ctx']['error']}")
        demand = "should be a table" if fault["type"] == "model_type" else fault["msg"].split(" ", 1)[1]
        raise InputError(f"{key} {demand}, not {fault['input']!r:.60}")

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Check and keep those of the values that are settings of this class."""
        return cls.parse({name: values[name] for name in cls.model_fields if name in values})

    @classmethod
    def _keys_beside(cls, location: tuple[Any, ...]) -> Iterable[str]:
        owner = cls
        for part in location[:-1]:
            if field := owner.model_fields.get(part):
                kinds = (field.annotation, *typing.get_args(field.annotation))
                owner = next(kind for kind in kinds if hasattr(kind, "model_fields"))  # type: ignore[assignment]
        return owner.model_fields


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Return a message about a name that is not among `known`, with the nearest one that is."""
    folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.rpartition(".")[2].casefold(), folded, n=1)
    options = ", ".join(list(folded.values())[:30]) or "none"
    advice = f"did you mean {folded[nearest[0]]!r}?" if nearest else f"the choices are: {options}"
    return f"unknown {kind} {name!r}; {advice}"


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_TEXT_MB * 1e6:
            raise InputError(f"{path}: the file is larger than the limit of {MAX_TEXT_MB:,} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None


def file_digest(path: Path) -> str:
    """Return a file's SHA-256, or "" if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def read_text(path: Path, newline: str | None = None) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), "utf-8-sig", newline=newline).read()
    except UnicodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        hint = ". Write paths with / or in 'single quotes'" if "\\" in read_text(path) else ""
        raise InputError(f"{path}: not valid TOML: {error}{hint}") from None


def parse_value(text: str) -> Any:
    """Return a number, boolean, list or table if `text` is one as TOML writes it, else the text itself."""
    text = text.strip()
    for convert in (int, float, lambda text: tomllib.loads(f"v = {text}")["v"]):
        try:
            value = convert(text.lower() if text.lower() in ("true", "false") else text)
        except ValueError:
            continue
        return value if isinstance(value, int | float | str | list | dict) else text
    return text


def plain(value: Any) -> Any:
    """Return a value with lists for its tuples, ranges and arrays, and Python's numbers for NumPy's."""
    if isinstance(value, Mapping):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(part) for part in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value) if isinstance(value, Path) else value


def flatten(nested: Any, whole: Container[str] = (), name: str = "") -> Params:
    """Return the leaves of nested tables and lists, named like `a.b[0]`. What `whole` names counts as a leaf."""
    if name in whole or not isinstance(nested, Mapping | list | tuple) or (name and not nested):
        return {name: nested}
    return {leaf: value for _, part, at in _parts(nested, name) for leaf, value in flatten(part, whole, at).items()}


def unflatten(template: Any, flat: Mapping[str, Any], name: str = "") -> Any:
    """Return a copy of `template` with the leaves that `flat` names replaced."""
    if name in flat or not isinstance(template, Mapping | list | tuple):
        return flat.get(name, template)
    parts = {key: unflatten(part, flat, at) for key, part, at in _parts(template, name)}
    if isinstance(template, Mapping):
        return parts
    return tuple(parts.values()) if isinstance(template, tuple) else list(parts.values())


def _parts(nested: Mapping[str, Any] | Sequence[Any], name: str) -> list[tuple[Any, Any, str]]:
    if isinstance(nested, Mapping):
        return [(key, part, f"{name}.{key}" if name else str(key)) for key, part in nested.items()]
    return [(index, part, f"{name}[{index}]") for index, part in enumerate(nested)]


def read_records(path: PathLike) -> list[Params]:
    """Return the rows of an exported table: TOML, JSON or CSV."""
    path = Path(path)
    match path.suffix.lower():
        case ".json":
            try:
                content = json.loads(read_text(path))
            except json.JSONDecodeError as error:
                raise InputError(f"{path}: not valid JSON: {error}") from None
            records = content if isinstance(content, list) else [content]
        case ".csv":
            records = _csv_records(path)
        case _:
            content = read_toml(path)
            several = content.keys() == {ROWS_KEY} and isinstance(content[ROWS_KEY], list)
            records = content[ROWS_KEY] if several else [content]
    if not records or not all(isinstance(record, dict) and record for record in records):
        raise InputError(f"{path}: there are no parameters in it; give a table that `evohtm export` wrote")
    return records


def _csv_records(path: Path) -> list[Params]:
    def cell(text: str) -> Any:
        return text[1:] if text.startswith(TEXT_MARK) else parse_value(text)

    rows = [row for row in csv.reader(io.StringIO(read_text(path, newline=""), newline="")) if "".join(row).strip()]
    if any(len(row) != len(rows[0]) or len(row) < 2 for row in rows):
        raise InputError(f"{path}: save it with a header on the first line, commas and decimal points")
    names = [name[1:] if name.startswith(TEXT_MARK) else name.strip() for name in (rows or [[]])[0]]
    return [dict(zip(names, map(cell, row), strict=True)) for row in rows[1:]]
