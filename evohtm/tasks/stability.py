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
from evohtm.tasks.scoring import accuracies, mean_of_folds, overlaps
from evohtm.trial import Resampled

MEASURES = ("accuracy", "intra_overlap", "inter_overlap", "synapses")
MAX_ELEMENTS = 1_000_000


class ObjectData(NamedTuple):
    """One seed's data, as the experiment needs it."""

    objects: int
    teach: Callable[[Pooler, Classifier], None]
    labels: np.ndarray
    """Of the rows to measure on."""
    codes: Callable[[Pooler], np.ndarray]
    """The pooler's answer to those rows."""
    noisy_codes: Callable[[Pooler], np.ndarray] | None = None
    jackknife: Sequence[np.ndarray] = ()
    """Subsets of those rows to measure on as well."""


class PoolerExperiment(Experiment):
    """Trains and measures a pooler. Subclasses say on what."""

    def prepare(self, params: Params, announce: Callable[[str], None]) -> None:
        with announcing_compilation(announce):
            self.warm_up(params)

    def warm_up(self, params: Params) -> None:
        """Call each kernel on something tiny."""
        RandomObjects().evaluate({"cols": 10, "enc_size": 10, "objects": 2, "cycles": 1}, 0, held_out=False)

    def pooler_parameters(self, params: Params) -> PoolerParameters:
        return PoolerParameters.pick(params)

    def object_data(self, params: Params, rng: np.random.Generator, held_out: bool) -> Iterator[ObjectData]:
        """Yield the data of each fold."""
        raise NotImplementedError

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Metrics:
        return mean_of_folds([self._evaluate(params, *fold) for fold in self._start(params, seed, held_out)])

    def _evaluate(self, params: Params, data: ObjectData, pooler: Pooler, classifier: Classifier) -> Metrics:
        before, *before_subsets = self._measure(data, pooler, classifier, "_before")
        data.teach(pooler, classifier)
        after, *after_subsets = self._measure(data, pooler, classifier)
        if data.noisy_codes:
            after["noisy_accuracy"] = float(np.mean(classifier.predict(data.noisy_codes(pooler)) == data.labels))
        found = after | before | self.known_metrics(params)
        return Resampled({name: found[name] for name in self.metrics}, map(operator.or_, before_subsets, after_subsets))

    def _start(self, params: Params, seed: int, held_out: bool) -> Iterator[tuple[ObjectData, Pooler, Classifier]]:
        (data_rng, model_rng), p = np.random.default_rng(seed).spawn(2), self.pooler_parameters(params)
        for data in self.object_data(params, data_rng, held_out):
            classifier = Classifier.new(p.cols, data.objects, model_rng)
            yield data, Pooler(seed=model_rng, **p.model_dump()), classifier

    def _measure(self, data: ObjectData, pooler: Pooler, classifier: Classifier, suffix: str = "") -> list[Metrics]:
        """Return the metrics on all rows, then on each subset."""
        codes, synapses, results = data.codes(pooler), pooler.synapses, []
        predicted = classifier.predict(codes)
        subsets: list[Any] = [slice(None), *data.jackknife]
        for rows in subsets:
            found = accuracies(data.labels[rows], predicted[rows]) | overlaps(codes[rows], data.labels[rows])
            found |= {"overlap_ratio": found["intra_overlap"] / max(found["inter_overlap"], 1e-9), "synapses": synapses}
            results.append({name + suffix: value for name, value in found.items()})
        return results

    def plot_data(self, params: Params, seed: int, held_out: bool) -> list[PlotData]:
        data, pooler, classifier = next(self._start(params, seed, held_out))
        before = _overlap_matrix("before", data, pooler)
        data.teach(pooler, classifier)
        plot_data = [before, _overlap_matrix("after", data, pooler)]
        variants: dict[str, Params] = {"recommended": {}}
        if pooler.state.stable_winners:
            variants["no stability"] = {"min_stab": 0.0}
        if pooler.parameters.prox_segs > 1:
            variants["one segment"] = {"prox_segs": 1}
        if len(variants) > 1:
            results = [self.evaluate(params | change, seed, held_out) for change in variants.values()]
            ablations = {"variant": list(variants)} | {name: [r[name] for r in results] for name in MEASURES[:3]}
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


def _overlap_matrix(when: str, data: ObjectData, pooler: Pooler) -> PlotData:
    """Return the overlaps among the codes of the first ten elements of the first ten objects."""
    rows = np.concatenate([np.flatnonzero(data.labels == label)[:10] for label in np.unique(data.labels)[:10]])
    codes = data.codes(pooler)[rows]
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

    def object_data(self, params: Params, rng: np.random.Generator, held_out: bool) -> Iterator[ObjectData]:
        p = ObjectParameters.parse(params)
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
        yield ObjectData(
            p.objects,
            lambda pooler, classifier: pooler.train(sdrs, stream, classifier, labels),
            labels,
            lambda pooler: pooler.infer(sdrs, rng),
            lambda pooler: pooler.infer(noisy, rng),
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
