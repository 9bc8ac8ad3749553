"""Recognising objects from one label each, after watching them in a stream that has none."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from evohtm.data.loading import load_dataset
from evohtm.errors import InputError
from evohtm.inputs import Metrics, Params
from evohtm.models.table.features import Features, Steps
from evohtm.models.table.model import TableModel, code_matrix
from evohtm.models.table.parameters import TableParameters
from evohtm.space import Space
from evohtm.tasks.base import Experiment
from evohtm.tasks.scoring import ONE_SHOT, one_shot_hits
from evohtm.tasks.stability import MEASURES
from evohtm.tasks.stability_table import LabelledObjects


class Views(LabelledObjects):
    """The pooler sees the training rows in their order. Their labels only score its codes afterwards."""

    metrics = (ONE_SHOT, *MEASURES, "memory_mb")
    compared = (ONE_SHOT, *MEASURES[1:3])
    ablations: ClassVar[dict[str, Params]] = LabelledObjects.ablations | {"no stability": {"min_stab": 0.0}}
    version = "views 1"

    def check(self, params: Params) -> None:
        p = TableParameters.parse(params, strict=True)
        if p.play == "objects" or p.needs_order:
            raise InputError(
                "views learns without labels and answers one view at a time, "
                'so it takes no play = "objects", running statistics, stride or carry'
            )
        super().check(params)

    def features(self, params: Params) -> Features:
        return super().features(params | {"play": "rows"})

    def by_row(
        self,
        model: TableModel,
        training: tuple[Steps, np.ndarray],
        measured: tuple[Steps, np.ndarray],
        codes: np.ndarray,
    ) -> dict[str, np.ndarray]:
        (shown, labels), cols = training, model.pooler.parameters.cols
        asked = code_matrix(codes, cols)

        def overlaps(rows: np.ndarray) -> np.ndarray:
            distinct, places = np.unique(rows, return_inverse=True)
            labelled = code_matrix(model.codes(Steps(*(array[distinct] for array in shown))), cols)
            return (asked @ labelled.T).toarray()[:, places]

        return super().by_row(model, training, measured, codes) | {
            ONE_SHOT: one_shot_hits(overlaps, labels, measured[1])
        }

    def baselines(self, params: Params, objective: str) -> dict[str, Metrics]:
        from evohtm.tasks import one_shot_baselines  # Workers need none of its libraries.

        return {
            name + suffix: metrics
            for suffix, inputs in self.baseline_inputs(params).items()
            for name, metrics in one_shot_baselines.measure(inputs, params.get("jump")).items()
        }


def build(space: Space, folder: Path) -> Experiment:
    if space.data is None:
        raise InputError("views needs [data]; `evohtm init my.toml --from views --data FILE` writes it")
    return Views(load_dataset(space.data, folder, as_stream=True))
