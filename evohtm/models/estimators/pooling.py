"""The stability pooler, with its encoder, as a transformer and as a classifier."""

import math
from collections.abc import Callable, Sequence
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
from evohtm.models.storage import Contents, nested, part
from evohtm.models.table.encoder import Encoder
from evohtm.models.table.features import Features
from evohtm.models.table.images import guess_shape
from evohtm.models.table.model import TableModel, code_matrix, pooler_parameters
from evohtm.models.table.parameters import TableParameters

_DEFAULT = TableParameters()
_ARGUMENTS = """Args:
        enc_size: Input bits, shared equally among the columns.
        enc_sparsity: The share of a column's bits that are on.
        init_mean, init_std: The normal distribution of new permanences.
        alpha: The rate of the activity average behind boosting.
        cols, col_sparsity: The pooler's columns, and the share of them that wins.
        pool_fraction: The share of the input that a segment can connect to.
        dec, inc, thresh: The steps of a permanence, and where it connects.
        prox_segs: Segments per column.
        min_stab: The target overlap between one cycle's columns and the next's.
        keep: Whether stable columns take the place of winners, instead of joining them.
        feature_bits: Input bits for each feature, in place of a share of `enc_size`.
        encode: With False, features of 0 and 1 go in as they are.
        play: "rows" in order, "objects" for a label at a time, or "auto" for rows if there are groups.
        readout: "balanced" counts the trained pooler's columns by label, and "logistic" fits a softmax to them.
            "paper" learns along with the pooler.
        readout_rate: The size of the logistic read-out's first steps.
        passes: Training cycles per row.
        dwell: Cycles spent on a label at a time.
        edges, cell: For images, the directions of edges to measure, in cells of so many pixels a side.
        radius: For images, how many pixels a pool reaches from its centre.
        window: For sequences, the rows over which running statistics fade.
        present, spreads, trends, changes: Whether a row sees, beside running means, itself, standard deviations,
            mean differences and mean absolute differences.
        stride: The model takes a step every so many rows, and the rows between get the last step's answer.
        jump: The pooler is reset where the input changes so many times as much as just before.
        carry: Whether columns are kept from step to step when answering too.
        random_state: The seed."""


class _PoolerEstimator(Estimator):
    parts: ClassVar[dict[str, Any]] = {
        "scales_": Scales,
        "features_": Features,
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
        keep: bool = _DEFAULT.keep,
        feature_bits: int | None = _DEFAULT.feature_bits,
        readout_rate: float = _DEFAULT.readout_rate,
        edges: int = _DEFAULT.edges,
        cell: int = _DEFAULT.cell,
        radius: float | None = _DEFAULT.radius,
        window: int = _DEFAULT.window,
        present: bool = _DEFAULT.present,
        spreads: bool = _DEFAULT.spreads,
        trends: bool = _DEFAULT.trends,
        changes: bool = _DEFAULT.changes,
        stride: int = _DEFAULT.stride,
        jump: float | None = _DEFAULT.jump,
        carry: bool = _DEFAULT.carry,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def _fit(self, table: pd.DataFrame, shape: Sequence[int], labels: np.ndarray | None, groups: Any) -> Self:
        """Build and train the model. Rows without labels can only be played in order."""
        p, rng = TableParameters.parse(self._settings() | ({"play": "rows"} if labels is None else {})), self._rng()
        labels = np.zeros(len(table), np.int64) if labels is None else labels
        check_consistent_length(table, labels)
        shape = shape or (guess_shape(table.select_dtypes("number").to_numpy(float)) if p.needs_images else ())
        self.scales_ = Scales.of_pixels(table) if shape else Scales.fit(table)
        model = TableModel.new(Features(p, self.scales_.category_counts, shape), labels.max() + 1, rng)
        self.features_, self.encoder_, self.pooler_, self.classifier_ = model
        model.fit(self._positions(table), labels, _sequences(table, groups), rng)
        return self

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        if "features_/parameters" not in contents:  # In release 0.1.0, the features were the columns.
            encoder = Encoder.from_contents(part(contents, "encoder_"))
            contents = contents | nested(
                {"features_": Features(encoder.parameters, encoder.category_counts, ()).contents()}
            )
        return super().from_contents(contents)

    def _parts_agree(self) -> bool:
        features, (labels, cols) = self.features_, self.classifier_.weights.shape
        return (
            np.array_equal(self.scales_.category_counts, features.column_categories)
            and len(features.column_categories)
            == self.n_features_in_
            == math.prod(features.shape or [self.n_features_in_])
            and np.array_equal(features.category_counts, self.encoder_.category_counts)
            and features.parameters == self.encoder_.parameters
            and pooler_parameters(features) == self.pooler_.parameters
            and cols == self.pooler_.parameters.cols
            and labels <= len(getattr(self, "classes_", range(labels)))
        )

    def _training_rows(self, X: Any) -> tuple[pd.DataFrame, Sequence[int]]:
        rows, shape = _flattened(X)
        return self._table(rows, reset=True), shape

    def _positions(self, table: pd.DataFrame | np.ndarray) -> np.ndarray:
        if self.encoder_.parameters.encode:
            return self.scales_.positions(table)
        if not np.isin(table, (0, 1)).all():
            raise InputError("with encode=False, every value must be 0 or 1")
        return np.asarray(table, np.float32)

    def _answer(self, method: Callable[..., np.ndarray], X: Any, groups: Any) -> np.ndarray:
        """Call one of `TableModel`'s methods on new rows."""
        rows, shape = _flattened(X)
        if (plain := self._plain(rows)) is None:
            check_is_fitted(self)
        if shape and self.features_.shape not in (shape, ()):
            raise InputError(f"the images have the shape {shape}, and had {self.features_.shape} in training")
        table = self._table(rows, reset=False) if plain is None or any(self.scales_.categories) else plain
        model = TableModel(self.features_, self.encoder_, self.pooler_, self.classifier_)
        return method(model, self._positions(table), _sequences(table, groups))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _flattened(X: Any) -> tuple[Any, Sequence[int]]:
    """Return rows as they are or, if they are images, flat and with their shape."""
    X = np.asarray(X) if isinstance(X, list) and X and np.ndim(X[0]) > 1 else X
    if len(shape := getattr(X, "shape", ())[1:]) not in (2, 3):
        return X, ()
    return np.reshape(X, (len(X), -1)), shape


def _sequences(table: pd.DataFrame | np.ndarray, groups: Any) -> np.ndarray | None:
    if groups is None:
        return None
    check_consistent_length(table, groups)
    return np.asarray(groups).ravel()


class StabilityPooler(OneToOneFeatureMixin, TransformerMixin, _PoolerEstimator):
    __doc__ = f"""Turns rows into a sparse matrix of 0s and 1s, with a column for each of the pooler's.

    {_ARGUMENTS}

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> StabilityPooler(cols=200).fit_transform(X).shape
    (150, 200)
    """

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Train on the rows `X`. `y` names each row's object and only sets their order. `groups` marks sequences."""
        labels = None if y is None else pd.factorize(np.asarray(y).ravel(), use_na_sentinel=False)[0].astype(np.int64)
        distinct = labels is not None and 2 * labels.max() >= len(labels)  # A quantity names no objects.
        return self._fit(*self._training_rows(X), None if distinct else labels, groups)

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> sparse.csr_array:
        """Train on `X`, `y` and `groups` as `fit` does, and return the codes of those rows."""
        return self.fit(X, y, groups).transform(X, groups)

    def transform(self, X: Any, groups: Any = None) -> sparse.csr_array:
        """Return the code of each row of `X`. `groups` marks sequences, for a model that looks at a row's past."""
        return code_matrix(self._answer(TableModel.transform, X, groups), self.pooler_.parameters.cols)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Check `input_features`, and return the names stabilitypooler0, stabilitypooler1 and so on."""
        super().get_feature_names_out(input_features)  # It checks them.
        return np.array([f"stabilitypooler{column}" for column in range(self.pooler_.parameters.cols)], object)


class StabilityClassifier(ClassifierMixin, _PoolerEstimator):
    __doc__ = f"""The pooler with a classifier on its columns: the model that a search on a table measures.

    {_ARGUMENTS}

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> StabilityClassifier(cols=500, col_sparsity=0.04).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on the rows `X` with the labels `y`. `groups` marks sequences, which are played in order."""
        table, shape = self._training_rows(X)
        _, checked = check_X_y(np.zeros((len(table), 1)), y, estimator=self)
        return self._fit(table, shape, self._labels(checked, reset=True), groups)

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Return the label of each row of `X`. `groups` marks sequences, for a model that looks at a row's past."""
        labels = self._answer(TableModel.predict, X, groups)
        return self.classes_[labels]
