"""The stability experiment on a labelled table: each label is an object."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np

from evohtm.data.dataset import Dataset, Rows
from evohtm.data.loading import load_dataset
from evohtm.errors import InputError
from evohtm.inputs import Metrics, Params
from evohtm.models.classifier import Classifier
from evohtm.models.pooler.model import Pooler
from evohtm.models.pooler.state import PoolerParameters
from evohtm.models.table.encoder import Encoder, TableParameters
from evohtm.space import Space
from evohtm.tasks.base import Experiment
from evohtm.tasks.stability import MEASURES, ObjectData, PoolerExperiment, cycle_cost, model_megabytes
from evohtm.tasks.table import TableExperiment

_MEASURES = (MEASURES[0], "balanced_accuracy", *MEASURES[1:])


class LabelledObjects(TableExperiment, PoolerExperiment):
    settings = TableParameters
    metrics = (*_MEASURES, "overlap_ratio", "memory_mb", *(f"{m}_before" for m in MEASURES))
    ablations: ClassVar[dict[str, Params]] = {"learning off": {"inc": 0.0, "dec": 0.0, "alpha": 0.0}}

    def __init__(self, data: Dataset) -> None:
        data.require_classes()
        super().__init__(data, "stability on data 1")

    def check(self, params: Params) -> None:
        p = TableParameters.parse(params, strict=True)
        if not p.encode and not self.data.binary:
            raise InputError("encode = false needs features that are all 0 or 1")
        p.cycles(len(self.data.order))

    def pooler_parameters(self, params: Params) -> PoolerParameters:
        return TableParameters.parse(params).pooler(len(self.data.scales.categories))

    def object_data(self, params: Params, rng: np.random.Generator, held_out: bool) -> Iterator[ObjectData]:
        encoder = Encoder(TableParameters.parse(params), self.data.scales.category_counts)
        for training, measured in self.data.splits(held_out):
            stream = encoder.stream(training.labels, training.sequences, rng)
            yield ObjectData(
                len(self.data.label_names),
                functools.partial(encoder.train, positions=training.positions, stream=stream, labels=training.labels),
                measured.labels,
                functools.partial(encoder.infer, positions=measured.positions, rng=rng),
                jackknife=self.data.jackknife(held_out),
            )

    def predict(self, params: Params, seed: int, training: Rows, positions: np.ndarray) -> np.ndarray:
        encoder, rng = (
            Encoder(TableParameters.parse(params), self.data.scales.category_counts),
            np.random.default_rng(seed),
        )
        pooler = Pooler(seed=rng, **self.pooler_parameters(params).model_dump())
        classifier = Classifier.new(pooler.parameters.cols, len(self.data.label_names), rng)
        encoder.train(
            pooler,
            classifier,
            training.positions,
            encoder.stream(training.labels, training.sequences, rng),
            training.labels,
        )
        return classifier.predict(encoder.infer(pooler, positions))

    def warm_up(self, params: Params) -> None:
        super().warm_up(params)
        Encoder(TableParameters(), self.data.scales.category_counts).encode(self.data.rows.positions[:1])

    def known_metrics(self, params: Params) -> Metrics:
        return model_megabytes(self.pooler_parameters(params), len(self.data.label_names))

    def cost(self, params: Params) -> float:
        p = TableParameters.parse(params)
        return p.passes * cycle_cost(p.pooler(len(self.data.scales.categories)), p.enc_sparsity)


def build(space: Space, folder: Path) -> Experiment:
    return LabelledObjects(load_dataset(space.data or {}, folder))
