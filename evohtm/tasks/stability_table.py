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
from evohtm.models.pooler.state import PoolerParameters
from evohtm.models.scaling import coordinates
from evohtm.models.table.features import Features, Steps
from evohtm.models.table.model import TableModel, pooler_parameters
from evohtm.models.table.parameters import TableParameters
from evohtm.space import Space
from evohtm.tasks import learned
from evohtm.tasks.base import Experiment
from evohtm.tasks.scoring import step_overlaps
from evohtm.tasks.stability import MEASURES, Fold, PoolerExperiment, cycle_cost, model_megabytes
from evohtm.tasks.table import Inputs, TableExperiment

_MEASURES = (MEASURES[0], "balanced_accuracy", *MEASURES[1:])


class LabelledObjects(TableExperiment, PoolerExperiment):
    settings = TableParameters
    metrics = (*_MEASURES, "overlap_ratio", "memory_mb", *(f"{m}_before" for m in MEASURES))
    ablations: ClassVar[dict[str, Params]] = {"learning off": {"inc": 0.0, "dec": 0.0, "alpha": 0.0}}
    version: ClassVar[str] = "stability on data 1"

    def __init__(self, data: Dataset) -> None:
        data.require_classes()
        super().__init__(data, self.version)
        if data.ordered:
            self.metrics = (*self.metrics, "step_overlap")

    def check(self, params: Params) -> None:
        p = TableParameters.parse(params, strict=True)
        if not p.encode and not self.data.binary:
            raise InputError("encode = false needs features that are all 0 or 1")
        if p.needs_order and self.data.rows.sequences is None:
            raise InputError("running statistics, stride and carry need rows in order; set data.order or data.sequence")
        p.cycles(len(self.data.order) // p.stride)

    def needs_order(self, params: Params) -> bool:
        return TableParameters.parse(params).needs_order

    def features(self, params: Params) -> Features:
        return Features(TableParameters.parse(params), self.data.scales.category_counts, self.data.settings.shape or ())

    def pooler_parameters(self, params: Params) -> PoolerParameters:
        return pooler_parameters(self.features(params))

    def folds(
        self, params: Params, held_out: bool, data_rng: np.random.Generator, model_rng: np.random.Generator
    ) -> Iterator[Fold]:
        for training, measured in self.data.splits(held_out):
            model = TableModel.new(self.features(params), len(self.data.label_names), model_rng)
            shown, asked = _steps(model.features, training, measured)
            labels, answers = training.labels[shown.rows], measured.labels[asked.rows]
            yield Fold(
                model.pooler,
                model.classifier,
                functools.partial(
                    model.train, shown, labels, model.stream(shown, labels, training.sequences is not None, data_rng)
                ),
                answers,
                functools.partial(model.codes, asked, data_rng),
                functools.partial(self.by_row, model, (shown, labels), (asked, answers)),
                [rows[asked.rows] for rows in self.data.jackknife(held_out)],
                functools.partial(learned.plots, model, shown, training, self.data),
            )

    def by_row(
        self,
        model: TableModel,
        training: tuple[Steps, np.ndarray],
        measured: tuple[Steps, np.ndarray],
        codes: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """Return further metrics for each measured step. `training` and `measured` are steps and their labels."""
        return {"step_overlap": step_overlaps(codes, measured[0].starts)} if self.data.ordered else {}

    def predict(
        self, params: Params, seed: int, training: Rows, positions: np.ndarray, sequences: np.ndarray | None = None
    ) -> np.ndarray:
        rng = np.random.default_rng(seed)
        model = TableModel.new(self.features(params), len(self.data.label_names), rng)
        return model.fit(training.positions, training.labels, training.sequences, rng).predict(positions, sequences)

    def baseline_inputs(self, params: Params) -> dict[str, Inputs]:
        """The baselines get the pooler's features at the pooler's steps, and an image's pixels too."""
        features, plain = self.features(params), super().baseline_inputs(params)[""]
        if not features.derived and features.parameters.stride == 1:
            return {"": plain}
        shown, asked = _steps(features, plain.training, plain.test)
        middles = np.nan_to_num(shown.positions).sum(axis=0) / np.isfinite(shown.positions).sum(axis=0).clip(1)
        own = Inputs(
            plain.training.take(shown.rows)._replace(positions=shown.positions),
            plain.test.take(asked.rows)._replace(positions=asked.positions),
            functools.partial(coordinates, category_counts=features.category_counts, middles=middles),
            [rows[asked.rows] for rows in plain.jackknife],
        )
        return {"": plain, " on the same cells": own} if not features.parameters.needs_order else {"": own}

    def warm_up(self, params: Params) -> None:
        super().warm_up(params)
        tiny = {"cols": 4, "passes": 1, "feature_bits": 2, "readout": "logistic", "encode": True}
        every_part = {"radius": 1, "cell": 2} if self.data.settings.shape else {}
        every_part |= {"window": 2} if self.data.rows.sequences is not None else {}
        rows = self.data.rows.take(self.data.order[:2])
        self.predict(params | tiny | every_part, 0, rows, rows.positions)

    def known_metrics(self, params: Params) -> Metrics:
        return model_megabytes(self.pooler_parameters(params), len(self.data.label_names))

    def cost(self, params: Params) -> float:
        p = TableParameters.parse(params)
        return p.passes * cycle_cost(self.pooler_parameters(params), p.enc_sparsity) / p.stride

    def protocol(self, params: Params) -> str:
        stride = TableParameters.parse(params).stride
        return super().protocol(params) + f" Of each sequence, one row in {stride} counts." * (stride > 1)


def _steps(features: Features, training: Rows, measured: Rows) -> tuple[Steps, Steps]:
    """Return the steps of both, with ranges learned from the first."""
    return features.steps(training.positions, training.sequences, fit=True), features.steps(
        measured.positions, measured.sequences
    )


def build(space: Space, folder: Path) -> Experiment:
    return LabelledObjects(load_dataset(space.data or {}, folder))
