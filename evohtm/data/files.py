"""Reading a file as a table. A table's index holds each row's line number."""

import csv
import itertools
import tempfile
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from evohtm.data import formats, turns
from evohtm.data.cells import MISSING_SPELLINGS, as_text
from evohtm.data.layout import guess_layout, split
from evohtm.data.settings import DIGITS, ROLES, TURNS, DataSettings, fold
from evohtm.errors import InputError

SAMPLE_LINES, SAMPLE_CHARACTERS = 1000, 20_000_000
CHUNK_CELLS = 2_000_000
_SPARE = "\0"
"""A further column, which shows a row that is too long."""


def read_table(settings: DataSettings, folder: Path, verbatim: bool = False) -> tuple[pd.DataFrame, DataSettings]:
    """Return a file's table, and the settings with its layout filled in.

    Columns of plain numbers are numeric, unless `verbatim` is set or they have a role. The others hold text.
    For arrays, `attrs` holds how many of the first columns are "inputs", and for images their "shape".
    """
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return _read(settings, folder, Path(scratch), verbatim)
    except InputError:
        raise
    except UnicodeError, LookupError:
        remedy = 'save it as UTF-8, or set data.encoding, such as "cp1252" or "utf-16"'
        raise InputError(f"this is not {settings.encoding.removesuffix('-sig').upper()} text; {remedy}") from None
    except ImportError as error:
        raise InputError(f"this format needs another package: {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None


def _read(settings: DataSettings, folder: Path, scratch: Path, verbatim: bool) -> tuple[pd.DataFrame, DataSettings]:
    if settings.path == DIGITS:
        from sklearn.datasets import load_digits

        table = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
    elif settings.path == TURNS:
        table = formats.table_of_arrays(turns.generate())
    elif (suffix := (path := formats.unpack(folder / settings.path, scratch)).suffix.lower()) in (
        ".npz",
        ".parquet",
        ".pq",
    ):
        table = formats.read_npz(path) if suffix == ".npz" else formats.read_parquet(path)
    elif suffix in formats.WORKBOOKS:
        sheet, sheets = formats.sheet_as_text(path, settings.sheet, copy := scratch / "sheet.csv")
        settings = settings.guessing(sheet=sheet, delimiter=",").model_copy(update={"encoding": "utf-8-sig"})
        try:
            return _read_text(copy, settings, verbatim)
        except InputError as error:
            raise InputError(
                f"sheet {sheet!r}: {error}" + f". data.sheet may name any of {sheets}" * (len(sheets) > 1)
            ) from None
    else:
        return _read_text(path, settings, verbatim)
    table.index, table.columns = pd.RangeIndex(1, len(table) + 1), table.columns.astype(str)
    for name in (name for name, kind in table.dtypes.items() if kind.kind not in "iufM" and not verbatim):
        table[name] = as_text(table[name])
    return table, settings


def _read_text(path: Path, settings: DataSettings, verbatim: bool) -> tuple[pd.DataFrame, DataSettings]:
    with path.open(encoding=settings.encoding) as file:
        lines = file.read(SAMPLE_CHARACTERS).split("\n", SAMPLE_LINES)
        lines = [f"{line}\n" for line in (lines[:SAMPLE_LINES] if len(lines) > 1 else lines)]
    if any("\0" in line for line in lines):
        raise UnicodeError
    settings, names, text = guess_layout(lines, settings)
    comment = "%" if any(line.strip().lower() == "@data" for line in lines) else None
    with_role = {fold(name or "") for name in (*(getattr(settings, role) for role in ROLES), *settings.categorical)}
    text |= {name for name in names if verbatim or fold(name) in with_role}
    _require_whole_rows(path, settings, names, comment, SAMPLE_LINES)
    try:
        table = _read_cells(path, settings, [*names, _SPARE], text | {_SPARE}, comment)
    except pd.errors.ParserError:
        _require_whole_rows(path, settings, names, comment)
        raise
    filled, spare = table.notna().any(axis=1), table.pop(_SPARE)
    spellings = (column.cat.categories.tolist() for _, column in table.select_dtypes("category").items())
    breaks = any("\n" in "".join(cells) for cells in spellings)
    if breaks or spare.notna().any() or table.iloc[:, -1][filled].isna().any():
        _require_whole_rows(path, settings, names, comment)
    empty = [name for name in names if name.startswith("unnamed ") and table[name].isna().all()]
    return (table if filled.all() and not empty else table[filled].drop(columns=empty)), settings


def _read_cells(
    path: Path, settings: DataSettings, names: list[str], text: set[str], comment: str | None
) -> pd.DataFrame:
    """Read the rows a chunk at a time into whole columns, which takes half the memory of joining the chunks."""
    with _data_lines(path, settings) as file:
        lines = 1 + sum(block.count("\n") for block in iter(lambda: file.read(2**22), ""))
    formats.require_small(0, lines * (len(names) - 1))
    columns, rows = {name: np.empty(lines, object if name in text else float) for name in names}, 0
    with _data_lines(path, settings) as file:
        for chunk in pd.read_csv(
            file,
            sep=r"\s+" if settings.delimiter == " " else settings.delimiter,
            quotechar=settings.quote or '"',
            quoting=csv.QUOTE_MINIMAL if settings.quote else csv.QUOTE_NONE,
            decimal=settings.decimal or ".",
            names=names,
            dtype=dict.fromkeys(text, object),
            na_values={name: [""] if name in text else MISSING_SPELLINGS for name in names},
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            comment=comment,
            chunksize=max(1000, CHUNK_CELLS // len(names)),
            low_memory=False,
        ):
            if late := {name for name, kind in chunk.dtypes.items() if kind.kind not in "iuf" and len(chunk)} - text:
                return _read_cells(path, settings, names, text | set(map(str, late)), comment)
            for name, column in columns.items():
                column[rows : rows + len(chunk)] = chunk[name]
            rows += len(chunk)
    index = pd.RangeIndex(rows) + (settings.first_line or 1)
    series = {name: pd.Series(column[:rows], index, column.dtype, name, copy=False) for name, column in columns.items()}
    return pd.DataFrame(
        {name: as_text(column) if name in text else column for name, column in series.items()}, copy=False
    )


def _data_lines(path: Path, settings: DataSettings) -> TextIO:
    file = path.open(encoding=settings.encoding)
    for _ in range((settings.first_line or 1) - 1):
        file.readline()
    return file


def _require_whole_rows(
    path: Path, settings: DataSettings, names: list[str], comment: str | None, most: int | None = None
) -> None:
    """Raise InputError at a row that pandas would pad, cut or join to the next."""
    delimiter, skipped = settings.delimiter or ",", (settings.first_line or 1) - 1
    needed = max(place for place, name in enumerate(names, 1) if not name.startswith("unnamed ") or place == 1)
    with _data_lines(path, settings) as file:
        lines = ("" if comment and line.lstrip().startswith(comment) else line for line in file)
        for line, cells in itertools.islice(split(lines, delimiter, settings.quote or ""), most):
            if any("\n" in cell and cell.count(delimiter) >= len(names) - 1 for cell in cells):
                raise InputError(
                    f'line {line + skipped} opens a quote that swallows the next rows; mend it, or set data.quote = ""'
                )
            if len(cells) < needed or any(cells[len(names) :]):
                remedy = f"mend or remove it, and quote cells that hold {delimiter!r}"
                raise InputError(
                    f"line {line + skipped} has {len(cells)} of the table's {len(names)} columns; {remedy}"
                )
            if cells[: len(names)] == names:
                raise InputError(f"line {line + skipped} repeats the header; remove it")
