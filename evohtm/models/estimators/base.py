"""What the estimators share: saving, and reading tables of numbers and categories."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evohtm.errors import InputError
from evohtm.inputs import Params
from evohtm.models.storage import Contents, Storable, nested, part, require


class Estimator(Storable, BaseEstimator):
    """An estimator that can be saved. `parts` names what it learns besides the usual attributes."""

    parts: ClassVar[dict[str, Any]] = {}
    """By attribute, a class with `contents` and `from_contents`."""
    _USUAL = ("n_features_in_", "feature_names_in_", "classes_", "flat_")
    classes_: np.ndarray

    @classmethod
    def parameter_names(cls) -> list[str]:
        return list(inspect.signature(cls).parameters)

    def contents(self) -> Contents:
        check_is_fitted(self)
        usual = {name: np.asarray(getattr(self, name)).tolist() for name in self._USUAL if hasattr(self, name)}
        parts = nested({name: getattr(self, name).contents() for name in self.parts})
        parameters = {name: value for name, value in self.get_params().items() if not hasattr(value, "random")}
        return {"parameters": parameters, "attributes": usual} | parts

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        earlier = {"readout": "paper"} if "readout" in cls.parameter_names() else {}  # Release 0.1.0 had no other.
        estimator = cls(**earlier | contents["parameters"])
        for name, value in contents["attributes"].items():
            dtype = object if name == "feature_names_in_" else None
            setattr(estimator, name, np.array(value, dtype) if isinstance(value, list) else value)
        for name, kind in cls.parts.items():
            setattr(estimator, name, kind.from_contents(part(contents, name)))
        require(estimator._parts_agree(), "sizes")
        return estimator

    def _parts_agree(self) -> bool:
        """Whether the sizes of the loaded parts fit each other."""
        raise NotImplementedError

    def _keep(self, arguments: Params) -> None:
        """Store the constructor's arguments as they are, which is all that scikit-learn lets it do."""
        for name in self.parameter_names():
            setattr(self, name, arguments[name])

    def _settings(self) -> Params:
        """Return the parameters as plain values, without the seed."""
        values = {name: value for name, value in self.get_params().items() if name != "random_state"}
        return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in values.items()}

    def _rng(self) -> np.random.Generator:
        legacy = isinstance(self.random_state, np.random.RandomState)
        return np.random.default_rng(self.random_state.randint(2**31) if legacy else self.random_state)

    def _plain(self, X: Any) -> np.ndarray | None:
        """Return rows as an array if the model is fitted and they are finite numbers in the columns that it knows.

        Any others need scikit-learn's checks, which take many times as long as the model does for a row.
        """
        names: Any = getattr(self, "feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and np.array_equal(X.columns, names) and all(k.kind in "iuf" for k in X.dtypes):
            X, names = X.to_numpy(), None
        fitted = all(hasattr(self, name) for name in self.parts)
        return X if fitted and names is None and is_plain(X) and X.shape[1:] == (self.n_features_in_,) else None

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        """Check rows and return them as a data frame. Only a data frame may hold categories."""
        if isinstance(X, pd.DataFrame) and not all(dtype.kind == "f" for dtype in X.dtypes) and len(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X.infer_objects()
        checked = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan")
        return pd.DataFrame(
            checked.toarray() if sparse.issparse(checked) else checked, columns=getattr(X, "columns", None)
        )

    def _labels(self, y: np.ndarray, reset: bool, classes: Any = None) -> np.ndarray:
        """Return each row's index into `classes_`, which is set on `reset`."""
        if reset:
            check_classification_targets(y)
            self.classes_ = np.unique(y if classes is None else classes)
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        try:
            return np.array([places[label] for label in y.tolist()], np.int64)
        except KeyError as error:
            raise InputError(
                f"the label {error.args[0]} is new; give all `classes` in the first call of partial_fit"
            ) from None


def is_plain(values: Any) -> bool:
    """Return whether something is a NumPy array of numbers that are all finite, in single precision too."""
    if type(values) is not np.ndarray or not values.size:
        return False
    return values.dtype.kind in "iu" or (values.dtype.kind == "f" and float(np.abs(values).max()) < 1e38)
