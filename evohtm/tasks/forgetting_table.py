"""The forgetting experiment on a labelled table: rows are learned one at a time, in order."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from evohtm.data.dataset import Dataset
from evohtm.data.parsing import load_dataset
from evohtm.errors import InputError
from evohtm.inputs import Metrics, Params
from evohtm.space import Space
from evohtm.tasks.base import Experiment, PlotData
from evohtm.tasks.forgetting import LearnerExperiment, LearnerParameters, TrainingSet
from evohtm.tasks.scoring import accuracies, class_accuracies, mean_squared_error
from evohtm.thinning import evenly_spaced
from evohtm.trial import Resampled


class RowParameters(LearnerParameters):
    play: Literal["rows", "classes"] = Field("rows", description="Rows in order, or class by class")


class LabelledRows(LearnerExperiment):
    """Fits the label as a number if the space has `mse` as an objective, and otherwise as a class."""

    settings = RowParameters

    def __init__(self, data: Dataset, regress: bool) -> None:
        if not regress:
            data.require_classes()
        elif np.isnan(data.training.targets).any():
            raise InputError("objectives.mse needs a data.label column of numbers; for classes use accuracy")
        self.data, self.regress, self.notes = data, regress, data.notes
        self.metrics = (*(("mse",) if regress else ("accuracy", "balanced_accuracy")), "forgetting", "memory_mb")
        self.fingerprint = {"experiment": "forgetting on data 1", "data": data.digest}
        self.sizes = int(np.maximum(data.scales.category_counts, 1).sum()), 1 if regress else len(data.label_names)

    def check(self, params: Params) -> None:
        RowParameters.parse(params, strict=True).megabytes(*self.sizes)

    def _order(self, p: RowParameters) -> np.ndarray:
        labels = self.data.training.labels
        return np.argsort(labels, kind="stable") if p.play == "classes" else np.arange(len(labels))

    def _training_set(self, p: RowParameters) -> TrainingSet:
        rows, order = self.data.training, self._order(p)
        targets = rows.targets[order, None] if self.regress else rows.labels[order, None] == np.arange(self.sizes[1])
        return TrainingSet(self.data.scales.dense(rows.positions[order]), targets.astype(np.float32))

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Metrics:
        p, rows = RowParameters.parse(params), self.data.measured(held_out)
        training = self._training_set(p)
        predicted = training.learned(p, seed).predict(self.data.scales.dense(rows.positions))

        def scores(subset: np.ndarray | slice) -> Metrics:
            if self.regress:
                return {"mse": mean_squared_error(rows.targets[subset], predicted[subset, 0])}
            return accuracies(rows.labels[subset], predicted[subset].argmax(axis=1))

        if self.regress:
            forgetting = training.rise_in_squared_error(p, seed)
        else:
            truth = training.targets.argmax(axis=1)
            before, after = (np.mean(y.argmax(axis=1) != truth[: len(y)]) for y in training.before_and_after(p, seed))
            forgetting = max(0.0, float(after - before))
        metrics = scores(slice(None)) | {"forgetting": forgetting} | p.megabytes(*self.sizes)
        return Resampled(metrics, map(scores, self.data.jackknife(held_out)))

    def known_metrics(self, params: Params) -> Metrics:
        return RowParameters.parse(params).megabytes(*self.sizes)

    def cost(self, params: Params) -> float:
        return RowParameters.parse(params).passes * self.known_metrics(params)["memory_mb"]

    def protocol(self, params: Params) -> str:
        shown = "class by class" if RowParameters.parse(params).play == "classes" else "in order"
        return f"{self.data.describe()} Rows are shown {shown}. Figures and errors are for the test rows."

    def baselines(self, params: Params) -> dict[str, Metrics]:
        from evohtm.tasks.baselines import nearest_neighbour, online_mlp

        online = {} if self.regress else {"online MLP": online_mlp(self.data, self._order(RowParameters.parse(params)))}
        return {"nearest neighbour": nearest_neighbour(self.data, self.regress)} | online

    def plot_data(self, params: Params, seed: int, held_out: bool) -> list[PlotData]:
        p, rows = RowParameters.parse(params), self.data.measured(held_out)
        row = "test row" if held_out else "selection row"
        predicted = self._training_set(p).learned(p, seed).predict(self.data.scales.dense(rows.positions))
        if self.regress:
            shown = evenly_spaced(len(predicted), 1000)
            curves = {row: shown, "target": rows.targets[shown], "fitted": predicted[shown, 0]}
            return [PlotData("curves", "Fitted curve", row, "target", curves)]
        present, shares = class_accuracies(rows.labels, predicted.argmax(axis=1))
        bars = {"class": [self.data.label_names[label] for label in present], "accuracy": shares}
        return [PlotData("bars", "Accuracy per class", "class", f"accuracy on {row}s", bars)]


def build(space: Space, folder: Path) -> Experiment:
    return LabelledRows(load_dataset(space.data or {}, folder), regress="mse" in space.objectives)
