"""A function in the user's own file as the experiment."""

import copy
import hashlib
import importlib
import inspect
import os
import random
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evohtm.errors import InputError
from evohtm.inputs import Params, flatten, read_bytes, unflatten, unknown
from evohtm.tasks.base import Experiment

MODULE = "module "
"""In a fingerprint, it precedes the path of a module that the objective has imported."""


class Script(Experiment):
    """Calls `function(params, seed)`, or `main(parameters, argv, verbose)` as htm.core's optimiser does.

    The file is read once. Workers get its text, so that neither an edit nor another machine changes it.
    """

    def __init__(self, path: Path, function: str, data: Path | None, objective: str, argv: Sequence[str]) -> None:
        self.path, self.function, self.data, self.objective = path.resolve(), function, data, objective
        self.source, self.argv = read_bytes(path), list(argv)
        try:
            compile(self.source, path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{path}: not valid Python: {error}") from None
        self.fingerprint = {"objective file": hashlib.sha256(self.source).hexdigest()}
        if data:
            self.fingerprint["data"] = _digest(data)
            if not self.fingerprint["data"]:
                raise InputError(f"{data}: cannot read this file; check data.path")
        self.root = next(folder for folder in self.path.parents if not (folder / "__init__.py").exists())
        self.process_per_trial = function == "main" and b"default_parameters" in self.source
        self.seen_modules: set[str] = set()

    def digest(self, part: str) -> str | None:
        return _digest(self.root / part.removeprefix(MODULE)) if part.startswith(MODULE) else super().digest(part)

    def prepare(self, params: Params, announce: Callable[[str], None]) -> Any:
        folder = self.working_folder if self.process_per_trial and self.working_folder else self.path.parent
        if folder.is_dir():
            os.chdir(folder)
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
        self.seen_modules, sys.argv = set(sys.modules), [str(self.path), *self.argv]
        sys.path[:0] = dict.fromkeys(map(str, (self.root, self.path.parent)))
        _seed_global_generators(0)
        package = ".".join(self.path.parent.relative_to(self.root).parts)
        name = f"{package}.{self.path.stem}".removeprefix(".")
        try:
            if package:
                importlib.import_module(package)
            module = types.ModuleType(name if name not in sys.modules else f"{name}_objective")
            module.__file__, module.__package__, sys.modules[module.__name__] = str(self.path), package, module
            exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
        except SystemExit:
            raise InputError(
                f"{self.path}: it exits when it is imported. If it reads command-line arguments, give them after -- "
                "or as `argv` in the space"
            ) from None
        return module

    def _check_signature(self) -> None:
        try:
            inspect.signature(self.call).bind({}, 0)
        except TypeError:
            raise InputError(f"{self.path}: {self.function} must take two arguments, params and seed") from None

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Any:
        _seed_global_generators(seed)
        if self.template is None:
            return self.call(params | ({"data": str(self.data)} if self.data else {}), seed)
        parameters = unflatten(copy.deepcopy(self.template), params)
        return {self.objective: self.call(parameters=parameters, argv=list(self.argv), verbose=False)}

    def newly_imported(self) -> dict[str, str]:
        if len(sys.modules) == len(self.seen_modules):
            return {}
        names, self.seen_modules = set(sys.modules) - self.seen_modules, set(sys.modules)
        files = {inspect.getattr_static(sys.modules.get(name), "__file__", None) for name in names}
        paths = [Path(os.path.abspath(file)) for file in files if isinstance(file, str)]  # noqa: PTH100
        return {f"{MODULE}{path.relative_to(self.root)}": _digest(path) for path in paths if self._is_beside(path)}

    def _is_beside(self, path: Path) -> bool:
        """Whether a file lies in the objective's folder or package, and is not part of an environment there."""
        installed = "site-packages" in path.parts or "dist-packages" in path.parts or path.is_relative_to(_LIBRARY)
        return path.is_relative_to(self.root) and path != self.path and not installed and not path.is_relative_to(_OWN)


_LIBRARY, _OWN = Path(os.__file__).parent, Path(__file__).parents[1]


def _seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)


def _plain(leaf: Any) -> Any:
    """A default as JSON can hold it, or None."""
    leaf = leaf.item() if isinstance(leaf, np.generic) else leaf
    return leaf if isinstance(leaf, str | int | float | list | tuple | dict) else None


def _digest(path: Path) -> str:
    """Empty if the file cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
