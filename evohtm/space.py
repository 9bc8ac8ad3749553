"""A space file: what to search, for what, and for how long."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from evohtm.errors import InputError
from evohtm.genes import Gene, Genes
from evohtm.inputs import Params, PathLike, Settings, plain, read_toml, unknown
from evohtm.objectives import Objective
from evohtm.rules import Rule

BUILT_IN = ("stability", "forgetting")
RESERVED = ("score", "feasible", "trial", "generation", "seed", "status", "seconds", "confirmed")
"""The columns that exported records have of their own."""
MAX_POPULATION = 10_000
MAX_GENES = 500
RULE_SAMPLE = 20_000

SpaceLike = PathLike | Mapping[str, Any]
"""A space file, a bundled name, or what a space file would hold."""


class SearchSettings(Settings):
    population: int = Field(8, ge=2, le=MAX_POPULATION)
    generations: int = Field(40, ge=1)
    selection: Literal["weighted", "pareto"] = "weighted"
    rules: list[str] = Field(default_factory=list)
    report_seeds: int = Field(10, ge=2, le=10_000)


class Limits(Settings):
    seconds: float = Field(3600, gt=0)
    memory_mb: float | None = Field(None, gt=0)


class Space(Settings):
    experiment: str | None = None
    command: list[str] | None = Field(None, min_length=1)
    argv: list[str] = Field(default_factory=list)
    fixed: Params = Field(default_factory=dict)
    genes: dict[str, Gene] = Field(default_factory=dict, max_length=MAX_GENES)
    objectives: dict[str, Objective] = Field(min_length=1)
    search: SearchSettings = Field(default_factory=SearchSettings)
    limits: Limits = Field(default_factory=Limits)
    data: Params | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.experiment and self.command:
            raise ValueError("give experiment or command, not both")
        for taken, owner in ((self.objectives, "an objective"), (self.fixed, "an entry of [fixed]")):
            if clash := next((name for name in self.genes if name in taken), None):
                raise ValueError(f"genes.{clash} has the name of {owner}; rename or remove one")
        try:
            json.dumps([self.fixed, self.data], allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("[fixed] and [data] take no dates, nan or inf; write those as strings") from None
        if self.genes and self.encoding and self.rules and not len(self.valid_points):
            raise ValueError(f"search.rules: none of {RULE_SAMPLE:,} random genomes meets them; narrow the ranges")
        if self.rules and (default := self.default_genome) and not self.valid(self.encoding.points([default]))[0]:
            raise ValueError("the default genome breaks search.rules; change one or the other")
        return self

    def changed(self, fixed: Mapping[str, Any] | None = None, **search: int | str | None) -> Self:
        """A copy with some parameters fixed, and those search settings replaced that are not None."""
        fixed, content = plain(fixed or {}), self.model_dump(exclude_unset=True)
        content["genes"] = {name: gene for name, gene in content.get("genes", {}).items() if name not in fixed}
        content["fixed"] = self.fixed | fixed
        content["search"] = self.search.model_dump() | {k: plain(v) for k, v in search.items() if v is not None}
        return self.parse(content, strict=True)

    @functools.cached_property
    def encoding(self) -> Genes:
        return Genes(self.genes, self.fixed)

    @functools.cached_property
    def rules(self) -> list[Rule]:
        return [Rule(text, [*self.genes, *self.fixed]) for text in self.search.rules]

    def valid(self, points: np.ndarray) -> np.ndarray:
        """Return which points meet the rules. A rule that mentions an inactive gene holds."""
        valid = np.ones(len(points), bool)
        if self.rules:
            columns = {name: [value] for name, value in self.fixed.items()} | self.encoding.values(points)
            inactive = ~self.encoding.active(points)
            for rule in self.rules:
                valid &= rule.holds(columns) | inactive[:, [name in rule.names for name in self.genes]].any(axis=1)
        return valid

    @functools.cached_property
    def valid_points(self) -> np.ndarray:
        """A fixed sample of the points that meet the rules."""
        points = self.encoding.snap(np.random.default_rng(0).random((RULE_SAMPLE, len(self.genes))))
        return points[self.valid(points)][:100]

    @property
    def default_genome(self) -> Params | None:
        """Each active gene's default, if all have one."""
        genome = {name: gene.nearest(gene.default) for name, gene in self.genes.items() if gene.has_default}
        points = self.encoding.points([genome])
        if any(
            active and name not in genome
            for name, active in zip(self.genes, self.encoding.active(points)[0], strict=True)
        ):
            return None
        return self.encoding.without_inactive([genome], points)[0]

    @property
    def needs_function(self) -> bool:
        """Whether the objective must be passed from Python."""
        return self.experiment is None and self.command is None

    @property
    def has_test_rows(self) -> bool:
        """Whether a built-in experiment keeps some rows of a table from the search."""
        return self.data is not None and self.experiment in BUILT_IN

    def probes(self) -> list[Params]:
        """Parameters that cover what the search may try: the centre, then each gene at each extreme."""
        if not self.genes:
            return [self.fixed]
        points = [np.full(len(self.genes), 0.5)]
        for column, gene in enumerate(self.genes.values()):
            for unit in gene.encode(np.arange(len(gene.choices))) if gene.choices else (0, 1):
                points.append(np.where(np.arange(len(self.genes)) == column, unit, 0.5))
        probes = np.array([*points, np.zeros(len(self.genes))])
        probes = np.concatenate([probes[self.valid(probes)], self.valid_points]) if self.rules else probes
        return [self.fixed | genome for genome in self.encoding.genomes(probes)]


def bundled_spaces() -> dict[str, Path]:
    package = Path(__file__).parent
    installed = package / "search_spaces"
    folder = installed if installed.is_dir() else package.parent / "search_spaces"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_space(name: PathLike) -> Path:
    """The file that a path or a bundled name stands for."""
    path = Path(name)
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return path
    if str(name) not in bundled_spaces():
        raise InputError(unknown("space", str(name), bundled_spaces()))
    return bundled_spaces()[str(name)]


def read_space(source: SpaceLike, **replacements: Any) -> tuple[Space, Path | None]:
    """Return a space and its file, if it has one. Each replacement that is not None takes the place of a key."""
    path = None if isinstance(source, Mapping) else find_space(source)
    content = read_toml(path) if path else plain(source)
    content |= {key: plain(value) for key, value in replacements.items() if value is not None}
    try:
        return Space.parse(
            content | ({"experiment": None} if callable(content.get("experiment")) else {}), strict=True
        ), path
    except InputError as error:
        raise InputError(f"{path}: {error}" if path else str(error)) from None
