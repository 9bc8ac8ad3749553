"""Evolve the parameters of HTM models.

Each name is imported when it is first used, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evohtm.api.applying import apply as apply
    from evohtm.api.comparing import compare as compare
    from evohtm.api.comparing import confirm as confirm
    from evohtm.api.evaluating import evaluate as evaluate
    from evohtm.api.inspecting import export as export
    from evohtm.api.inspecting import status as status
    from evohtm.api.reporting import report as report
    from evohtm.api.reproducing import reproduce as reproduce
    from evohtm.api.scaffolding import init as init
    from evohtm.api.searching import resume as resume
    from evohtm.api.searching import run as run
    from evohtm.errors import InputError as InputError
    from evohtm.errors import RunError as RunError
    from evohtm.integrations.optuna_sampler import OptunaSampler as OptunaSampler
    from evohtm.integrations.sklearn_search import EvolutionSearchCV as EvolutionSearchCV
    from evohtm.models.estimators.pooling import StabilityClassifier as StabilityClassifier
    from evohtm.models.estimators.pooling import StabilityPooler as StabilityPooler
    from evohtm.models.estimators.rbf import SDRRBFClassifier as SDRRBFClassifier
    from evohtm.models.estimators.rbf import SDRRBFRegressor as SDRRBFRegressor
    from evohtm.models.estimators.scaler import ColumnScaler as ColumnScaler
    from evohtm.models.memory.model import TemporalMemory as TemporalMemory
    from evohtm.models.pooler.model import Pooler as Pooler
    from evohtm.models.streams.detector import AnomalyDetector as AnomalyDetector
    from evohtm.models.streams.forecaster import Forecaster as Forecaster
    from evohtm.observer import Observer as Observer
    from evohtm.optimizer import Optimizer as Optimizer
    from evohtm.trial import Trial as Trial

_MODULES = {
    "api.applying": ["apply"],
    "api.comparing": ["compare", "confirm"],
    "api.evaluating": ["evaluate"],
    "api.inspecting": ["export", "status"],
    "api.reporting": ["report"],
    "observer": ["Observer"],
    "api.reproducing": ["reproduce"],
    "api.scaffolding": ["init"],
    "api.searching": ["resume", "run"],
    "optimizer": ["Optimizer"],
    "trial": ["Trial"],
    "integrations.optuna_sampler": ["OptunaSampler"],
    "integrations.sklearn_search": ["EvolutionSearchCV"],
    "errors": ["InputError", "RunError"],
    "models.estimators.pooling": ["StabilityClassifier", "StabilityPooler"],
    "models.estimators.rbf": ["SDRRBFClassifier", "SDRRBFRegressor"],
    "models.estimators.scaler": ["ColumnScaler"],
    "models.pooler.model": ["Pooler"],
    "models.memory.model": ["TemporalMemory"],
    "models.streams.detector": ["AnomalyDetector"],
    "models.streams.forecaster": ["Forecaster"],
}
__all__ = [name for names in _MODULES.values() for name in names if name != "OptunaSampler"]  # It needs an extra.


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"evohtm.{module}"), name)
    raise AttributeError(f"module 'evohtm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
