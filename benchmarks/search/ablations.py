"""The search with one part left out at a time."""

import contextlib
from collections.abc import Sequence
from unittest import mock

from benchmarks.search.methods import evohtm
from benchmarks.search.problems import Problem
from evohtm.inputs import Params

ABLATIONS: dict[str, Params] = {
    "the model": {},
    "uncertainty as merit": {"search.screened.EXPLORATION": (0,)},
    "learning the knee": {"search.score_model.KNEES": (1,)},
    "the bowl": {"search.score_model.BOWLS": (0,)},
    "the shear": {"search.surrogate.MAX_SHEARED": 0},
    "magnified bounds": {"search.score_model.MAGNIFIED": 0, "search.operators.TOWARDS_BOUND": 0},
    "crossover": {"search.operators.CROSSOVER": 0},
    "later rounds": {"search.screened.ROUNDS": 1},
    "avoiding open trials": {"search.surrogate.Surrogate.expect": lambda *_: None},
    "small early batches": {"space.EARLY_GENERATIONS": 0},
    "restarts": {"search.restarts.Restarts._stalled": lambda *_: False},
    "shared seeds": {"search.screened.Screened.shares_seeds": False},
}
"""For each part, what to set in evohtm's modules to leave it out."""


def without(part: str, problem: Problem, seed: int, budgets: Sequence[int]) -> list[Params]:
    if part == "the model":
        return evohtm(problem, seed, budgets, strategy="genetic", population=8)
    with contextlib.ExitStack() as stack:
        for name, value in ABLATIONS[part].items():
            stack.enter_context(mock.patch(f"evohtm.{name}", value))
        return evohtm(problem, seed, budgets)
