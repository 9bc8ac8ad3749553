"""The stability experiment on a labelled table: each label is an object."""

from pathlib import Path

import numpy as np

from evohtm.data.dataset import Dataset
from evohtm.data.parsing import load_dataset
from evohtm.errors import InputError
from evohtm.inputs import Metrics, Params
from evohtm.models.encoder import Encoder, TableParameters
from evohtm.models.pooler.state import PoolerParameters
from evohtm.space import Space
from evohtm.tasks.base import Experiment
from evohtm.tasks.stability import MEASURES, ObjectData, PoolerExperiment, cycle_cost, model_megabytes

_MEASURES = (MEASURES[0], "balanced_accuracy", *MEASURES[1:])


class LabelledObjects(PoolerExperiment):
    settings = TableParameters
    metrics = (*_MEASURES, "overlap_ratio", "memory_mb", *(f"{m}_before" for m in MEASURES))

    def __init__(self, data: Dataset) -> None:
        data.require_classes()
        self.data, self.notes = data, data.notes
        self.fingerprint = {"experiment": "stability on data 1", "data": data.digest}

    def check(self, params: Params) -> None:
        p = TableParameters.parse(params, strict=True)
        if not p.encode and not self.data.binary:
            raise InputError("encode = false needs features that are all 0 or 1")
        p.cycles(len(self.data.training.labels))

    def pooler_parameters(self, params: Params) -> PoolerParameters:
        return TableParameters.parse(params).pooler(len(self.data.features))

    def object_data(self, params: Params, rng: np.random.Generator, held_out: bool) -> ObjectData:
        p, training, measured = TableParameters.parse(params), self.data.training, self.data.measured(held_out)
        encoder = Encoder(p, self.data.scales.category_counts)
        stream = encoder.stream(training.labels, training.groups, rng)
        return ObjectData(
            len(self.data.label_names),
            lambda pooler, classifier: encoder.train(pooler, training.positions, stream, classifier, training.labels),
            measured.labels,
            lambda pooler: encoder.infer(pooler, measured.positions, rng),
            jackknife=self.data.jackknife(held_out),
        )

    def warm_up(self, params: Params) -> None:
        super().warm_up(params)
        Encoder(TableParameters(), self.data.scales.category_counts).encode(self.data.training.positions[:1])

    def known_metrics(self, params: Params) -> Metrics:
        return model_megabytes(self.pooler_parameters(params), len(self.data.label_names))

    def cost(self, params: Params) -> float:
        p = TableParameters.parse(params)
        return p.passes * cycle_cost(p.pooler(len(self.data.features)), p.enc_sparsity)

    def protocol(self, params: Params) -> str:
        return f"{self.data.describe()} Figures are for the test rows, and errors cover their luck."

    def baselines(self, params: Params) -> dict[str, Metrics]:
        from evohtm.tasks.baselines import nearest_neighbour

        return {"nearest neighbour": nearest_neighbour(self.data, regress=False)}


def build(space: Space, folder: Path) -> Experiment:
    return LabelledObjects(load_dataset(space.data or {}, folder))
