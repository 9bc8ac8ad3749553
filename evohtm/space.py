"""A space file: what to search, for what, and for how long."""

import functools
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from evohtm.errors import InputError
from evohtm.genes import Gene, Genes
from evohtm.inputs import Params, PathLike, Settings, plain, read_toml, unknown
from evohtm.objectives import Objective
from evohtm.rules import Rule

PAPERS, SERIES = ("stability", "forgetting"), ("anomaly", "forecast")
BUILT_IN = (*PAPERS, *SERIES, "views")
RESERVED = ("score", "feasible", "trial", "generation", "seed", "status", "seconds", "confirmed")
"""The columns that exported records have of their own."""
MAX_POPULATION = 10_000
MAX_GENES = 500
GENETIC_POPULATION = 40
"""Without a surrogate, a population must be large enough to keep its variety."""
MAX_CHECKS = 4
"""Each check has one chance in 40 of passing a genome that just misses a constraint."""
EARLY_GENERATIONS = 12
"""While there are few results, each new one changes the model much, so batches are smaller."""
RULE_SAMPLE = 20_000

SpaceLike = PathLike | Mapping[str, Any]
"""A space file, a bundled name, or what a space file would hold."""


class SearchSettings(Settings):
    strategy: Literal["screened", "genetic"] = "screened"
    population: int = Field(8, ge=2, le=MAX_POPULATION)
    generations: int = Field(40, ge=1)
    trials: int | None = Field(None, ge=1)
    """If it is set, it is the budget in place of `generations`."""
    lag: int | None = Field(None, ge=0, le=100_000)
    selection: Literal["weighted", "pareto"] = "weighted"
    rules: list[str] = Field(default_factory=list)
    report_seeds: int = Field(10, ge=2, le=10_000)

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        genetic = isinstance(given, dict) and given.get("strategy") == "genetic"
        return {"population": GENETIC_POPULATION} | given if genetic else given

    def batch(self, number: int) -> range:
        """Return the trials that are bred together with this one.

        If a surrogate screens them, that is half a generation or, early on and with the default lag, a quarter.
        """
        generation, place = divmod(number, self.population)
        parts = 4 if generation < EARLY_GENERATIONS and self.lag is None and self.population >= 8 else 2
        if not generation or self.population < 4 or self.strategy == "genetic":
            parts = 1
        part, start = place * parts // self.population, number - place
        return range(*(start + math.ceil(n * self.population / parts) for n in (part, part + 1)))

    def bred_from(self, number: int) -> int:
        """Return how many trials, from the first on, must have finished before this one is bred.

        By default only the batch before it may still be running. It never depends on the workers, so neither do the
        results.
        """
        start = self.batch(number).start
        if self.lag is not None:
            return self.batch(max(0, start - self.lag)).start
        return max(min(start, self.population), self.batch(max(0, start - 1)).start)


class Budget(NamedTuple):
    """The most evaluations that each stage of a run may take."""

    search: int
    race: int
    check_seeds: int
    checks: int
    """How many sets of those seeds may be run, besides the default genome's."""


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
        except TypeError, ValueError:
            raise ValueError("[fixed] and [data] take no dates, nan or inf; write those as strings") from None
        if self.genes and self.encoding and self.rules and not len(self.valid_points):
            raise ValueError(f"search.rules: none of {RULE_SAMPLE:,} random genomes meets them; narrow the ranges")
        if self.rules and (default := self.default_genome) and not self.valid(self.encoding.points([default]))[0]:
            raise ValueError("the default genome breaks search.rules; change one or the other")
        return self

    def changed(self, fixed: Mapping[str, Any] | None = None, **search: int | str | None) -> Self:
        """Return a copy with some parameters fixed, and those search settings replaced that are not None."""
        fixed, content = plain(fixed or {}), self.model_dump(exclude_unset=True)
        content["genes"] = {name: gene for name, gene in content.get("genes", {}).items() if name not in fixed}
        content["fixed"] = self.fixed | fixed
        content["search"] = self.search.model_dump() | {k: plain(v) for k, v in search.items() if v is not None}
        if search.get("generations") is not None and search.get("trials") is None:
            content["search"]["trials"] = None
        return self.parse(content, strict=True)

    @property
    def budget(self) -> Budget:
        """With `trials`, choosing the winner takes at most a quarter of them, or a third under constraints."""
        size, trials, seeds = self.search.population, self.search.trials, self.search.report_seeds
        default, constrained = self.default_genome is not None, any(o.constrains for o in self.objectives.values())
        if trials is None:
            return Budget(self.search.generations * size, size, seeds * (default or constrained), MAX_CHECKS)
        reserve, checks = trials // (3 if constrained else 4), 1 + constrained
        race, seeds = 0, min(seeds, reserve // (checks + default)) if default or constrained else 0
        if seeds < 2 and (default or constrained):  # The race must stand in for the check.
            race, seeds = min(size, reserve), 0
        return Budget(trials - race - seeds * (checks + default), race, seeds, checks)

    @property
    def seeks_front(self) -> bool:
        return self.search.selection == "pareto" and len(self.objectives) > 1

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
        early = points[: RULE_SAMPLE // 20]  # These are usually enough, and rules are slow.
        early = early[self.valid(early)]
        return (early if len(early) >= 100 else points[self.valid(points)])[:100]

    @property
    def default_genome(self) -> Params | None:
        """Each active gene's default, if all have one."""
        try:
            return self.genome_of({name: gene.default for name, gene in self.genes.items() if gene.has_default})
        except InputError:
            return None

    @property
    def needs_function(self) -> bool:
        """Whether the objective must be passed from Python."""
        return self.experiment is None and self.command is None

    @property
    def has_test_rows(self) -> bool:
        """Whether a built-in experiment keeps some rows of a table or of time series from the search."""
        return self.experiment in SERIES or (self.data is not None and self.experiment in BUILT_IN)

    def genome_of(self, params: Mapping[str, Any]) -> Params:
        """Return the genes among some parameters. Raises InputError unless they are a genome of this space."""
        genome = {name: plain(params[name]) for name in self.genes if name in params}
        for name, value in genome.items():
            if not self.genes[name].allows(value):
                raise InputError(f"{name} should be {self.genes[name]}, not {value!r}")
        points = self.encoding.points([genome])
        for name, active in zip(self.genes, self.encoding.active(points)[0], strict=True):
            if active and name not in genome:
                raise InputError(f"{name} is missing")
        return self.encoding.without_inactive([{n: self.genes[n].nearest(v) for n, v in genome.items()}], points)[0]

    def probes(self) -> list[Params]:
        """Return parameters that cover what the search may try: the centre, then each gene at each extreme."""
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
    """Return the file that a path or a bundled name stands for."""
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
