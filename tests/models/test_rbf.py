import numpy as np
import pytest

from evohtm.models.rbf import steps
from evohtm.models.rbf.network import Network, NetworkParameters
from tests.reference import ReferenceNetwork


def network(inputs=1, outputs=1, high=1.0, **parameters):
    bounds = np.zeros(inputs), np.full(inputs, high)
    return Network(NetworkParameters.parse(parameters), *bounds, outputs, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("inputs", "outputs", "parameters"),
    [
        (1, 1, {}),
        (2, 3, {"grid": [7, 13], "radius": 2, "bias": False}),
        (3, 2, {"grid": [70], "radius": 5}),
        (2, 1, {"grid": [4, 5, 6], "radius": 1}),
        (2, 1, {"grid": [2, 9], "radius": 30}),
        (30, 4, {"grid": [9, 8], "input_grid": [5, 6], "field": 3, "alpha": 0.3}),
    ],
)
def test_kernel_agrees_with_the_reference(inputs, outputs, parameters):
    fast, rng = network(inputs, outputs, **{"w0": 2.0, "c1": 8.0} | parameters), np.random.default_rng(1)
    slow = ReferenceNetwork(fast)
    for x, target in zip(rng.random((60, inputs)), rng.random((60, outputs)), strict=True):
        assert fast.predict(x[None])[0] == pytest.approx(slow.predict(x), abs=2e-3)
        fast.train(x[None], target[None])
        slow.learn(x, target)
    assert fast.contents()["widths"] == pytest.approx(slow.W, rel=5e-3)
    assert fast.contents()["prototypes"] * slow.sees == pytest.approx(slow.P * slow.sees, abs=1e-3)


def test_no_genome_needs_a_compilation_of_its_own():
    for parameters in ({}, {"grid": [5], "radius": 1, "c1": 3}, {"grid": [3, 3, 3], "bias": False}):
        network(2, 2, **parameters).train(np.ones((3, 2)), np.ones((3, 2), int))
    assert len(steps.run.__wrapped__.signatures) == 1


@pytest.mark.parametrize("case", ["identical inputs", "input equals a prototype", "underflow", "overflow"])
def test_degenerate_inputs_give_finite_results(case):
    model = network(high=0.0 if case == "identical inputs" else 1.0, alpha=1.0, beta=1.0)
    value = {"input equals a prototype": model.contents()["prototypes"][0, 0], "underflow": 1e6, "overflow": 1e30}
    x = np.full((200, 1), value.get(case, 0.0))
    model.train(x, np.ones((200, 1)))
    assert model.predict(x) == pytest.approx(1, abs=0.05)
    assert all(np.isfinite(model.contents()[name]).all() for name in ("prototypes", "widths", "weights"))


def test_divergence_is_an_error():
    x = np.linspace(0, 1, 500)[:, None]
    with pytest.raises(FloatingPointError, match="diverged"):
        network(eta=0.5, c1=1.0).train(x, x, passes=4)
