"""The optimizer as a scikit-learn search."""

import time
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, check_cv
from sklearn.utils import check_random_state, get_tags, indexable

from evohtm.errors import InputError
from evohtm.inputs import Params, plain
from evohtm.optimizer import Optimizer


class EvolutionSearchCV(RandomizedSearchCV):
    """Tunes an estimator by cross-validation. It has the methods and fitted attributes of `RandomizedSearchCV`.

    Args:
        estimator: Any estimator or pipeline.
        genes: By parameter name, a gene as in a space file, a list of any objects to choose from, or SciPy's
            `uniform`, `loguniform` or `randint`.
        trials: How many sets of parameters to try. A small space may run out sooner.
        rules: Conditions between parameters, as in a space file.
        scoring: One or more scorers. With several, `refit` names the one to tune for.
        n_jobs: How many fits run at once. It does not change the result.
        refit: Whether to fit the best parameters on all the data, as in `RandomizedSearchCV`.
        cv: The splits. Every trial gets the same ones.
        verbose: As in `RandomizedSearchCV`.
        pre_dispatch: As in `RandomizedSearchCV`.
        random_state: The search's seed.
        error_score: The score of a fit that fails, or "raise".
        return_train_score: Whether `cv_results_` holds the scores on the training rows too.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> genes = {"C": {"low": 0.01, "high": 100, "log": True}, "kernel": ["linear", "rbf"]}
    >>> search = EvolutionSearchCV(SVC(), genes, trials=16, random_state=0).fit(*load_iris(return_X_y=True))
    >>> search.best_score_ > 0.97
    True
    """

    def __init__(
        self,
        estimator: Any,
        genes: Mapping[str, Any],
        *,
        trials: int = 60,
        rules: Any = (),
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        for name, value in dict(locals()).items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, then refit the best parameters.

        Args:
            X: The rows.
            y: Their targets, if the estimator needs any.
            params: `groups` for the splitter, and anything else for the estimator's `fit`.
        """
        if not isinstance(self.trials, int | np.integer) or self.trials < 1:
            raise InputError(f"trials must be a whole number, 1 or more, not {self.trials!r}")
        X, y = indexable(X, y)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        batches = self._search(X, y, list(splitter.split(X, y, params.pop("groups", None))), params)
        self.scorer_, self.multimetric_, self.n_splits_ = (
            batches[0].scorer_,
            batches[0].multimetric_,
            batches[0].n_splits_,
        )
        self.cv_results_ = _joined([batch.cv_results_ for batch in batches])
        if self.refit or not self.multimetric_:
            metric = self._metric(self.cv_results_)
            choose = self.refit if callable(self.refit) else lambda results: results[f"rank_test_{metric}"].argmin()
            self.best_index_ = choose(self.cv_results_)
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = float(self.cv_results_[f"mean_test_{metric}"][self.best_index_])
        if self.refit:
            started, winner = (
                time.perf_counter(),
                clone(self.estimator).set_params(**clone(self.best_params_, safe=False)),
            )
            self.best_estimator_ = winner.fit(X, **params) if y is None else winner.fit(X, y, **params)
            self.refit_time_ = time.perf_counter() - started
            if hasattr(winner, "feature_names_in_"):
                self.feature_names_in_ = winner.feature_names_in_
        return self

    def _search(self, X: Any, y: Any, splits: list[Any], params: Params) -> list[GridSearchCV]:
        """Return a fitted grid search for each batch of trials. scikit-learn does all the fitting and scoring."""
        space = _Space(self.genes)
        content = {"genes": space.genes, "objectives": {"mean score": {"goal": "max"}}, "search": {"rules": self.rules}}
        optimizer = Optimizer(content, seed=int(check_random_state(self.random_state).randint(2**31)))
        shared = ("scoring", "n_jobs", "verbose", "pre_dispatch", "error_score", "return_train_score")
        options, batches, tried = {name: getattr(self, name) for name in shared}, [], set[str]()
        while (first := len(optimizer.trials)) < self.trials:
            trials = [optimizer.ask() for _ in range(first, min(optimizer.space.search.batch(first).stop, self.trials))]
            if not (new := {repr(trial.genome): trial for trial in trials if repr(trial.genome) not in tried}):
                break
            tried.update(new)
            grid = [{name: [value] for name, value in space.params(trial.genome).items()} for trial in new.values()]
            try:
                batches.append(
                    GridSearchCV(self.estimator, grid, refit=False, cv=splits, **options).fit(X, y, **params)
                )
                scores = dict(
                    zip(new, batches[-1].cv_results_[f"mean_test_{self._metric(batches[-1].cv_results_)}"], strict=True)
                )
            except ValueError as error:  # It refuses to report on a batch in which every fit failed.
                if not batches or self.error_score == "raise" or isinstance(error, InputError):
                    raise
                batches.append(SimpleNamespace(cv_results_={"params": [space.params(t.genome) for t in new.values()]}))
                scores = {}
            for trial in trials:
                optimizer.tell(trial, scores.get(repr(trial.genome)))
        return batches

    def _metric(self, results: Params) -> str:
        metrics = [name.removeprefix("mean_test_") for name in results if name.startswith("mean_test_")]
        if len(metrics) > 1 and self.refit not in metrics and self.refit is not False and not callable(self.refit):
            raise InputError(f"with several scorers, refit must name the one to tune for: one of {metrics}")
        return self.refit if self.refit in metrics else metrics[0]


class _Space:
    """Genes for the optimizer, in which an object that is no plain value stands by its name."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.objects: dict[str, Any] = {}
        self.genes = {name: self._gene(name, gene) for name, gene in given.items()}

    def _gene(self, name: str, gene: Any) -> Params:
        if hasattr(gene, "rvs"):
            if (kind := gene.dist.name) not in ("uniform", "loguniform", "reciprocal", "randint"):
                raise InputError(f"{name}: give a range in place of the distribution {kind}")
            low, high = gene.support()
            return {"low": low, "high": high, "integer": kind == "randint", "log": kind in ("loguniform", "reciprocal")}
        gene = dict(gene) if isinstance(gene, Mapping) else {"choices": gene}
        if "choices" in gene:
            gene |= {"choices": list(map(self._stand_in, gene["choices"]))}
            gene |= {"default": self._stand_in(gene["default"])} if "default" in gene else {}
        when = {
            other: values if isinstance(values, list) else [values] for other, values in gene.get("when", {}).items()
        }
        return gene | {"when": {other: list(map(self._stand_in, values)) for other, values in when.items()}}

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, str | int | np.integer | None) or (isinstance(value, float) and np.isfinite(value)):
            return plain(value)
        self.objects[name := f"\0{value!r}{'' if isinstance(value, tuple | list | dict) else id(value)}"] = value
        return name

    def params(self, genome: Params) -> Params:
        return {name: self.objects.get(value, value) for name, value in genome.items()}


def _joined(batches: list[Params]) -> Params:
    """Return the `cv_results_` of several grid searches as those of one."""
    candidates = [params for batch in batches for params in batch["params"]]
    results: Params = {"params": candidates}
    for name in dict.fromkeys(name for params in candidates for name in params):
        values = np.fromiter((params.get(name) for params in candidates), object, len(candidates))
        results[f"param_{name}"] = np.ma.masked_array(values, [name not in params for params in candidates])
    for key in (key for key in batches[0] if not key.startswith("param")):
        if key.startswith("rank_"):
            means = results[key.replace("rank_", "mean_", 1)]
            results[key] = rankdata(-np.nan_to_num(means, nan=-np.inf), method="min").astype(np.int32)
        else:
            results[key] = np.concatenate([batch.get(key, np.full(len(batch["params"]), np.nan)) for batch in batches])
    return results
