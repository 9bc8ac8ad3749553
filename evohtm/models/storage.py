"""Models on disk: a NumPy archive of plain arrays, one of them a JSON header. No pickle."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from evohtm.errors import InputError
from evohtm.inputs import Params, PathLike, read_records
from evohtm.outputs import replacing

FORMAT = 1

Contents = dict[str, Any]
"""Named arrays, and anything that JSON can hold."""


def restore(arrays: Mapping[str, np.ndarray], contents: Contents) -> None:
    """Fill each array from the stored one of its name, which must be of the same size."""
    for name, array in arrays.items():
        array[...] = contents[name].reshape(array.shape)


class Storable:
    """A model that is built from an exported table, and saved and loaded whole."""

    @classmethod
    def from_table(cls, table: PathLike | Mapping[str, Any], **overrides: Any) -> Self:
        """A new model with the parameters of an exported table. Entries that it has no use for are skipped."""
        values = table if isinstance(table, Mapping) else read_records(table)[0]
        known: Params = {name: values[name] for name in cls.parameter_names() if name in values}
        if not known:
            raise InputError(f"{table}: it has no parameter of {cls.__name__}")
        return cls(**known | overrides)

    def save(self, path: PathLike) -> None:
        contents = self.contents()
        arrays = {name: value for name, value in contents.items() if isinstance(value, np.ndarray)}
        header = {name: value for name, value in contents.items() if name not in arrays}
        text = json.dumps({"format": FORMAT, "model": type(self).__name__} | header, default=lambda v: v.tolist())
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, header=np.array(text), **arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        try:
            with np.load(path, allow_pickle=False) as archive:
                contents = dict(archive) | json.loads(str(archive["header"]))
            if contents["format"] > FORMAT:
                raise InputError(f"{path}: a newer evohtm saved this model; upgrade evohtm to load it")
            if contents["model"] != cls.__name__:
                raise InputError(f"{path}: this is a {contents['model']}; use {contents['model']}.load")
            return cls.from_contents(contents)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path}: this is not a saved model, or it is damaged ({error})") from None

    @classmethod
    def parameter_names(cls) -> list[str]:
        raise NotImplementedError

    def contents(self) -> Contents:
        raise NotImplementedError

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        raise NotImplementedError
