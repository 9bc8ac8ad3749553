"""McDougall's experiment: does the pooler learn codes that stay the same across an object's elements?"""

import operator
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from evohtm.inputs import Metrics, Params
from evohtm.models import ordering
from evohtm.models.classifier import Classifier
from evohtm.models.jit import announcing_compilation
from evohtm.models.pooler.model import Pooler
from evohtm.models.pooler.state import PoolerParameters, memory_bytes
from evohtm.models.sdrs import SDRs, add_random_bits
from evohtm.space import Space
from evohtm.tasks.base import Experiment, PlotData
from evohtm.tasks.scoring import accuracies, mean_of_folds, mean_of_known, overlaps
from evohtm.thinning import evenly_spaced
from evohtm.trial import Resampled

MEASURES = ("accuracy", "intra_overlap", "inter_overlap", "synapses")
MAX_ELEMENTS = 1_000_000


class Fold(NamedTuple):
    """An untrained model, with the rows to train it on and those to measure it on."""

    pooler: Pooler
    classifier: Classifier
    teach: Callable[[], None]
    labels: np.ndarray
    """Of the rows to measure on."""
    codes: Callable[[], np.ndarray]
    """The pooler's answer to those rows."""
    by_row: Callable[[np.ndarray], dict[str, np.ndarray]]
    """Given the trained pooler's codes, further metrics as a value for each row. NaN counts for nothing."""
    jackknife: Sequence[np.ndarray] = ()
    """Subsets of those rows to measure on as well."""
    learned: Callable[[], list[PlotData]] = list
    """Plots of what the trained columns respond to."""


class PoolerExperiment(Experiment):
    """Trains and measures a pooler. Subclasses say on what."""

    compared: ClassVar[Sequence[str]] = MEASURES[:3]
    """The metrics on which a report compares a genome with its variants."""

    def prepare(self, params: Params, announce: Callable[[str], None]) -> None:
        with announcing_compilation(announce):
            self.warm_up(params)

    def warm_up(self, params: Params) -> None:
        """Call each kernel on something tiny."""
        RandomObjects().evaluate({"cols": 10, "enc_size": 10, "objects": 2, "cycles": 1}, 0, held_out=False)

    def pooler_parameters(self, params: Params) -> PoolerParameters:
        return PoolerParameters.pick(params)

    def folds(
        self, params: Params, held_out: bool, data_rng: np.random.Generator, model_rng: np.random.Generator
    ) -> Iterator[Fold]:
        raise NotImplementedError

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Metrics:
        folds = self.folds(params, held_out, *np.random.default_rng(seed).spawn(2))
        return mean_of_folds([self._evaluate(params, fold) for fold in folds])

    def _evaluate(self, params: Params, fold: Fold) -> Metrics:
        before = [
            {f"{name}_before": value for name, value in found.items()} for found in _measure(fold, fold.codes(), {})
        ]
        fold.teach()
        after = _measure(fold, codes := fold.codes(), fold.by_row(codes))
        found, *subsets = map(operator.or_, before, after, strict=True)
        found |= self.known_metrics(params)
        return Resampled({name: found[name] for name in self.metrics}, subsets)

    def plot_data(self, params: Params, seed: int, held_out: bool) -> list[PlotData]:
        fold = next(self.folds(params, held_out, *np.random.default_rng(seed).spawn(2)))
        before, pooler = _overlap_matrix("before", fold), fold.pooler
        fold.teach()
        plot_data = [before, _overlap_matrix("after", fold), *fold.learned()]
        variants: dict[str, Params] = {"recommended": {}}
        if pooler.state.stable_winners:
            variants["no stability"] = {"min_stab": 0.0}
        if pooler.parameters.prox_segs > 1:
            variants["one segment"] = {"prox_segs": 1}
        if len(variants) > 1:
            results = [self.evaluate(params | change, seed, held_out) for change in variants.values()]
            ablations = {"variant": list(variants)} | {name: [r[name] for r in results] for name in self.compared}
            plot_data.append(PlotData("bars", "Ablations", "", "share", ablations))
        return plot_data

    def derived(self, params: Params) -> list[tuple[str, Any, str]]:
        return [("pp", self.pooler_parameters(params).pool_size, "Potential pool size")]


def model_megabytes(pooler: PoolerParameters, objects: int) -> Metrics:
    return {"memory_mb": (memory_bytes(pooler) + Classifier.memory_bytes(pooler.cols, objects)) / 1e6}


def cycle_cost(p: PoolerParameters, sparsity: float) -> float:
    """Nanoseconds, roughly: excitation, which visits every segment, and learning, which visits few."""
    excitation = p.cols * p.prox_segs * (0.08 + 0.003 * p.enc_size * sparsity)
    return 1000 + excitation + 0.06 * p.winners * (1 + p.min_stab) * (p.enc_size / 2 + p.pool_size)


def _measure(fold: Fold, codes: np.ndarray, by_row: dict[str, np.ndarray]) -> list[Metrics]:
    """Return the metrics on all rows, then on each subset."""
    predicted, synapses, results = fold.classifier.predict(codes), fold.pooler.synapses, []
    subsets: list[Any] = [slice(None), *fold.jackknife]
    for rows in subsets:
        found = accuracies(fold.labels[rows], predicted[rows]) | overlaps(codes[rows], fold.labels[rows])
        found |= {"overlap_ratio": found["intra_overlap"] / max(found["inter_overlap"], 1e-9), "synapses": synapses}
        results.append(found | {name: mean_of_known(values[rows]) for name, values in by_row.items()})
    return results


def _overlap_matrix(when: str, fold: Fold) -> PlotData:
    """Return the overlaps among the codes of up to ten elements of each of the first ten objects."""
    members = (np.flatnonzero(fold.labels == label) for label in np.unique(fold.labels)[:10])
    codes = fold.codes()[np.concatenate([rows[evenly_spaced(len(rows), 10)] for rows in members])]
    shared = np.array([np.isin(codes, code).mean(axis=1) for code in codes])
    return PlotData("matrix", f"Overlap {when} training", "element, grouped by object", "element", shared)


class ObjectParameters(PoolerParameters):
    enc_sparsity: float = Field(0.0170122738181, gt=0, le=1, description="Share of input bits on")
    objects: int = Field(100, ge=2, description="Objects")
    elements: int = Field(10, ge=2, description="Elements per object")
    cycles: int = Field(100_000, ge=0, le=ordering.MAX_CYCLES, description="Training cycles")
    dwell: int = Field(20, ge=1, description="Cycles spent on an object")
    alphabet: int = Field(0, ge=0, le=MAX_ELEMENTS, description="Shared elements, or 0")

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if 0 < self.alphabet < self.elements:
            raise ValueError("alphabet must be 0, or at least as large as elements")
        if self.objects * self.elements > MAX_ELEMENTS:
            raise ValueError(f"objects × elements is above the limit of {MAX_ELEMENTS:,}")
        return self


class RandomObjects(PoolerExperiment):
    """The paper's data: objects whose elements are random sets of bits."""

    settings = ObjectParameters
    default_name: ClassVar[str] = "published"
    metrics = (*MEASURES, "overlap_ratio", "noisy_accuracy", "memory_mb", *(f"{m}_before" for m in MEASURES))

    def __init__(self) -> None:
        self.fingerprint = {"experiment": "stability 1"}

    def folds(
        self, params: Params, held_out: bool, data_rng: np.random.Generator, model_rng: np.random.Generator
    ) -> Iterator[Fold]:
        p, rng = ObjectParameters.parse(params), data_rng
        labels = np.arange(p.objects * p.elements) // p.elements
        names = np.arange(len(labels))
        if p.alphabet:
            letters = add_random_bits(np.empty((p.objects, 0)), p.elements, p.alphabet, rng)
            names = np.unique(letters.ravel(), return_inverse=True)[1]
        on = max(1, round(p.enc_size * p.enc_sparsity))
        elements = add_random_bits(np.empty((names.max() + 1, 0)), on, p.enc_size, rng)[names]
        moved = min(round(on / 5), p.enc_size - on)
        noisy = SDRs.from_indices(add_random_bits(elements, moved, p.enc_size, rng)[:, moved:])
        sdrs, stream = SDRs.from_indices(elements), ordering.by_object(labels, p.cycles, p.dwell, rng)
        classifier = Classifier.new(p.cols, p.objects, model_rng)
        pooler = Pooler(seed=model_rng, **self.pooler_parameters(params).model_dump())
        yield Fold(
            pooler,
            classifier,
            lambda: pooler.train(sdrs, stream, classifier, labels),
            labels,
            lambda: pooler.infer(sdrs, rng),
            lambda _: {"noisy_accuracy": classifier.predict(pooler.infer(noisy, rng)) == labels},
        )

    def known_metrics(self, params: Params) -> Metrics:
        p = ObjectParameters.parse(params)
        return model_megabytes(p, p.objects)

    def cost(self, params: Params) -> float:
        p = ObjectParameters.parse(params)
        return p.cycles * cycle_cost(p, p.enc_sparsity)

    def protocol(self, params: Params) -> str:
        p = ObjectParameters.parse(params)
        return (
            f"{p.objects:,} objects of {p.elements} elements, {p.cycles:,} cycles, "
            f"dwell {p.dwell}, alphabet {p.alphabet}."
        )


def build(space: Space, folder: Path) -> Experiment:
    return RandomObjects()
