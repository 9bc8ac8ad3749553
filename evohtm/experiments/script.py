"""A function in the user's own file as the experiment."""

import copy
import hashlib
import inspect
import os
import random
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from evohtm.errors import InputError
from evohtm.experiments.base import Experiment
from evohtm.inputs import Params, flatten, read_bytes, unflatten, unknown


class Script(Experiment):
    """Calls `function(params, seed)`, or `main(parameters, argv, verbose)` as htm.core's optimiser does.

    The file is read once. Workers get its text, so that neither an edit nor another machine changes it.
    """

    def __init__(self, path: Path, function: str, data: Path | None, objective: str) -> None:
        self.path, self.function, self.data, self.objective = path.resolve(), function, data, objective
        self.source = read_bytes(path)
        try:
            compile(self.source, path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{path}: not valid Python: {error}") from None
        self.fingerprint = {"objective file": hashlib.sha256(self.source).hexdigest()}
        if data:
            self.fingerprint["data"] = _digest(data)

    def prepare(self, params: Params, announce: Callable[[str], None]) -> Any:
        if self.path.parent.is_dir():
            os.chdir(self.path.parent)
        module = self._import()
        functions = {name: value for name, value in vars(module).items() if callable(value)}
        if self.function not in functions:
            raise InputError(f"{self.path}: {unknown('function', self.function, functions)}")
        self.call = functions[self.function]
        self.template = getattr(module, "default_parameters", None) if self.function == "main" else None
        if self.template is None:
            self._check_signature()
            return None
        for name in params.keys() - flatten(self.template).keys():
            raise InputError(f"{self.path}: {unknown('parameter', name, flatten(self.template))}")
        return unflatten(self.template, {name: _plain(leaf) for name, leaf in flatten(self.template).items()})

    def _import(self) -> types.ModuleType:
        name = self.path.stem if self.path.stem not in sys.modules else f"{self.path.stem}_objective"
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(self.path)
        sys.argv = [str(self.path)]
        sys.path.insert(0, str(self.path.parent))
        exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
        return module

    def _check_signature(self) -> None:
        try:
            inspect.signature(self.call).bind({}, 0)
        except TypeError:
            raise InputError(f"{self.path}: {self.function} must take two arguments, params and seed") from None

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Any:
        if self.template is None:
            return self.call(params | ({"data": str(self.data)} if self.data else {}), seed)
        random.seed(seed)  # Such a module takes no seed, so this is as near as it can come to one.
        np.random.seed(seed % 2**32)
        parameters = unflatten(copy.deepcopy(self.template), params)
        return {self.objective: self.call(parameters=parameters, argv=[], verbose=False)}


def _plain(leaf: Any) -> Any:
    """A default as JSON can hold it, or None."""
    leaf = leaf.item() if isinstance(leaf, np.generic) else leaf
    return leaf if isinstance(leaf, str | int | float | list | tuple | dict) else None


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check data.path") from None
