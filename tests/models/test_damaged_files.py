"""A saved model is checked before a kernel sees it."""

import json

import numpy as np
import pytest
from sklearn.datasets import load_iris

from evohtm import InputError, Pooler, SDRRBFClassifier, StabilityClassifier
from tests.helpers import ROOT

RELEASED = ROOT / "tests/fixtures/format-1"


@pytest.mark.parametrize("model", [StabilityClassifier(cols=60, enc_size=40, passes=1), SDRRBFClassifier()])
def test_one_changed_bit_of_any_array_is_noticed(model):
    model.fit(*load_iris(return_X_y=True)).save("model.npz")
    arrays = dict(np.load("model.npz"))
    for name in (name for name, array in arrays.items() if array.size and name != "header"):
        changed = arrays[name].copy(order="C")
        changed.reshape(-1).view(np.uint8)[0] ^= 1
        np.savez("changed.npz", **arrays | {name: changed})
        with pytest.raises(InputError, match="checksum"):
            type(model).load("changed.npz")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("pools", np.invert),
        ("active", lambda columns: columns + 10**6),
        ("active", np.zeros_like),
        ("clock", lambda clock: np.array([(0, 10**6, 1.0)], clock.dtype)),
        ("history", np.zeros_like),
        ("log_frequencies", lambda values: values * np.nan),
        ("permanences", lambda values: values[1:]),
        ("tie_keys", lambda keys: keys.astype(float)),
    ],
)
def test_a_pooler_without_a_checksum_must_be_consistent(name, change):
    arrays = dict(np.load(RELEASED / "pooler.npz"))
    np.savez("changed.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(InputError, match="damaged"):
        Pooler.load("changed.npz")


def test_the_parts_of_an_estimator_without_a_checksum_must_fit_each_other():
    arrays = dict(np.load(RELEASED / "classifier.npz"))
    header = json.loads(str(arrays["header"]))
    header["encoder_/parameters"]["enc_size"] *= 100
    narrow = {name: array[..., :2] for name, array in arrays.items() if name.startswith("classifier_/")}
    for change in ({"header": json.dumps(header)}, narrow):
        np.savez("changed.npz", **arrays | change)
        with pytest.raises(InputError, match="damaged"):
            StabilityClassifier.load("changed.npz")
