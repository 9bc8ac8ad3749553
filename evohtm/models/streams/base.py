"""What the anomaly detector and the forecaster share: taking rows, and being saved."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from evohtm.errors import InputError
from evohtm.models.storage import Contents, Storable, require
from evohtm.models.streams.pipeline import PipelineParameters, Rows
from evohtm.models.streams.rows import CLOCK_CHANGE, Columns

BATCH_ROWS = 4096
"""Each stage takes so many rows at a time, so that memory does not grow with a frame."""


class StreamModel(Storable):
    """A model that is built when its first row shows which columns there are."""

    settings: ClassVar[type[PipelineParameters]]

    def __init__(self, *, seed: int = 0, **parameters: Any) -> None:
        self.parameters: Any = self.settings.parse(parameters)
        self.seed, self.columns, self.latest = int(seed), Columns(), -math.inf
        self.sizes: tuple[int, int] | None = None

    def build(self, numbers: int, categories: int) -> None:
        """Make the parts for so many columns of each kind."""
        self.sizes = numbers, categories

    def batches(self, rows: Rows) -> Iterator[Rows]:
        """Check that some rows can follow the earlier ones, and yield them a few at a time."""
        if not (count := len(rows.times)):
            return
        if self.sizes is None:
            self.build(rows.numbers.shape[1], rows.categories.shape[1])
        elif self.sizes != (rows.numbers.shape[1], rows.categories.shape[1]):
            raise InputError("these rows have other columns than the earlier ones")
        elif math.isnan(self.latest) != math.isnan(rows.times[0]):
            raise InputError("give a date for every row or for none")
        latest = self.latest
        for time in rows.times.tolist():
            if time < latest - CLOCK_CHANGE:
                raise InputError(f"{np.datetime64(int(time), 's')} comes after a later time; sort the rows")
            if not time < latest:
                latest = time
        self.latest = latest
        for first in range(0, count, BATCH_ROWS):
            yield rows if count <= BATCH_ROWS else rows.take(slice(first, first + BATCH_ROWS))

    @classmethod
    def parameter_names(cls) -> list[str]:
        return list(cls.settings.model_fields)

    def contents(self) -> Contents:
        about = {"parameters": self.parameters.model_dump(), "seed": self.seed, "sizes": self.sizes}
        about |= {"latest": repr(self.latest), "columns": vars(self.columns)}
        return about | (self.parts() if self.sizes else {})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        model = cls(seed=contents["seed"], **contents["parameters"])
        model.latest, model.columns = float(contents["latest"]), Columns(**contents["columns"])
        if sizes := contents["sizes"]:
            require(sizes[0] >= 1 and sizes[1] >= 0, "columns")
            model.build(*sizes)
            model.restore(contents)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_contents, (self.contents(),)

    def parts(self) -> Contents:
        """Return the state of a model that was built."""
        raise NotImplementedError

    def restore(self, contents: Contents) -> None:
        """Take on the state that `parts` returned."""
        raise NotImplementedError
