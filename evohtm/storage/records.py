"""What a run stores beside its trials. These fields are part of the store's format."""

from pathlib import Path
from typing import Any, NamedTuple

from evohtm.genes import Gene
from evohtm.inputs import Metrics, Params, Settings
from evohtm.space import Space
from evohtm.trial import Estimate, Purpose, Trial


class RunRecord(Settings):
    """All that is settled when a run starts, and its budget."""

    space: Space
    """With the command line's changes applied. Its `generations` is the budget."""
    seed: int
    starters: list[Params]
    command: list[str]
    """The arguments of `evohtm run` that name the space and change it, seed and sizes aside."""
    folders: list[str]
    """Where the space's paths start: relative to the run folder, and absolute."""
    fingerprint: dict[str, str]
    versions: dict[str, str]
    descriptions: dict[str, str]
    default_name: str
    nesting: Any
    """The nested form in which parameters are exported, or None."""
    working_folder: str | None = None
    """Where the search was started."""

    def as_json(self) -> str:
        """Return the record as JSON, with defaults written out so that a later release's cannot change the run."""
        genes = {name: set(Gene.model_fields) - gene.model_fields_set for name, gene in self.space.genes.items()}
        return self.model_dump_json(exclude={"space": {"genes": genes}})


class Verdict(Settings):
    """The recommended genome, and how it does on seeds that played no part in choosing it."""

    trials: int
    """How many search trials it was chosen from."""
    recommended: Estimate
    default: Estimate | None
    baselines: dict[str, Metrics]
    derived: list[tuple[str, Any, str]]
    protocol: str
    notes: list[str]


class StoredRun(NamedTuple):
    """A run as it was read at one moment."""

    record: RunRecord
    last_verdict: Verdict | None
    trials: list[Trial]
    """Those of the search by number, finished or not."""
    others: list[Trial]

    def having(self, purpose: Purpose) -> list[Trial]:
        """Return the trials of a purpose other than the search."""
        return [trial for trial in self.others if trial.purpose == purpose]

    @property
    def done(self) -> int:
        """How many search trials there are in the batches that are whole, up to the first that is not."""
        unfinished = next((trial.number for trial in self.trials if not trial.status), None)
        return len(self.trials) if unfinished is None else self.record.space.search.batch(unfinished).start

    @property
    def verdict(self) -> Verdict | None:
        """The last verdict, unless the search has gone on since."""
        return self.last_verdict if self.last_verdict and self.last_verdict.trials == self.done else None


def changed_message(folder: Path, part: str, remedy: str = "restore it") -> str:
    """Say that a part of a run's fingerprint has changed, and what to do."""
    return (
        f"{folder}: the {part} has changed since the run began, and old and new results must not mix. "
        f"Either {remedy}, or start a new run from this one's best: evohtm run SPACE --start-from {folder}"
    )
