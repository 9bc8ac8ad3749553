import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, RandomizedSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from evohtm import EvolutionSearchCV

X, y = load_wine(return_X_y=True, as_frame=True)


@parametrize_with_checks(
    [
        EvolutionSearchCV(LogisticRegression(), {"alpha": [1.0, 10.0]}, trials=2, cv=2),
        EvolutionSearchCV(Ridge(), {"alpha": {"low": 0.1, "high": 1}}, trials=2, cv=2, error_score="raise"),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options", [{}, {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "return_train_score": True}]
)
def test_it_has_the_attributes_of_a_randomized_search(options):
    genes = {"C": stats.loguniform(0.01, 100), "degree": stats.randint(2, 5)}
    ours = EvolutionSearchCV(SVC(), genes, trials=12, **options).fit(X, y)
    theirs = RandomizedSearchCV(SVC(), genes, n_iter=12, **options).fit(X, y)
    assert {name for name in vars(ours) if name.endswith("_")} == {name for name in vars(theirs) if name.endswith("_")}
    table = pd.DataFrame(ours.cv_results_)
    assert (set(table), len(table)) == (set(theirs.cv_results_), 12)
    assert ours.best_score_ == table[f"mean_test_{options.get('refit', 'score')}"].max()
    assert ours.best_score_ == cross_val_score(SVC(**ours.best_params_), X, y, scoring=options.get("refit")).mean()
    assert np.array_equal(ours.predict(X), SVC(**ours.best_params_).fit(X, y).predict(X))


def test_objects_conditions_failures_and_groups_give_one_result_for_any_jobs():
    svm = SVC()
    genes = {
        "scale": [StandardScaler(), "passthrough"],
        "model": [svm, DecisionTreeClassifier(max_depth=1, random_state=0)],
        "model__C": {"low": -1, "high": 5, "when": {"model": [svm]}},
    }
    pipeline = Pipeline([("scale", "passthrough"), ("model", SVC())])
    with pytest.warns(match="fail|finite"):
        one, two = (
            EvolutionSearchCV(pipeline, genes, trials=24, cv=GroupKFold(3), n_jobs=jobs, random_state=0).fit(
                X, y, groups=X.index % 6
            )
            for jobs in (1, 2)
        )
    assert np.array_equal(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"], equal_nan=True)
    assert (one.best_params_["model"], one.best_score_ > 0.97) == (svm, True)
    assert one.cv_results_["param_model__C"].mask.tolist() == [
        model is not svm for model in one.cv_results_["param_model"]
    ]


def test_every_trial_gets_the_same_splits_and_a_small_space_runs_out():
    genes = {"random_state": list(range(11))}  # It changes nothing.
    search = EvolutionSearchCV(SVC(), genes, cv=KFold(3, shuffle=True)).fit(X, y)
    assert sorted(search.cv_results_["param_random_state"]) == genes["random_state"]
    assert len(set(search.cv_results_["split0_test_score"])) == 1
