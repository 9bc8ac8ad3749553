"""A space joined with its experiment, checked before any work starts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from evohtm.errors import InputError
from evohtm.execution.assignment import Assignment
from evohtm.inputs import Params, PathLike, flatten, unknown
from evohtm.resources import WORKER_MEGABYTES, available_megabytes
from evohtm.space import RESERVED, Space, find_space, load_space
from evohtm.tasks.catalog import build_experiment

SpaceLike = PathLike | Mapping[str, Any]
"""A space file, a bundled name, or what a space file would hold."""


class Problem:
    """`name` is what messages call the space, and `folder` is where its paths start."""

    def __init__(self, space: Space, name: str, folder: Path) -> None:
        self.space, self.name, self.folder = space, name, folder.resolve()
        try:
            self.experiment = build_experiment(space.experiment, space.data, space.objectives, folder, space.argv)
            self.experiment.working_folder = Path.cwd()
            for objective in space.objectives:
                if self.experiment.metrics and objective not in self.experiment.metrics:
                    raise InputError(f"[objectives]: {unknown('metric', objective, self.experiment.metrics)}")
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    @classmethod
    def load(cls, source: SpaceLike, argv: Sequence[str] | None = None) -> Self:
        """`argv` replaces the space's own."""
        if isinstance(source, Mapping):
            space, name, folder = Space.parse(source, strict=True), "the space", Path()
        else:
            space, name, folder = load_space(path := find_space(source)), str(source), path.parent
        return cls(space if argv is None else space.model_copy(update={"argv": list(argv)}), name, folder)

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
        """The gene's type holds for a fixed value too. Its range does not."""
        gene, value = self.space.genes.get(name), value.item() if hasattr(value, "item") else value
        if gene is None:
            return value
        if gene.choices:
            numeric = all(type(number) in (int, float) for number in (value, *gene.choices))
            if gene.nearest(value) is None and not numeric:
                raise InputError(f"{origin}: {unknown(f'choice of {name}', str(value), map(str, gene.choices))}")
            return value if numeric else gene.nearest(value)
        if gene.nearest(value) is None or math.isinf(value) or (gene.integer and value % 1 != 0):
            raise InputError(
                f"{origin}: {name} should be {'an integer' if gene.integer else 'a number'}, not {value!r}"
            )
        return int(value) if gene.integer else float(value)

    def check(self, candidates: Iterable[Params]) -> None:
        """All of these parameters must make sense, and at least one set must fit in memory."""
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

    def assignment(self) -> Assignment:
        space = self.space
        names = list(space.objectives), [*space.genes, *RESERVED]
        return Assignment(self.experiment, space.fixed, space.probes()[0], *names, **space.limits.model_dump())
