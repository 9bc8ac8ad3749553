"""Files that are no plain text: archives, workbooks, Parquet and NumPy arrays."""

import bz2
import gzip
import importlib
import lzma
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from evohtm.errors import InputError

MAX_FILE_MB = 1500
MAX_CELLS = 100_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def require_small(size: int, cells: int = 0) -> None:
    """Raise InputError if a table of so many bytes or cells is past the limits."""
    if size > MAX_FILE_MB * 1e6 or cells > MAX_CELLS:
        raise InputError(f"unpacked, it passes the limit of {MAX_FILE_MB:,} MB or {MAX_CELLS:,} cells")


def _only(members: list[Any], name: Callable[[Any], str]) -> Any:
    files = [member for member in members if not Path(name(member)).name.startswith(".")]
    if len(files) != 1:
        raise InputError(f"the archive holds {len(files)} files; unpack it and name the table")
    return files[0]


def _open_packed(path: Path) -> tuple[IO[bytes], str] | None:
    """Return the one file in a compressed file or an archive, with its name."""
    match path.suffix.lower():
        case ".zip":
            zipped = zipfile.ZipFile(path)
            member = _only([m for m in zipped.infolist() if not m.is_dir()], lambda m: m.filename)
            return zipped.open(member), member.filename
        case ".tar":
            tar = tarfile.TarFile(path)
            entry = _only([m for m in tar if m.isfile()], lambda m: m.name)
            return tar.extractfile(entry), entry.name  # type: ignore[return-value]
        case ".zst":
            return importlib.import_module("zstandard").open(path), path.stem
        case ".gz" | ".bz2" | ".xz" as suffix:
            return {".gz": gzip, ".bz2": bz2, ".xz": lzma}[suffix].open(path), path.stem
    return None


def unpack(path: Path, scratch: Path) -> Path:
    """Return the file itself or, if it is compressed, an unpacked copy in `scratch`."""
    require_small(path.stat().st_size)
    for depth in range(2):  # Such as .tar.gz.
        if packed := _open_packed(path):
            path, cells = scratch / f"{depth}-{Path(packed[1]).name}", 0
            with packed[0] as source, path.open("wb") as copy:
                while block := source.read(2**22):
                    cells += block.count(b",") + block.count(b"\n")
                    require_small(copy.tell() + copy.write(block), cells)
    if path.suffix.lower() in (*WORKBOOKS, ".npz") and zipfile.is_zipfile(path):
        require_small(sum(member.file_size for member in zipfile.ZipFile(path).infolist()))
    return path


def sheet_as_text(path: Path, sheet: str | None, copy: Path) -> tuple[str, list[str]]:
    """Write a workbook's sheet to `copy` as CSV. Returns its name, and those of all sheets."""
    with pd.ExcelFile(path) as book:
        cells = pd.read_excel(
            book, sheet := sheet or str(book.sheet_names[0]), header=None, dtype=object, na_filter=False
        )
        cells.to_csv(copy, header=False, index=False)
        return sheet, list(map(str, book.sheet_names))


def read_parquet(path: Path) -> pd.DataFrame:
    """Read a Parquet file."""
    size = importlib.import_module("pyarrow.parquet").read_metadata(path)
    require_small(0, size.num_rows * size.num_columns)
    return index_as_columns(pd.read_parquet(path))


def index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table with its index as columns if that has a name or holds dates, and otherwise without it."""
    return table.reset_index(drop=not (any(table.index.names) or table.index.dtype.kind == "M"))


def read_npz(path: Path) -> pd.DataFrame:
    """Read a NumPy archive."""
    return table_of_arrays(dict(np.load(path, allow_pickle=False)))


def table_of_arrays(arrays: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return `X` as the columns x0, x1 and so on, and each other array with a value per row as a column of its name."""
    arrays = {name: array.astype(array.dtype.newbyteorder("="), copy=False) for name, array in arrays.items()}
    if not (inputs := np.atleast_1d(arrays.pop("X", []))).size:
        raise InputError(f"it needs the arrays X and y, and has {', '.join(arrays) or 'none'}")
    if "y" in arrays and arrays["y"].size != len(inputs):
        raise InputError(f"y needs one value per row of X; the shapes are {arrays['y'].shape}, {inputs.shape}")
    require_small(0, inputs.size)
    table = pd.DataFrame(
        inputs.reshape(len(inputs), -1).view(np.uint8 if inputs.dtype == bool else inputs.dtype), copy=False
    ).add_prefix("x")
    others = {
        n: a.ravel().astype(str if a.dtype.kind == "S" else a.dtype) for n, a in arrays.items() if a.size == len(inputs)
    }
    whole = pd.concat([table, pd.DataFrame(others)], axis=1)
    whole.attrs["inputs"] = table.shape[1]  # Not their names: pandas copies `attrs` for each column that is used.
    if inputs.ndim in (3, 4) and inputs.dtype.kind in "biuf":
        whole.attrs["shape"] = list(inputs.shape[1:])
    return whole
