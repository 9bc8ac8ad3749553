"""What the experiments on a table share."""

import numpy as np

from evohtm.data.dataset import Dataset, Rows
from evohtm.data.roles import LEFT_OUT
from evohtm.inputs import Metrics, Params
from evohtm.tasks.base import Experiment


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

    def predict(self, params: Params, seed: int, training: Rows, positions: np.ndarray) -> np.ndarray:
        """Train on some rows, and return the class or the number for others."""
        raise NotImplementedError

    def protocol(self, params: Params) -> str:
        return f"{self.data.describe()} Figures are for the test rows, and errors cover their luck."

    def baselines(self, params: Params, objective: str) -> dict[str, Metrics]:
        from evohtm.tasks import baselines  # Workers need none of its libraries.

        return baselines.measure(self.data, self.regress, objective == "balanced_accuracy", self.online_order(params))

    def online_order(self, params: Params) -> np.ndarray | None:
        """Return the order in which an online baseline is to see the training rows, if there is to be one."""
        return None
