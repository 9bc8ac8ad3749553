"""A space joined with its experiment, checked before any work starts."""

import contextlib
import importlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from evohtm.errors import InputError
from evohtm.inputs import NONE, Params, flatten, plain, unknown
from evohtm.objectives import Fitness
from evohtm.resources import WORKER_MEGABYTES, available_megabytes
from evohtm.space import BUILT_IN, PAPERS, RESERVED, Space, SpaceLike, read_space
from evohtm.tasks.base import Experiment
from evohtm.tasks.command import Command
from evohtm.tasks.function import Function
from evohtm.tasks.script import Script
from evohtm.trial import Trial

ObjectiveFunction = Callable[..., Any]


class Problem:
    """A space and the experiment that it names. `name` is what messages call it, and its paths start at `folder`."""

    def __init__(self, space: Space, name: str, folder: Path, function: ObjectiveFunction | None = None) -> None:
        self.space, self.name, self.folder = space, name, folder.resolve()
        try:
            for section, names in (("genes", space.genes), ("objectives", space.objectives)):
                if clash := next((name for name in names if name in RESERVED), None):
                    raise InputError(f"{section}.{clash} has the name of a column of exported records; rename it")
            self.experiment = _build_experiment(space, folder, function)
            if self.experiment.data_settings:
                self.space = space.model_copy(update={"data": self.experiment.data_settings})
            self.experiment.working_folder = Path.cwd()
            for objective in space.objectives:
                if self.experiment.metrics and objective not in self.experiment.metrics:
                    raise InputError(f"[objectives]: {unknown('metric', objective, self.experiment.metrics)}")
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    @classmethod
    def load(
        cls, source: SpaceLike, argv: Sequence[str] | None = None, experiment: ObjectiveFunction | str | None = None
    ) -> Self:
        """Read a space. `argv` and `experiment` replace its own."""
        experiment = source.get("experiment") if experiment is None and isinstance(source, Mapping) else experiment
        if isinstance(source, Mapping) and hasattr((data := source.get("data") or {}).get("path"), "to_csv"):
            source = {**source, "data": importlib.import_module("evohtm.data.frames").with_saved_frame(data)}
        space, path = read_space(source, argv=argv, experiment=experiment)
        function = experiment if callable(experiment) else None
        return cls(space, str(source) if path else "the space", path.parent if path else Path(), function)

    @property
    def descriptions(self) -> dict[str, str]:
        """Of every parameter that may be set."""
        fields = self.experiment.settings.model_fields if self.experiment.settings else {}
        known = dict.fromkeys([*self.space.fixed, *self.space.genes], "") | {
            n: f.description or "" for n, f in fields.items()
        }
        return known | {name: gene.description for name, gene in self.space.genes.items() if gene.description}

    def fix(self, sources: Mapping[str, Mapping[str, Any]]) -> None:
        """Fix parameters, whether the space fixed them, searched them or left them at their defaults.

        `sources` holds values by where they come from. A later source beats an earlier one.
        """
        known, fixed = self.descriptions, {}
        for origin, values in sources.items():
            for name, value in flatten(values, known).items():
                if name not in known:
                    raise InputError(f"{origin}: {unknown('parameter', name, known)}")
                fixed[name] = self._as_gene_would_have_it(name, value, origin)
            self.name += f" with {origin}" if values else ""
        self.space = self.space.changed(fixed)

    def _as_gene_would_have_it(self, name: str, value: Any, origin: str) -> Any:
        """Convert a fixed value to its gene's type. The gene's range does not bind it."""
        gene, value = self.space.genes.get(name), plain(value)
        if gene is None:
            return None if value == NONE and self.space.fixed.get(name, NONE) is None else value
        if gene.choices:
            if all(type(number) in (int, float) for number in (value, *gene.choices)):
                return value
            with contextlib.suppress(ValueError):
                return gene.nearest(value)
            raise InputError(f"{origin}: {unknown(f'choice of {name}', str(value), map(str, gene.choices))}")
        if type(value) not in (int, float) or not math.isfinite(value) or (gene.integer and value % 1 != 0):
            raise InputError(
                f"{origin}: {name} should be {'an integer' if gene.integer else 'a number'}, not {value!r}"
            )
        return int(value) if gene.integer else float(value)

    def check(self, candidates: Iterable[Params]) -> None:
        """Raise InputError unless all of these parameters make sense and at least one set fits in memory."""
        needs = []
        try:
            for params in candidates:
                self.experiment.check(params)
                needs.append(self.experiment.known_metrics(params).get("memory_mb", 0))
        except InputError as error:
            hint = "; a gene for it needs integer = true" if "valid integer" in str(error) and self.space.genes else ""
            raise InputError(f"{self.name}: {error}{hint}") from None
        if min(needs) > self.memory_limit:
            limit = "limits.memory_mb" if self.space.limits.memory_mb else "the memory that is available"
            raise InputError(
                f"{self.name}: the model needs {min(needs):,.0f} MB, above {limit} ({self.memory_limit:,.0f} MB)"
            )

    @property
    def memory_limit(self) -> float:
        return self.space.limits.memory_mb or available_megabytes()

    @property
    def worker_megabytes(self) -> float:
        """What one worker may come to need."""
        model = max(self.experiment.known_metrics(params).get("memory_mb", 0) for params in self.space.probes())
        if model:
            return min(self.memory_limit, WORKER_MEGABYTES + 2 * model)
        return self.space.limits.memory_mb or 2 * WORKER_MEGABYTES

    def refusal(self, trial: Trial) -> Trial | None:
        """Return the trial as finished, if its genome is known to be invalid or to break a constraint."""
        try:
            known = self.experiment.known_metrics(self.space.fixed | trial.genome)
        except InputError as error:
            return trial.failing("error", str(error))
        if known and Fitness.of(self.space.objectives, [known]).violation[0]:
            values = ", ".join(f"{name} = {value:.4g}" for name, value in known.items())
            return trial.failing("refused", f"{values} breaks a constraint")._replace(metrics=known)
        return None


def _build_experiment(space: Space, folder: Path, function: ObjectiveFunction | None) -> Experiment:
    name, data = space.experiment, space.data
    if name in BUILT_IN:
        if space.argv:
            raise InputError(f"argv is for your own objective; {name} takes no arguments")
        # Each is imported only if it is needed, since Numba and pandas are slow to import.
        module = importlib.import_module(
            f"evohtm.tasks.{name}{'_table' if data is not None and name in PAPERS else ''}"
        )
        return module.build(space, folder)
    if data is not None and (data.keys() != {"path"} or not isinstance(data["path"], str)):
        raise InputError("with your own objective, [data] takes a path and nothing else")
    if (path := (folder / data["path"]).resolve() if data else None) and not path.is_file():
        raise InputError(f"{path}: there is no such file; check data.path")
    if space.command:
        return Command([*space.command, *space.argv], [*space.genes, *space.fixed], folder, path)
    if name is None:
        if function is None:
            raise InputError("experiment is missing; add it or a command, or pass experiment=function from Python")
        return Function(function, folder.resolve(), path)
    where, _, attribute = name.rpartition(":")
    if not where or not attribute.isidentifier():
        raise InputError(f'{unknown("experiment", name, BUILT_IN)} (your own is written "my_model.py:evaluate")')
    return Script(where, attribute, folder, path, space.argv)
