"""The stability pooler, with its encoder, as a transformer and as a classifier."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, check_X_y

from evohtm.errors import InputError
from evohtm.models.classifier import Classifier
from evohtm.models.estimators.base import Estimator
from evohtm.models.pooler.model import Pooler
from evohtm.models.scaling import Scales
from evohtm.models.table.encoder import Encoder, TableParameters

_DEFAULT = TableParameters()


class _PoolerEstimator(Estimator):
    parts: ClassVar[dict[str, Any]] = {
        "scales_": Scales,
        "encoder_": Encoder,
        "pooler_": Pooler,
        "classifier_": Classifier,
    }

    def __init__(
        self,
        *,
        enc_size: int = _DEFAULT.enc_size,
        enc_sparsity: float = _DEFAULT.enc_sparsity,
        init_mean: float = _DEFAULT.init_mean,
        init_std: float = _DEFAULT.init_std,
        alpha: float = _DEFAULT.alpha,
        cols: int = _DEFAULT.cols,
        col_sparsity: float = _DEFAULT.col_sparsity,
        pool_fraction: float = _DEFAULT.pool_fraction,
        dec: float = _DEFAULT.dec,
        inc: float = _DEFAULT.inc,
        thresh: float = _DEFAULT.thresh,
        prox_segs: int = _DEFAULT.prox_segs,
        min_stab: float = _DEFAULT.min_stab,
        encode: bool = _DEFAULT.encode,
        play: str = _DEFAULT.play,
        readout: str = _DEFAULT.readout,
        passes: int = _DEFAULT.passes,
        dwell: int = _DEFAULT.dwell,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def _fit(self, table: pd.DataFrame, labels: np.ndarray | None, groups: Any) -> Self:
        """Build and train the model. Rows without labels can only be played in order."""
        p, rng = TableParameters.parse(self._settings() | ({"play": "rows"} if labels is None else {})), self._rng()
        labels = np.zeros(len(table), np.int64) if labels is None else labels
        check_consistent_length(table, labels, groups)
        self.scales_ = Scales.fit(table)
        self.encoder_ = Encoder(p, self.scales_.category_counts)
        self.pooler_ = Pooler(seed=rng, **p.pooler(table.shape[1]).model_dump())
        self.classifier_ = Classifier.new(p.cols, labels.max() + 1, rng)
        stream = self.encoder_.stream(labels, None if groups is None else np.asarray(groups), rng)
        self.encoder_.train(self.pooler_, self.classifier_, self._positions(table), stream, labels)
        return self

    def _parts_agree(self) -> bool:
        counts, (labels, cols) = self.scales_.category_counts, self.classifier_.weights.shape
        return (
            np.array_equal(counts, self.encoder_.category_counts)
            and self.encoder_.parameters.pooler(self.n_features_in_) == self.pooler_.parameters
            and (len(counts), cols) == (self.n_features_in_, self.pooler_.parameters.cols)
            and labels <= len(getattr(self, "classes_", range(labels)))
        )

    def _positions(self, table: pd.DataFrame) -> np.ndarray:
        if self.encoder_.parameters.encode:
            return self.scales_.positions(table)
        if not np.isin(table.to_numpy(), (0, 1)).all():
            raise InputError("with encode=False, every value must be 0 or 1")
        return table.to_numpy(np.float32)

    def _codes(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.encoder_.infer(self.pooler_, self._positions(self._table(X, reset=False)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class StabilityPooler(OneToOneFeatureMixin, TransformerMixin, _PoolerEstimator):
    """Turns rows into a sparse matrix of 0s and 1s, with a column for each of the pooler's.

    Args:
        enc_size: Input bits, shared equally among the columns.
        enc_sparsity: The share of a column's bits that are on.
        init_mean, init_std: The normal distribution of new permanences.
        alpha: The rate of the activity average behind boosting.
        cols, col_sparsity: The pooler's columns, and the share of them that wins.
        pool_fraction: The share of the input that a segment can connect to.
        dec, inc, thresh: The steps of a permanence, and where it connects.
        prox_segs: Segments per column.
        min_stab: The target overlap between one cycle's columns and the next's.
        encode: With False, features of 0 and 1 go in as they are.
        play: "rows" in order, "objects" for a label at a time, or "auto" for rows if there are groups.
        readout: "balanced" counts the trained pooler's columns by label, and "logistic" fits a softmax to them.
            "paper" learns along with the pooler.
        passes: Training cycles per row.
        dwell: Cycles spent on a label at a time.
        random_state: The seed.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> StabilityPooler(cols=200).fit_transform(X).shape
    (150, 200)
    """

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Train on the rows `X`. `y` names each row's object and only sets their order. `groups` marks sequences."""
        labels = None if y is None else pd.factorize(np.asarray(y).ravel(), use_na_sentinel=False)[0].astype(np.int64)
        distinct = labels is not None and 2 * labels.max() >= len(labels)  # A quantity names no objects.
        return self._fit(self._table(X, reset=True), None if distinct else labels, groups)

    def transform(self, X: Any) -> sparse.csr_array:
        """Return the code of each row of `X`. Equal rows get equal codes."""
        codes = np.sort(self._codes(X), axis=1)
        starts = np.arange(0, codes.size + 1, codes.shape[1], dtype=np.int32)
        return sparse.csr_array(
            (np.ones(codes.size), codes.ravel(), starts), (len(codes), self.pooler_.parameters.cols)
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Check `input_features`, and return the names stabilitypooler0, stabilitypooler1 and so on."""
        super().get_feature_names_out(input_features)  # It checks them.
        return np.array([f"stabilitypooler{column}" for column in range(self.pooler_.parameters.cols)], object)


class StabilityClassifier(ClassifierMixin, _PoolerEstimator):
    """The pooler with a classifier on its columns: the model that a search on a table measures.

    Args:
        enc_size: Input bits, shared equally among the columns.
        enc_sparsity: The share of a column's bits that are on.
        init_mean, init_std: The normal distribution of new permanences.
        alpha: The rate of the activity average behind boosting.
        cols, col_sparsity: The pooler's columns, and the share of them that wins.
        pool_fraction: The share of the input that a segment can connect to.
        dec, inc, thresh: The steps of a permanence, and where it connects.
        prox_segs: Segments per column.
        min_stab: The target overlap between one cycle's columns and the next's.
        encode: With False, features of 0 and 1 go in as they are.
        play: "rows" in order, "objects" for a label at a time, or "auto" for rows if there are groups.
        readout: "balanced" counts the trained pooler's columns by label, and "logistic" fits a softmax to them.
            "paper" learns along with the pooler.
        passes: Training cycles per row.
        dwell: Cycles spent on a label at a time.
        random_state: The seed.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> StabilityClassifier(cols=500, col_sparsity=0.04).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on the rows `X` with the labels `y`. `groups` marks sequences, which are played in order."""
        table = self._table(X, reset=True)
        _, checked = check_X_y(np.zeros((len(table), 1)), y, estimator=self)
        return self._fit(table, self._labels(checked, reset=True), groups)

    def predict(self, X: Any) -> np.ndarray:
        """Return the label of each row of `X`."""
        codes = self._codes(X)
        return self.classes_[self.classifier_.predict(codes)]
