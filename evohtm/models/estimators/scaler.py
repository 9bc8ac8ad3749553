"""The scaling that searches on a table apply before the SDR-RBF network."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from evohtm.models.estimators.base import Estimator
from evohtm.models.scaling import Scales


class ColumnScaler(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Scales numbers from 0 to 1, makes categories one-hot, and puts its column's mean for a missing number.

    >>> import pandas as pd
    >>> ColumnScaler().fit_transform(pd.DataFrame({"size": [2, 4], "colour": ["red", "blue"]})).tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0]]
    """

    parts: ClassVar[dict[str, Any]] = {"scales_": Scales}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the ranges and categories of the rows `X`. `y` is ignored."""
        self.scales_ = Scales.fit(self._table(X, reset=True))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the rows `X`, scaled."""
        check_is_fitted(self)
        return self.scales_.dense(self.scales_.positions(self._table(X, reset=False)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the outputs' names, from `input_features` if given. A category is called `column=category`."""
        names = []
        for name, categories in zip(
            super().get_feature_names_out(input_features), self.scales_.categories, strict=True
        ):
            names += [f"{name}={category}" for category in categories] or [name]
        return np.array(names, object)

    def _parts_agree(self) -> bool:
        return len(self.scales_.categories) == self.n_features_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
