"""The forgetting experiment on a labelled table: rows are learned one at a time, in order."""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from evohtm.data.dataset import Dataset, Rows
from evohtm.data.loading import load_dataset
from evohtm.errors import InputError
from evohtm.inputs import Metrics, Params
from evohtm.space import Space
from evohtm.tasks.base import Experiment, PlotData
from evohtm.tasks.forgetting import LearnerExperiment, LearnerParameters, TrainingSet
from evohtm.tasks.scoring import class_accuracies, mean_of_folds, table_scores
from evohtm.tasks.table import TableExperiment
from evohtm.thinning import evenly_spaced


class RowParameters(LearnerParameters):
    play: Literal["rows", "classes"] = Field("rows", description="Rows in order, or class by class")


class LabelledRows(TableExperiment, LearnerExperiment):
    """Fits the label as a number if the space has `mse` as an objective, and otherwise as a class."""

    settings = RowParameters
    ablations: ClassVar[dict[str, Params]] = {"learning off": {"alpha": 0.0, "beta": 0.0}}

    def __init__(self, data: Dataset, regress: bool) -> None:
        if not regress:
            data.require_classes()
        elif np.isnan(data.rows.targets).any():
            raise InputError("objectives.mse needs a data.label column of numbers; for classes use accuracy")
        super().__init__(data, "forgetting on data 1")
        self.regress = regress
        self.metrics = (*(("mse",) if regress else ("accuracy", "balanced_accuracy")), "forgetting", "memory_mb")
        self.sizes = int(np.maximum(data.scales.category_counts, 1).sum()), 1 if regress else len(data.label_names)

    def check(self, params: Params) -> None:
        RowParameters.parse(params, strict=True).megabytes(*self.sizes)

    def online_order(self, params: Params) -> np.ndarray | None:
        return None if self.regress else _order(RowParameters.parse(params), self.data.rows.labels[self.data.final[0]])

    def _training_set(self, p: RowParameters, rows: Rows) -> TrainingSet:
        order = _order(p, rows.labels)
        targets = rows.targets[order, None] if self.regress else rows.labels[order, None] == np.arange(self.sizes[1])
        return TrainingSet(self.data.scales.dense(rows.positions[order]), targets.astype(np.float32))

    def predict(
        self, params: Params, seed: int, training: Rows, positions: np.ndarray, sequences: np.ndarray | None = None
    ) -> np.ndarray:
        p = RowParameters.parse(params)
        outputs = self._training_set(p, training).learned(p, seed).predict(self.data.scales.dense(positions))
        return outputs[:, 0] if self.regress else outputs.argmax(axis=1)

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Metrics:
        p, folds = RowParameters.parse(params), []
        for training, measured in self.data.splits(held_out):
            predicted = self.predict(params, seed, training, measured.positions)
            more = {"forgetting": self._forgetting(p, seed, self._training_set(p, training))} | p.megabytes(*self.sizes)
            truth = measured.targets if self.regress else measured.labels
            folds.append(table_scores(truth, predicted, self.regress, self.data.jackknife(held_out), **more))
        return mean_of_folds(folds)

    def _forgetting(self, p: RowParameters, seed: int, training: TrainingSet) -> float:
        if self.regress:
            return training.rise_in_squared_error(p, seed)
        truth = training.targets.argmax(axis=1)
        before, after = (np.mean(y.argmax(axis=1) != truth[: len(y)]) for y in training.before_and_after(p, seed))
        return max(0.0, float(after - before))

    def known_metrics(self, params: Params) -> Metrics:
        return RowParameters.parse(params).megabytes(*self.sizes)

    def cost(self, params: Params) -> float:
        return RowParameters.parse(params).passes * self.known_metrics(params)["memory_mb"]

    def protocol(self, params: Params) -> str:
        shown = "class by class" if RowParameters.parse(params).play == "classes" else "in order"
        return f"Rows are shown {shown}. {super().protocol(params)}"

    def plot_data(self, params: Params, seed: int, held_out: bool) -> list[PlotData]:
        training, rows = next(self.data.splits(held_out))
        row = "test row" if held_out else "selection row"
        predicted = self.predict(params, seed, training, rows.positions)
        if self.regress:
            shown = evenly_spaced(len(predicted), 1000)
            curves = {row: shown, "target": rows.targets[shown], "fitted": predicted[shown]}
            return [PlotData("curves", "Fitted curve", row, "target", curves)]
        present, shares = class_accuracies(rows.labels, predicted)
        bars = {"class": [self.data.label_names[label] for label in present], "accuracy": shares}
        return [PlotData("bars", "Accuracy per class", "class", f"accuracy on {row}s", bars)]


def _order(p: RowParameters, labels: np.ndarray) -> np.ndarray:
    return np.argsort(labels, kind="stable") if p.play == "classes" else np.arange(len(labels))


def build(space: Space, folder: Path) -> Experiment:
    return LabelledRows(load_dataset(space.data or {}, folder), regress="mse" in space.objectives)
