from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from evohtm import (
    ColumnScaler,
    InputError,
    Pooler,
    SDRRBFClassifier,
    SDRRBFRegressor,
    StabilityClassifier,
    StabilityPooler,
)

SMALL = {"cols": 300, "col_sparsity": 0.05, "enc_size": 200, "prox_segs": 2}


@parametrize_with_checks(
    [StabilityPooler(**SMALL), StabilityClassifier(**SMALL), SDRRBFRegressor(), SDRRBFClassifier(), ColumnScaler()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_pooler_works_in_a_pipeline():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StabilityPooler(**SMALL), LogisticRegression()).fit(X[::2], y[::2])
    assert pipeline.score(X[1::2], y[1::2]) > 0.85


@pytest.mark.parametrize("model", [StabilityClassifier(**SMALL), StabilityPooler(**SMALL), ColumnScaler()])
def test_saved_models_keep_categories_names_and_labels(model):
    X, y = load_iris(return_X_y=True, as_frame=True)
    X, y = X.assign(site=["é", None, "007"] * 50), y.map({0: "NA", 1: "b", 2: "ç"})
    model.fit(X, y).save("model.npz")
    loaded = type(model).load("model.npz")
    answer = "predict" if hasattr(model, "predict") else "transform"
    assert not (getattr(loaded, answer)(X) != getattr(model, answer)(X)).sum()
    assert loaded.get_params() == model.get_params()
    with pytest.raises(ValueError, match="feature names"):
        getattr(loaded, answer)(X.iloc[:, ::-1])


def test_a_saved_network_goes_on_exactly():
    X, y = load_digits(return_X_y=True)
    model = SDRRBFClassifier(input_grid=(8, 8), field=5).partial_fit(X[:500] / 16, y[:500], classes=range(10))
    model.save("network.npz")
    loaded = SDRRBFClassifier.load("network.npz")
    for each in (model, loaded):
        each.partial_fit(X[500:] / 16, y[500:])
    assert np.array_equal(loaded.network_.predict(X / 16), model.network_.predict(X / 16))


def test_partial_fit_row_by_row_equals_fit():
    x = np.linspace(0, 6, 100)[:, None]
    online = SDRRBFRegressor(input_range=(0, 6))
    for row in x:
        online.partial_fit([row], np.sin(row))
    assert np.array_equal(online.predict(x), SDRRBFRegressor(passes=1).fit(x, np.sin(x[:, 0])).predict(x))


@pytest.mark.parametrize("field", [None, 5])
def test_classes_in_sequence_are_not_forgotten(field):
    X, y = load_digits(return_X_y=True)
    training = np.setdiff1d(np.arange(len(y)), np.arange(0, len(y), 4))
    training = training[np.argsort(y[training], kind="stable")]
    model = SDRRBFClassifier(input_grid=(8, 8), field=field, input_range=(0, 1)).fit(X[training] / 16, y[training])
    assert model.score(X[::4] / 16, y[::4]) > 0.83


def test_cells_that_say_nothing_and_values_out_of_range():
    training = pd.DataFrame({"size": [0.0, 5.0, 10.0], "constant": 3.0, "kind": ["a", "b", "a"]})
    later = pd.DataFrame({"size": [99.0, np.nan, -4.0], "constant": [1.0, 2.0, 3.0], "kind": ["new", None, "b"]})
    assert ColumnScaler().fit(training).transform(later).tolist() == [[1, 0, 0, 0], [0.5, 0, 0, 0], [0, 0, 0, 1]]
    pooler = StabilityPooler(enc_size=30, enc_sparsity=0.2, cols=10).fit(training)
    sdrs = pooler.encoder_.encode(pooler.scales_.positions(later))
    assert [row.tolist() for row in np.split(sdrs.bits, sdrs.starts[1:-1])] == [[8, 9], [], [0, 1, 22, 23]]


def test_one_wild_value_does_not_flatten_a_column():
    scaled = ColumnScaler().fit_transform(np.append(np.linspace(0, 1, 500), 1e9)[:, None])
    assert scaled[[0, 250, 499, 500], 0] == pytest.approx([0, 0.5, 1, 1], abs=0.01)


def test_a_wrong_file_is_named():
    Pooler(enc_size=20, cols=20).save("pooler.npz")
    with pytest.raises(InputError, match=r"Pooler\.load"):
        StabilityPooler.load("pooler.npz")
    Path("cut.npz").write_bytes(Path("pooler.npz").read_bytes()[:900])
    with pytest.raises(InputError, match="damaged"):
        Pooler.load("cut.npz")
    np.savez("new.npz", header='{"format": 2}')
    with pytest.raises(InputError, match="newer"):
        Pooler.load("new.npz")


@pytest.mark.parametrize("model", [StabilityClassifier(**SMALL, passes=1), SDRRBFRegressor(passes=1)])
def test_threads_get_the_answers_of_one_thread(model):
    X = np.random.default_rng(0).random((6000, 8))
    parts = np.split(X, 3) * 8
    alone = list(map(model.fit(X[:300], (5 * X[:300, 0]).astype(int)).predict, parts))
    with ThreadPoolExecutor(4) as threads:
        assert np.array_equal(list(threads.map(model.predict, parts)), alone)


@pytest.mark.parametrize(
    ("training", "later"),
    [
        ([True, False, None], [True, False]),
        (pd.Series([1, 2, None], dtype="Int64").astype("category"), [1, 2]),
        (pd.Series([1, 2, None]).astype("category"), [1, 2]),
        (pd.Series([1, 2, 2]).astype("category"), [1.0, 2.0]),
        (pd.Series([True, False, True]).astype("category"), [1, 0]),
        (["1", "2", "other"], [1.0, 2.0]),
        ([Decimal(1), Decimal(2), pd.NA], [1.0, 2.0]),
        (pd.to_datetime(["2024-01-01", "2024-03-01", None]), pd.to_datetime(["2023-12-31", "2024-03-02"])),
    ],
)
def test_a_column_still_counts_when_pandas_gives_it_another_type(training, later):
    first = pd.DataFrame({"flag": training, "size": 1.0})
    scaler = ColumnScaler().fit(first)
    scaled = scaler.transform(pd.DataFrame({"flag": later, "size": 1.0}))
    assert scaled.tolist() == scaler.transform(first)[:2].tolist()
    assert (scaled[0] != scaled[1]).any()


@pytest.mark.parametrize(
    ("training", "later", "message"),
    [(["a", "b"], [0, 1], "held text"), ([0, 1], ["a", "b"], "held numbers"), ([0, np.inf], [0, 1], "infinite")],
)
def test_a_column_that_cannot_count_is_named(training, later, message):
    first, second = (pd.DataFrame({"flag": cells, "site": "north"}) for cells in (training, later))
    with pytest.raises(InputError, match=f"'flag' .*{message}"):
        ColumnScaler().fit(first).transform(second)


def test_the_scaler_names_its_outputs():
    table = pd.DataFrame({"size": [1.0, 3.0], "colour": ["red", "blue"]})
    scaled = ColumnScaler().set_output(transform="pandas").fit_transform(table)
    assert scaled.to_dict("list") == {"size": [0, 1], "colour=red": [1, 0], "colour=blue": [0, 1]}


def test_the_logistic_read_out_does_not_count_copies_of_a_weak_feature_four_times():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.2
    X = np.column_stack([y + rng.normal(0, 0.1, 3000), *[y + rng.normal(0, 1, 3000)] * 4])
    models = (StabilityClassifier(cols=500, pool_fraction=0.3, readout=name) for name in ("balanced", "logistic"))
    counted, fitted = (balanced_accuracy_score(y[::2], m.fit(X[1::2], y[1::2]).predict(X[::2])) for m in models)
    assert fitted > max(0.9, counted)


@pytest.mark.parametrize("model", [StabilityClassifier(cols=300, passes=1), SDRRBFClassifier()], ids=str)
def test_plain_rows_get_the_answers_of_checked_ones(model):
    X, y = load_iris(return_X_y=True)
    checked = model.fit(X, y).predict(X.tolist())
    assert len(set(checked)) > 1
    assert [model.predict(row[None]).item() for row in X] == checked.tolist()
    for wrong, message in ((X[:1, :3], "3 features"), (X[:1] * np.inf, "infinity"), (X[:0], "0 sample")):
        with pytest.raises(ValueError, match=message):
            model.predict(wrong)
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert (model.fit(frame, y).predict(frame) == checked).all()
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("dcba")])


def test_a_new_label_in_a_later_partial_fit_is_named():
    model = SDRRBFClassifier().partial_fit(np.eye(2), np.array([3, 5]))
    with pytest.raises(InputError, match="the label 4 is new"):
        model.partial_fit(np.eye(2), np.array([3, 4]))
