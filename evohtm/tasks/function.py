"""A Python function as the experiment."""

import functools
import hashlib
import inspect
import os
import pickle
import random
import sys
import types
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from evohtm.errors import InputError
from evohtm.inputs import Params, file_digest
from evohtm.tasks.base import Experiment, Report
from evohtm.trial import Trial

MODULE = "module "
"""In a fingerprint, it precedes the path of a module that the objective has imported."""
_NOT_THE_USERS = Path(os.__file__).parent, Path(__file__).parents[1]


class UserFunction(Experiment):
    """Calls `function(params)`, with `seed` and `report` if it names them, and watches its modules under `root`."""

    def __init__(self, root: Path, data: Path | None) -> None:
        self.root, self.data, self.seen_modules = root, data, set[str]()
        self.fingerprint = {"data": file_digest(data)} if data else {}

    def load(self) -> Callable[..., Any]:
        """Return the function. This is called in the worker."""
        raise NotImplementedError

    def digest(self, part: str) -> str | None:
        return file_digest(self.root / part.removeprefix(MODULE)) if part.startswith(MODULE) else super().digest(part)

    def prepare(self, params: Params, announce: Callable[[str], None]) -> Any:
        self.seen_modules = set(sys.modules)
        seed_global_generators(0)
        self.function = self.load()
        self.positional_seed, self.keywords = _extra_arguments(self.function)

    def run(self, params: Params, trial: Trial, report: Report) -> Any:
        seed_global_generators(trial.seed)
        params = params | ({"data": str(self.data)} if self.data else {})
        keywords = {name: trial.seed if name == "seed" else report for name in self.keywords}
        return self.function(params, *[trial.seed] * self.positional_seed, **keywords)

    def newly_imported(self) -> dict[str, str]:
        if len(sys.modules) == len(self.seen_modules):
            return {}
        names, self.seen_modules = set(sys.modules) - self.seen_modules, set(sys.modules)
        files = {inspect.getattr_static(sys.modules.get(name), "__file__", None) for name in names}
        paths = [Path(os.path.abspath(file)) for file in files if isinstance(file, str)]  # noqa: PTH100
        return {f"{MODULE}{path.relative_to(self.root)}": file_digest(path) for path in paths if self.watches(path)}

    def watches(self, path: Path) -> bool:
        """Whether a module lies under `root`, and is not part of an environment there."""
        return path.is_relative_to(self.root) and not _is_installed(path)


class Function(UserFunction):
    """A function of the calling program, such as a lambda or a closure. Workers get a copy of it."""

    def __init__(self, function: Callable[..., Any], root: Path, data: Path | None) -> None:
        super().__init__(root, data)
        digest = hashlib.sha256("".join(_describe(function, set())).encode(errors="replace")).hexdigest()
        self.fingerprint["objective function"] = digest
        module = sys.modules.get(name := getattr(function, "__module__", None) or "")
        if by_value := module and not PathFinder.find_spec(name.partition(".")[0]):  # A worker could not import it.
            cloudpickle.register_pickle_by_value(module)
        try:
            self.pickled = cloudpickle.dumps(function)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the objective cannot be sent to a worker ({error}); create that inside it") from None
        finally:
            if by_value:
                cloudpickle.unregister_pickle_by_value(module)

    def load(self) -> Callable[..., Any]:
        if self.working_folder and self.working_folder.is_dir():
            os.chdir(self.working_folder)
        return pickle.loads(self.pickled)


def _extra_arguments(function: Callable[..., Any]) -> tuple[bool, list[str]]:
    """Return whether a function's second argument is the seed, and which of "seed" and "report" it takes by name."""
    signature = inspect.signature(function)
    others = list(signature.parameters.values())[1:]
    keywords, positional_seed = [p.name for p in others if p.name in ("seed", "report")], False
    if others and (second := others[0]).kind <= second.VAR_POSITIONAL and second.name != "report":
        like_a_seed = second.default is second.empty or "seed" in second.name or second.name == "random_state"
        positional_seed = second.name == "seed" or (like_a_seed and "seed" not in keywords)
    keywords = [name for name in keywords if name != "seed" or not positional_seed]
    try:
        signature.bind({}, *[0] * positional_seed, **dict.fromkeys(keywords))
    except TypeError:
        raise InputError("the objective must take params and, if it wants them, seed and report") from None
    return positional_seed, keywords


def _describe(value: Any, seen: set[int]) -> Iterator[str]:
    """Yield what a function's results depend on: its code, and the functions, constants and arrays that it uses."""
    if isinstance(value, str | bytes | int | float | np.generic | None):
        yield repr(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield hashlib.sha256(value.tobytes()).hexdigest()
    elif id(value) not in seen:
        parts: list[Any] = []
        if isinstance(value, tuple):
            parts = list(value)
        elif isinstance(value, functools.partial):
            parts = [value.func, value.args, *value.keywords.items()]
        elif isinstance(value, types.CodeType):
            parts = [value.co_code, value.co_names, value.co_consts]
        elif isinstance(value, types.MethodType):
            parts = [value.__func__]
        elif isinstance(value, types.FunctionType) and not _is_installed(Path(value.__code__.co_filename)):
            seen.add(id(value))
            used = [value.__globals__.get(name) for name in _names(value.__code__)]
            parts = [value.__code__, value.__defaults__, *used, *inspect.getclosurevars(value).nonlocals.values()]
        for part in parts:
            yield from _describe(part, seen)


def _names(code: types.CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for part in code.co_consts if isinstance(part, types.CodeType) for name in _names(part)),
    ]


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(map(path.is_relative_to, _NOT_THE_USERS))


def seed_global_generators(seed: int) -> None:
    """Seed `random` and `numpy.random`, for an objective that draws from them."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
