"""The optimizer as a sampler for Optuna."""

import functools
import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from evohtm.genes import Gene
from evohtm.inputs import Params
from evohtm.optimizer import Optimizer
from evohtm.trial import Trial

try:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
    from optuna.trial import FrozenTrial, TrialState
except ImportError:
    raise ImportError("OptunaSampler needs Optuna; install evohtm with its extra `optuna`") from None


class OptunaSampler(optuna.samplers.BaseSampler):
    """Samples an Optuna study with evohtm's search, for one objective or several.

    It learns the space from the study's trials, and which parameters depend on which. It keeps nothing else, so
    threads, processes and a study that is loaded again all work.

    Args:
        seed: Decides every random choice. With None, each sampler differs.

    >>> study = optuna.create_study(sampler=OptunaSampler(seed=0))
    >>> study.optimize(lambda trial: (trial.suggest_float("x", -5, 5) - 2) ** 2, n_trials=40)
    >>> round(study.best_params["x"], 1)
    2.0
    """

    def __init__(self, *, seed: int | None = None) -> None:
        self.seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        self._lock = threading.Lock()
        self._bred: dict[str, list[Params]] = {}
        self._running: dict[tuple[str, int], Params] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), seed=self.seed), ()

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """Return nothing: a trial takes each parameter from its genome when the objective asks for it."""
        return {}

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, Any]) -> Params:
        """Return nothing, as the relative space is empty."""
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Return a parameter of this trial's genome or, if that has none that fits, a random value."""
        with self._lock:
            if (key := (study.study_name, trial.number)) not in self._running:
                bred = self._bred[study.study_name] = self._bred.get(study.study_name) or self._breed(
                    study, trial.number
                )
                self._running[key] = bred.pop(0)
            number = self._running[key].get(param_name)
        if not (gene := Gene.parse(_gene([param_distribution]))).allows(number):
            rng = np.random.default_rng([self.seed, trial.number, *param_name.encode()])
            number = gene.decode(np.array(rng.random())).item()
        return param_distribution.to_external_repr(gene.nearest(number))

    def after_trial(
        self, study: optuna.Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        """Forget the trial's genome, which the study now holds."""
        with self._lock:
            self._running.pop((study.study_name, trial.number), None)

    def _breed(self, study: optuna.Study, number: int) -> list[Params]:
        """Return the next few genomes, with each categorical parameter by its index."""
        trials = [t for t in study.get_trials(deepcopy=False) if t.state != TrialState.WAITING and t.number != number]
        finished = [trial for trial in trials if trial.state.is_finished()]
        if not (genes := _genes(finished)):
            return [{}]
        goals = [
            "min" if direction == optuna.study.StudyDirection.MINIMIZE else "max" for direction in study.directions
        ]
        objectives = {
            f"\0{index}": {"goal": goal, "weight": 1 / _spread(finished, index)} for index, goal in enumerate(goals)
        }
        search = {"selection": "pareto" if len(goals) > 1 else "weighted"}
        optimizer = Optimizer({"genes": genes, "objectives": objectives, "search": search}, seed=self.seed)
        for place, trial in enumerate(sorted(trials, key=lambda trial: not trial.state.is_finished())):
            genome = self._running.get((study.study_name, trial.number), {}) | _numbers(trial)
            genome = {
                name: value
                for name, value in genome.items()
                if name in genes and optimizer.space.genes[name].allows(value)
            }
            curve = [(step, value) for step, value in trial.intermediate_values.items() if math.isfinite(value)]
            ours = optimizer.add(
                Trial(place, genome, 0, generation=place // optimizer.space.search.population, curve=curve)
            )
            if trial.state == TrialState.PRUNED:
                optimizer.tell(ours._replace(status="stopped"))
            elif trial.state.is_finished():
                optimizer.tell(ours, trial.values and dict(zip(objectives, trial.values, strict=True)))
        return [optimizer.ask().genome for _ in range(len(trials), optimizer.space.search.batch(len(trials)).stop)]


def _numbers(trial: FrozenTrial) -> Params:
    """Return a trial's parameters, with each categorical one by its index."""
    return {name: trial.distributions[name].to_internal_repr(value) for name, value in trial.params.items()}


def _spread(trials: list[FrozenTrial], objective: int) -> float:
    """Return a unit for an objective, so that none outweighs the others."""
    values = [trial.values[objective] for trial in trials if trial.values and math.isfinite(trial.values[objective])]
    return max(float(np.subtract(*np.quantile(values, (0.75, 0.25)))), 1e-100) if len(set(values)) > 3 else 1.0


def _gene(distributions: list[BaseDistribution]) -> Params:
    """Return a gene that covers all the ranges that a parameter has had."""
    if isinstance(last := distributions[-1], CategoricalDistribution):
        return {"choices": list(range(len(last.choices)))}
    ranges = [each for each in distributions if isinstance(each, IntDistribution | FloatDistribution)]
    gene = {"low": min(each.low for each in ranges), "high": max(each.high for each in ranges), "log": ranges[-1].log}
    return gene | {"integer": isinstance(last, IntDistribution), "step": ranges[-1].step}


def _genes(trials: list[FrozenTrial]) -> dict[str, Params]:
    """Return a gene for each parameter of these trials, with a condition if another explains where it is absent."""
    distributions: dict[str, list[BaseDistribution]] = {}
    for trial in trials:
        for name, distribution in trial.distributions.items():
            distributions.setdefault(name, []).append(distribution)
    genes: dict[str, Params] = {}
    whole = [_numbers(trial) for trial in trials if trial.state != TrialState.FAIL]
    for name, seen in distributions.items():
        if all(distribution.single() for distribution in seen):
            continue
        when: Params = {}
        for parent, gene in genes.items() if any(name not in params for params in whole) else ():
            if (values := _values(Gene.parse(gene))) and not when:
                present, absent = ({p.get(parent) for p in whole if (name in p) == wanted} for wanted in (True, False))
                if present and None not in present and not present & absent:
                    when = {parent: [value for value in values if value not in absent]}
        genes[name] = _gene(seen) | {"when": when}
    return genes


def _values(gene: Gene) -> list[Any]:
    """Return all of a gene's values if they are few enough to be a condition."""
    if gene.integer and gene.low is not None and gene.high is not None and gene.high - gene.low < 100:
        return list(range(int(gene.low), int(gene.high) + 1, int(gene.step or 1)))
    return gene.choices or []
