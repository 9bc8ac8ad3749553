import moocore
import numpy as np
import pytest

import evohtm
from tests.helpers import project, records


def solve(function, size, objectives, trials, selection="weighted"):
    genes = {f"x{i}": {"low": 0, "high": 1} for i in range(size)}
    search = {"strategy": "genetic", "selection": selection}
    optimizer = evohtm.Optimizer({"genes": genes, "objectives": objectives, "search": search})
    for _ in range(trials):
        trial = optimizer.ask()
        optimizer.tell(trial, function(np.array(list(trial.params.values()))))
    return optimizer


def test_it_solves_rastrigin_around_failures_and_under_a_constraint():
    def rastrigin(x):
        z = 10 * (x - 0.3)
        return {"loss": np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z)), "first": x[0]} if x[1] < 0.9 else None

    objectives = {"loss": {"goal": "min"}, "first": {"goal": "max", "weight": 0, "at_least": 0.35}}
    assert list(solve(rastrigin, 5, objectives, 8000).best.values()) == pytest.approx([0.4] + [0.3] * 4, abs=0.005)


def test_nsga_2_finds_the_front_of_zdt1():
    def zdt1(x):
        g = 1 + 9 * np.mean(x[1:])
        return {"f": x[0], "g": g - np.sqrt(x[0] * g)}

    optimizer = solve(zdt1, 6, {"f": {"goal": "min"}, "g": {"goal": "min"}}, 4000, "pareto")
    assert moocore.hypervolume([list(t.metrics.values()) for t in optimizer.trials], ref=[1, 1]) > 0.98 * 2 / 3


@pytest.mark.parametrize("selection", ["weighted", "pareto"])
def test_a_run_resumes_exactly(selection):
    objectives = 'a = { goal = "min" }\nb = { goal = "max" }'
    space = project(
        "return {'a': params['x'] ** 2, 'b': params['y'] + params['x']}",
        objectives=objectives,
        extra=f"strategy = 'genetic'\nselection = '{selection}'",
    )
    evohtm.run(space, out="parts", trials=33, workers=1)
    evohtm.resume("parts", generations=9)
    evohtm.run(space, out="whole", generations=9, workers=3)
    assert records("parts") == records("whole")
