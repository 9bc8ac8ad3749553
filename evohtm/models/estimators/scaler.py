"""The scaling that searches on a table apply before the SDR-RBF network."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from evohtm.models.estimators.base import Estimator
from evohtm.models.scaling import Scales


class ColumnScaler(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Numbers become 0 to 1, categories become one-hot, and a missing number becomes its column's mean."""

    parts: ClassVar[dict[str, Any]] = {"scales_": Scales}

    def fit(self, X: Any, y: Any = None) -> Self:
        self.scales_ = Scales.fit(self._table(X, reset=True))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.scales_.dense(self.scales_.positions(self._table(X, reset=False)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A column of numbers keeps its name, and a category is called `column=category`."""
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
