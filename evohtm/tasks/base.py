"""What every experiment offers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from evohtm.inputs import Metrics, Params, Settings
from evohtm.trial import Trial

Report = Callable[[float, float], None]
"""Takes a step and an early value of the first objective. It raises if the trial is to stop."""


class PlotData(NamedTuple):
    """Something that a report shows about one genome."""

    kind: Literal["matrix", "curves", "bars", "alarms", "pictures", "profiles"]
    title: str
    x: str
    y: str
    data: np.ndarray | dict[str, Any]
    """A matrix of shares; or columns, of which the first is x and each other one a series."""


class Experiment:
    """Turns parameters and a seed into metrics.

    The main process builds it and sends a copy to each worker. Only `evaluate` must be written.
    """

    settings: ClassVar[type[Settings] | None] = None
    """The parameters that it takes, if they are known."""
    metrics: tuple[str, ...] = ()
    """The metrics that it returns, if they are known."""
    fingerprint: dict[str, str] = {}  # noqa: RUF012
    """A version or digest of each thing that results depend on, so that a run never mixes two of them."""
    notes: Sequence[str] = ()
    """What the user should know before it starts."""
    default_name: ClassVar[str] = "default"
    """What tables call the default genome."""
    ablations: ClassVar[dict[str, Params]] = {}
    """By name, parameters that switch a part of the model off, to show what it adds."""
    data_settings: Params | None = None
    """The space's [data] with every guess filled in."""
    process_per_trial = False
    """Whether each trial needs a new process."""
    working_folder: Path | None = None
    """The folder in which the search was started."""

    def digest(self, part: str) -> str | None:
        """Return what one part of a stored fingerprint would be now."""
        return self.fingerprint.get(part)

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Any:
        """Measure one genome. With `held_out`, on the data that is kept from the search."""
        raise NotImplementedError

    def run(self, params: Params, trial: Trial, report: Report) -> Any:
        """Call `evaluate`. An experiment that has early values overrides this, and passes them to `report`."""
        return self.evaluate(params, trial.seed, trial.held_out)

    def check(self, params: Params) -> None:
        """Raise InputError if these parameters make no sense."""
        if self.settings:
            self.settings.parse(params, strict=True)

    def prepare(self, params: Params, announce: Callable[[str], None]) -> Any:
        """Get ready, once in each worker. May return the nested shape in which parameters are exported."""

    def newly_imported(self) -> dict[str, str]:
        """Return the fingerprints of the user's modules that this worker has imported since the last call."""
        return {}

    def known_metrics(self, params: Params) -> Metrics:
        """Return the metrics that are known without running anything."""
        return {}

    def cost(self, params: Params) -> float:
        """Return roughly how long an evaluation takes, in any unit. The costliest start first."""
        return 0

    def protocol(self, params: Params) -> str:
        """Return how the metrics are measured, in a sentence."""
        return ""

    def baselines(self, params: Params, objective: str) -> dict[str, Metrics]:
        """Return what simple methods score on the held-out data, if they aim at this objective."""
        return {}

    def plot_data(self, params: Params, seed: int, held_out: bool) -> list[PlotData]:
        return []

    def derived(self, params: Params) -> list[tuple[str, Any, str]]:
        """Return further rows for a parameter table: name, value and description."""
        return []
