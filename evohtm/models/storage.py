"""Models on disk: a NumPy archive of plain arrays, one of them a JSON header. No pickle."""

import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from evohtm.errors import InputError
from evohtm.inputs import Params, PathLike, read_records
from evohtm.outputs import replacing

if TYPE_CHECKING:
    import pandas as pd  # Its annotation is quoted, or inspect.signature would fail.

FORMAT = 1

Contents = dict[str, Any]
"""Named arrays, and anything that JSON can hold."""

_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, EOFError, zipfile.BadZipFile, zlib.error)


def require(condition: Any, part: str) -> None:
    """Refuse a stored model whose `part` breaks a rule. Kernels check no index, so they must never see one."""
    if not condition:
        raise ValueError(f"its {part} cannot be right")


def restore(arrays: Mapping[str, np.ndarray], contents: Contents, finite: bool = True) -> None:
    """Fill each array from the stored one of its name, which must have the same size and type."""
    for name, array in arrays.items():
        require(contents[name].dtype == array.dtype, name)
        array[...] = contents[name].reshape(array.shape)
        require(not finite or array.dtype.kind != "f" or np.isfinite(array).all(), name)


def nested(parts: Mapping[str, Contents]) -> Contents:
    """Return the contents of several parts as one, with each part's name before its keys."""
    return {f"{name}/{key}": value for name, contents in parts.items() for key, value in contents.items()}


def part(contents: Contents, name: str) -> Contents:
    """Return one part of what `nested` joined."""
    return {key.removeprefix(f"{name}/"): value for key, value in contents.items() if key.startswith(f"{name}/")}


def _checksum(header: Contents, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


class Storable:
    """A model that is built from an exported table, and saved and loaded whole."""

    @classmethod
    def from_table(cls, table: "PathLike | Mapping[str, Any] | pd.DataFrame", **overrides: Any) -> Self:  # noqa: UP037
        """Build an untrained model from an exported `table`, with `overrides`. Entries of no use are skipped."""
        if isinstance(table, str | os.PathLike):
            values = read_records(table)[0]
        else:
            values = (
                dict(table)
                if isinstance(table, Mapping)
                else table.attrs.get("fixed", {}) | table.to_dict("records")[0]
            )
        known: Params = {name: values[name] for name in cls.parameter_names() if name in values}
        if not known:
            raise InputError(f"{table}: it has no parameter of {cls.__name__}")
        return cls(**known | overrides)

    def save(self, path: PathLike) -> None:
        """Write the model to `path`, as a NumPy archive without pickle."""
        contents = self.contents()
        arrays = {name: value for name, value in contents.items() if isinstance(value, np.ndarray)}
        header = {name: value for name, value in contents.items() if name not in arrays}
        header = json.loads(json.dumps(header, default=lambda value: value.tolist()))
        header |= {"format": FORMAT, "model": type(self).__name__}
        text = json.dumps(header | {"checksum": _checksum(header, arrays)})
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, header=np.array(text), **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the model that `save` wrote to `path`. It goes on exactly where it stopped."""
        try:
            with np.load(path, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(str(arrays.pop("header")))
            if header["format"] > FORMAT:
                problem = "a newer evohtm saved this model; upgrade evohtm to load it"
            elif header["model"] != cls.__name__:
                problem = f"this is a {header['model']}; use {header['model']}.load"
            else:
                checksum = header.pop("checksum", None)  # Release 0.1.0 wrote none.
                require(checksum is None or checksum == _checksum(header, arrays), "checksum")
                return cls.from_contents(arrays | header)
        except _DAMAGE as error:
            problem = f"this is not a saved model, or it is damaged ({error})"
        raise InputError(f"{path}: {problem}")

    @classmethod
    def parameter_names(cls) -> list[str]:
        raise NotImplementedError

    def contents(self) -> Contents:
        raise NotImplementedError

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        raise NotImplementedError
