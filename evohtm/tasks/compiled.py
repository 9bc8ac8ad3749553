"""The part of an experiment that those with compiled kernels share."""

from collections.abc import Callable

from evohtm.inputs import Params
from evohtm.models.jit import on_compilation
from evohtm.tasks.base import Experiment


class CompiledExperiment(Experiment):
    def warm_up(self, params: Params) -> None:
        """Call each kernel that an evaluation needs, on something tiny."""
        raise NotImplementedError

    def prepare(self, params: Params, announce: Callable[[str], None]) -> None:
        with on_compilation(lambda: announce("Compiling the model for this processor, once per install...")):
            self.warm_up(params)
