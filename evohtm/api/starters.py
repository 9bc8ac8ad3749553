"""`--start-from`: the trials of an earlier run, and its best genomes or a table's, fitted to a new space."""

import contextlib
import itertools
from pathlib import Path

import numpy as np

from evohtm.errors import InputError
from evohtm.genes import exact_key
from evohtm.inputs import Params, PathLike, flatten, read_records
from evohtm.objectives import Fitness
from evohtm.observer import Observer
from evohtm.reporting.formats import records
from evohtm.reporting.run import Run
from evohtm.space import Space
from evohtm.storage import store
from evohtm.tasks.problem import Problem
from evohtm.trial import Trial


def inherit_trials(folder: Path, problem: Problem, observer: Observer) -> list[Trial]:
    """Return the earlier run's trials that this run could have made: the same objective on the same parameters."""
    run, space = store.read(folder), problem.space
    before, fingerprint = run.record.space, run.record.fingerprint
    same = all(getattr(before, key) == getattr(space, key) for key in ("command", "argv"))
    same &= (before.experiment or "").rpartition(":")[2] == (space.experiment or "").rpartition(":")[2]
    same &= all(problem.experiment.digest(part) == digest for part, digest in fingerprint.items())
    same &= problem.experiment.fingerprint.keys() <= fingerprint.keys()
    trials: list[Trial] = []
    for trial in [*run.having("inherited"), *run.trials] if same else ():
        if trial.status == "ok" and all(isinstance(trial.metrics.get(name), float) for name in space.objectives):
            with contextlib.suppress(InputError):
                genome = space.genome_of(params := before.fixed | trial.genome)
                if exact_key(space.fixed | genome) == exact_key(params):
                    curve = trial.curve if next(iter(before.objectives)) == next(iter(space.objectives)) else ()
                    trials.append(trial._replace(genome=genome, purpose="inherited", generation=-1, curve=curve))
    valid = space.valid(space.encoding.points([trial.genome for trial in trials]))
    trials = [trial._replace(number=-1 - n) for n, trial in enumerate(itertools.compress(trials, valid))]
    if trials:
        observer.note(f"{len(trials):,} trials of {folder} count here too, since they measured the same thing.")
    return trials


def read_starters(source: PathLike, space: Space, observer: Observer) -> list[Params]:
    """Return the best genomes of a run or a table, for at most half of the first population."""
    count = space.search.population // 2
    rows = records(Run(source).top(count)) if Path(source).is_dir() else read_records(source)
    rows = [flatten(row, space.genes) for row in rows]
    rows = _best_first(rows, space)
    if not rows or not rows[0].keys() & space.genes.keys():
        raise InputError(f"--start-from: {source} has no result with any of the genes {', '.join(space.genes)}")

    centre = space.encoding.values(np.full((1, len(space.genes)), 0.5))
    notes: dict[str, str] = {}
    starters: list[Params] = [{} for _ in rows[:count]]
    for starter, row in zip(starters, rows, strict=False):
        for name, gene in space.genes.items():
            try:
                starter[name] = gene.nearest(row[name])
                if not gene.choices and starter[name] != row[name]:
                    notes.setdefault(name, f"{name} = {row[name]} is clipped to {starter[name]}, to fit its new range.")
            except KeyError, ValueError:
                if row.get(name) not in (None, "") and not gene.choices:
                    raise InputError(f"--start-from: {source}: {name} should be a number, not {row[name]!r}") from None
                starter[name] = gene.nearest(gene.default) if gene.has_default else centre[name][0]
                if not gene.when:
                    notes.setdefault(name, f"{source} has no usable {name}, so it starts at {starter[name]}.")
    for note in notes.values():
        observer.note(note)
    return space.encoding.without_inactive(starters, space.encoding.points(starters))


def _best_first(rows: list[Params], space: Space) -> list[Params]:
    """Sort rows by their scores or else by the space's objectives. A recommended genome stays first."""

    def number(row: Params, name: str) -> float:
        return row[name] if isinstance(row.get(name), int | float) else np.nan

    fitness = Fitness.of(space.objectives, [{name: number(row, name) for name in space.objectives} for row in rows])
    if any("score" in row for row in rows):
        infeasible = [row.get("feasible") is False for row in rows]
        fitness = fitness._replace(
            score=np.array([number(row, "score") for row in rows]), violation=np.array(infeasible)
        )
    elif np.isnan(fitness.score).all():
        return rows
    order = [row for row in fitness.ranking() if not np.isnan(fitness.score[row])]
    return [rows[row] for row in sorted(order, key=lambda row: not (row == 0 and rows[0].get("confirmed") is True))]
