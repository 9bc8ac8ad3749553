"""Plots of what a trained pooler's columns respond to."""

import math

import numpy as np

from evohtm.data.dataset import Dataset, Rows
from evohtm.models.table.features import Steps
from evohtm.models.table.images import Grid
from evohtm.models.table.model import TableModel, code_matrix
from evohtm.tasks.base import PlotData

COLUMNS, FEATURES, MAX_LABELS = 40, 24, 20
"""The most that are shown."""
TITLE = "What the columns learned"


def plots(model: TableModel, steps: Steps, training: Rows, data: Dataset) -> list[PlotData]:
    """Return, for each label's most telling columns, the mean of the training rows that they win."""
    labels, wins = training.labels[steps.rows], code_matrix(model.codes(steps), model.pooler.parameters.cols).T
    shown = np.unique(labels)[:MAX_LABELS]
    members = labels[:, None] == shown
    rates = wins @ (members / members.sum(axis=0))
    telling = np.argsort(rates.mean(axis=1, keepdims=True) - rates, axis=0, kind="stable")[: COLUMNS // len(shown)]
    wins = wins.tocsr()[telling.T.ravel()]
    names = [data.label_names[label] for label in np.repeat(shown, len(telling))]

    def means(values: np.ndarray) -> np.ndarray:
        return wins @ np.nan_to_num(values) / wins.sum(axis=1).clip(1)[:, None]

    if shape := data.settings.shape:
        images = Grid(tuple(shape), 1, 0).upright(means(training.positions[steps.rows])).mean(axis=3)
        return [PlotData("pictures", TITLE, "each column's mean image, label by label", "", _mosaic(images))]
    counts = model.features.category_counts  # A category stands for whether it is the column's first.
    values = np.where(counts > 0, steps.positions == 0, steps.positions)
    titles = model.features.names(
        [
            f"{name} = {categories[0]}" if categories else name
            for name, categories in zip(data.settings.features or [], data.scales.categories, strict=True)
        ]
    )
    filled = np.nan_to_num(values)
    departures = (means(filled) - filled.mean(axis=0)) / filled.std(axis=0).clip(1e-6)
    largest = np.sort(np.argsort(-np.abs(departures).max(axis=0), kind="stable")[:FEATURES])
    profile = {data.settings.label: names} | {titles[i]: departures[:, i] for i in largest}
    return [PlotData("profiles", TITLE, "columns, by the label that they favour", "", profile)]


def _mosaic(images: np.ndarray) -> np.ndarray:
    """Return images side by side, ten to a line, with NaN between them."""
    lines = math.ceil(len(images) / 10)
    framed = np.pad(images, ((0, 10 * lines - len(images)), (0, 1), (0, 1)), constant_values=np.nan)
    return np.block([list(line) for line in np.split(framed, lines)])[:-1, :-1]
