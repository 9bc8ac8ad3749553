"""What a run stores beside its trials. These fields are part of the store's format."""

from typing import Any

from evohtm.genes import Gene
from evohtm.inputs import Metrics, Params, Settings
from evohtm.space import Space
from evohtm.trial import Estimate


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
    shape: Any
    """The nested form in which parameters are exported, or None."""
    working_folder: str | None = None

    def as_json(self) -> str:
        """Defaults are written out, so that a later release's defaults cannot change the run."""
        genes = {name: set(Gene.model_fields) - gene.model_fields_set for name, gene in self.space.genes.items()}
        return self.model_dump_json(exclude={"space": {"genes": genes}})


class Verdict(Settings):
    """The recommended genome, and how it does on seeds that played no part in choosing it."""

    generations: int
    recommended: Estimate
    default: Estimate | None
    baselines: dict[str, Metrics]
    derived: list[tuple[str, Any, str]]
    protocol: str
    notes: list[str]
