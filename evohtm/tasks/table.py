"""What the experiments on a table share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evohtm.data.dataset import Dataset, Rows
from evohtm.data.roles import LEFT_OUT
from evohtm.inputs import Metrics, Params
from evohtm.tasks.base import Experiment


class Inputs(NamedTuple):
    """The training and test rows for baselines."""

    training: Rows
    test: Rows
    dense: Callable[[np.ndarray], np.ndarray]
    """Turns their positions into coordinates."""
    jackknife: list[np.ndarray]


class TableExperiment(Experiment):
    """Trains a model on some rows of a table and measures it on others."""

    regress = False

    def __init__(self, data: Dataset, version: str) -> None:
        self.data, self.fingerprint = data, {"experiment": version, "data": data.digest}
        self.data_settings = data.settings.model_dump(exclude_none=True)
        left_out = {name: role for name, role in data.roles.items() if role in LEFT_OUT}
        self.notes = [
            *(f"Column {name!r} is {role}; data.features overrides that." for name, role in left_out.items()),
            *data.notes,
        ]

    def predict(
        self, params: Params, seed: int, training: Rows, positions: np.ndarray, sequences: np.ndarray | None = None
    ) -> np.ndarray:
        """Train on some rows, and return the class or the number for others, which may be in sequences."""
        raise NotImplementedError

    def needs_order(self, params: Params) -> bool:
        """Return whether a row's prediction depends on the rows before it."""
        return False

    def protocol(self, params: Params) -> str:
        return f"{self.data.describe()} Figures are for the test rows, and errors cover their luck."

    def baselines(self, params: Params, objective: str) -> dict[str, Metrics]:
        from evohtm.tasks import baselines  # Workers need none of its libraries.

        balanced, order = objective == "balanced_accuracy", self.online_order(params)
        return {
            name + suffix: metrics
            for suffix, inputs in self.baseline_inputs(params).items()
            for name, metrics in baselines.measure(inputs, self.regress, balanced, order).items()
            if not (suffix and name == baselines.MAJORITY)
        }

    def baseline_inputs(self, params: Params) -> dict[str, Inputs]:
        """Return what the baselines get to see, by the words that follow their names."""
        [(training, test)] = self.data.splits(held_out=True)
        return {"": Inputs(training, test, self.data.scales.dense, self.data.jackknife(held_out=True))}

    def online_order(self, params: Params) -> np.ndarray | None:
        """Return the order in which an online baseline is to see the training rows, if there is to be one."""
        return None
