"""Data files as tables of cells. A table's index holds each row's line number."""

import csv
import io
import itertools
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from evohtm.data.settings import DIGITS, DataSettings, fold
from evohtm.errors import InputError
from evohtm.inputs import read_bytes, read_text, unknown

MAX_FILE_MB = 500
MAX_CELLS = 100_000_000
DELIMITERS = ",;\t|"
HEADER_LINES = 50


def read_table(settings: DataSettings, folder: Path) -> pd.DataFrame:
    """Cells of CSV and TSV files are left as text. The table's `attrs` hold the delimiter, if there is one."""
    if settings.path == DIGITS:
        from sklearn.datasets import load_digits

        return load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
    path = folder / settings.path
    if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".parquet", ".npy", ".gz", ".zip"):
        raise InputError(f"{path}: data must be CSV, TSV or NPZ; save it as one of those")
    return _read_npz(path) if path.suffix.lower() == ".npz" else _read_delimited(path, settings)


def _read_npz(path: Path) -> pd.DataFrame:
    """`X` becomes the columns x0, x1, ..., and each other array with a value per row a column of its name."""
    content = io.BytesIO(read_bytes(path, MAX_FILE_MB))
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > 8 * MAX_CELLS:
            raise ValueError(f"it unpacks to more than the limit of {8 * MAX_CELLS / 1e6:,.0f} MB")
        content.seek(0)
        arrays = dict(np.load(content, allow_pickle=False))
    except (ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot read it as an NPZ file of plain arrays: {error}") from None
    if "X" not in arrays or "y" not in arrays:
        raise InputError(f"{path}: it needs the arrays X and y, and has {', '.join(arrays) or 'none'}")
    inputs = np.atleast_1d(arrays.pop("X"))
    if not inputs.size or arrays["y"].size != len(inputs):
        raise InputError(f"{path}: y needs one value per row of X; the shapes are {arrays['y'].shape}, {inputs.shape}")
    _check_size(path, inputs.size)
    table = pd.DataFrame(inputs.reshape(len(inputs), -1)).add_prefix("x")
    others = {n: a.ravel().astype(str if a.dtype.kind == "S" else a.dtype) for n, a in arrays.items()}
    whole = pd.concat([table, pd.DataFrame({n: a for n, a in others.items() if len(a) == len(table)})], axis=1)
    whole.attrs["features"] = list(table.columns)
    return whole


def _read_delimited(path: Path, settings: DataSettings) -> pd.DataFrame:
    text = read_text(path, MAX_FILE_MB, settings.encoding, ', or set data.encoding, such as "cp1252" or "utf-16"')
    if "\0" in text:
        raise InputError(f'{path}: this is not UTF-8 text; save it as UTF-8, or set data.encoding = "utf-16"')
    skipped, delimiter = _find_header(path, text, settings.label)
    _check_size(path, text.count(delimiter))
    try:
        table = pd.read_csv(
            io.StringIO(unicodedata.normalize("NFC", text).split("\n", skipped)[-1]),
            sep=delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("error: ")[-1].strip()
        raise InputError(f"{path}: {cause}, counting from the header; quote cells that hold {delimiter!r}") from None
    table = table.map(str.strip).set_axis(table.index + skipped + 1)
    filled = table.to_numpy() != ""
    table = table.loc[filled.any(axis=1), filled.any(axis=0)]
    names = pd.Index([name or f"unnamed {i + 1}" for i, name in enumerate(table.iloc[0])])
    if names.has_duplicates:
        raise InputError(f"{path}: two columns are called {names[names.duplicated()][0]!r}; rename one")
    table = table.iloc[1:].set_axis(names, axis=1)
    if (again := (table.to_numpy() == names.to_numpy()).all(axis=1)).any():
        raise InputError(f"{path}: line {table.index[again][0]} repeats the header; remove it")
    table.attrs["delimiter"] = delimiter
    return table


def _find_header(path: Path, text: str, label: str) -> tuple[int, str]:
    """The header is the line that names the label among the most other columns. That gives the delimiter too."""
    lines = itertools.islice(io.StringIO(text[:10_000_000]), HEADER_LINES)
    readings = [
        ([cell for cell in _cells(line, delimiter) if cell.strip()], number, delimiter)
        for number, line in enumerate(lines)
        for delimiter in DELIMITERS
    ]
    if not readings:
        raise InputError(f"{path}: the file is empty")
    headers = [reading for reading in readings if fold(label) in map(fold, reading[0])]
    names, number, delimiter = max(headers or readings, key=lambda reading: len(reading[0]))
    if not headers:
        raise InputError(f"{path}: data.label: {unknown('column', label, [name.strip() for name in names])}")
    return number, delimiter


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # With the wrong delimiter, a wide line is one cell too long to read.
        return []


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{path}: it has more than the limit of {MAX_CELLS:,} cells")
