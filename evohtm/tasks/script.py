"""A function in the user's own file or module as the experiment."""

import copy
import hashlib
import importlib
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evohtm.errors import InputError
from evohtm.inputs import Params, flatten, read_bytes, unflatten, unknown
from evohtm.tasks.function import UserFunction


class Script(UserFunction):
    """Calls a function of a file, or its `main(parameters, argv, verbose)` as htm.core's optimiser does.

    `where` is a path from `folder`, or a module's dotted name. The file is read once. Workers get its text, so that
    neither an edit nor another machine changes it.
    """

    def __init__(self, where: str, name: str, folder: Path, data: Path | None, argv: Sequence[str]) -> None:
        module = None if where.endswith(".py") or (folder / where).is_file() else _find_module(where, folder)
        self.path, root = module or ((folder / where).resolve(), None)
        super().__init__(root or next(f for f in self.path.parents if not (f / "__init__.py").exists()), data)
        self.name, self.source, self.argv = name, read_bytes(self.path if module else folder / where), list(argv)
        try:
            compile(self.source, self.path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{self.path}: not valid Python: {error}") from None
        self.fingerprint["objective file"] = hashlib.sha256(self.source).hexdigest()
        self.process_per_trial = name == "main" and b"default_parameters" in self.source
        self.keeps_working_folder = self.process_per_trial or bool(module)
        self.template: Any = None

    def watches(self, path: Path) -> bool:
        return path != self.path and super().watches(path)

    def prepare(self, params: Params, announce: Callable[[str], None]) -> Any:
        super().prepare(params, announce)
        if self.template is None:
            return None
        for name in params.keys() - flatten(self.template).keys():
            raise InputError(f"{self.path}: {unknown('parameter', name, flatten(self.template))}")
        return unflatten(self.template, {name: _plain(leaf) for name, leaf in flatten(self.template).items()})

    def load(self) -> Callable[..., Any]:
        folder = self.working_folder if self.keeps_working_folder and self.working_folder else self.path.parent
        if folder.is_dir():
            os.chdir(folder)
        module = self._import()
        functions = {name: value for name, value in vars(module).items() if callable(value)}
        if self.name not in functions:
            raise InputError(f"{self.path}: {unknown('function', self.name, functions)}")
        if self.name == "main" and (template := getattr(module, "default_parameters", None)) is not None:
            self.template, main = template, functions["main"]
            return lambda params: main(
                parameters=unflatten(copy.deepcopy(template), params), argv=list(self.argv), verbose=False
            )
        return functions[self.name]

    def _import(self) -> types.ModuleType:
        sys.argv = [str(self.path), *self.argv]
        sys.path[:0] = dict.fromkeys(map(str, (self.root, self.path.parent)))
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


def _find_module(name: str, folder: Path) -> tuple[Path, Path]:
    """Return a module's file and the folder that its name starts from, without importing it."""
    top, *_ = parts = name.split(".")
    if all(map(str.isidentifier, parts)):
        spec = importlib.util.find_spec(top)
        installed = (
            [Path(place).parent for place in spec.submodule_search_locations or [spec.origin or ""]] if spec else []
        )
        for root in (folder.resolve(), Path.cwd(), *installed):
            for path in (root.joinpath(*parts).with_suffix(".py"), root.joinpath(*parts, "__init__.py")):
                if path.is_file():
                    return path, root
    raise InputError(f"there is no file or module {name!r} beside the space, in the working folder or installed")


def _plain(leaf: Any) -> Any:
    """Return a default as JSON can hold it, or None."""
    leaf = leaf.item() if isinstance(leaf, np.generic) else leaf
    return leaf if isinstance(leaf, str | int | float | list | tuple | dict) else None
