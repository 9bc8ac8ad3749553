"""The SDR-RBF network as a regressor and as a classifier. Both learn from rows in the order given."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from evohtm.errors import InputError
from evohtm.models.estimators.base import Estimator, is_plain
from evohtm.models.rbf.network import Network, NetworkParameters

_DEFAULT = NetworkParameters()


class _NetworkEstimator(Estimator):
    parts: ClassVar[dict[str, Any]] = {"network_": Network}

    def _learn(self, inputs: np.ndarray, targets: np.ndarray, reset: bool, passes: int) -> Self:
        if not isinstance(passes, int | np.integer) or passes < 0:
            raise InputError(f"passes should be a whole number, 0 or more, not {passes!r}")
        if reset:
            parameters = NetworkParameters.pick(self._settings())
            self.network_ = Network(parameters, *self._input_range(inputs), targets.shape[1], self._rng())
        if targets.shape[1] != len(self.network_.state.biases):
            raise InputError(f"y has {targets.shape[1]} columns, and had {len(self.network_.state.biases)} at first")
        self.network_.train(inputs, targets, int(passes))
        return self

    def _parts_agree(self) -> bool:
        inputs, outputs = len(self.network_.state.prototypes), self.network_.state.biases
        return inputs == self.n_features_in_ and len(outputs) == len(getattr(self, "classes_", outputs))

    def _input_range(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the range in which prototypes start. That of a single row is widened to take in 0 and 1."""
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        if self.input_range is not None:
            low[:], high[:] = self.input_range
        return (np.minimum(low, 0), np.maximum(high, 1)) if (low == high).all() else (low, high)

    def _checked(self, X: Any, y: Any, reset: bool, **options: bool) -> tuple[np.ndarray, np.ndarray]:
        if not reset and (plain := self._plain(X)) is not None and is_plain(y) and y.shape == (len(plain),):
            return plain, y
        return validate_data(self, X, y, reset=reset, dtype=np.float32, **options)

    def _outputs(self, X: Any) -> np.ndarray:
        if (inputs := self._plain(X)) is None:
            check_is_fitted(self)
            inputs = validate_data(self, X, reset=False, dtype=np.float32)
        return self.network_.predict(inputs)


class SDRRBFRegressor(MultiOutputMixin, RegressorMixin, _NetworkEstimator):
    """The SDR-RBF network for any number of outputs, with the paper's constants as defaults.

    Args:
        grid: Nodes along each axis. One number means a square.
        c1, c2: The sharpness of inhibition, and the scale of learned widths.
        alpha, beta, eta: The learning rates of prototypes, widths and the read-out.
        radius: How far inhibition reaches.
        w0, epsilon: The largest starting width, and the floor of the squared distance.
        bias, init_weight: Whether the read-out has a bias, and its largest starting weight.
        input_grid, field: With both, a node sees only a window of `field` inputs a side.
        input_range: Where prototypes start, as (low, high). By default the range of the first data.
        passes: How often `fit` goes through the rows.
        random_state: The seed.

    >>> x = np.linspace(0, 6, 600)[:, None]
    >>> SDRRBFRegressor().fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])) > 0.95
    True
    """

    def __init__(
        self,
        *,
        grid: Any = (16, 16),
        c1: float = _DEFAULT.c1,
        c2: float = _DEFAULT.c2,
        alpha: float = _DEFAULT.alpha,
        beta: float = _DEFAULT.beta,
        eta: float = _DEFAULT.eta,
        radius: int = _DEFAULT.radius,
        w0: float = _DEFAULT.w0,
        epsilon: float = _DEFAULT.epsilon,
        bias: bool = _DEFAULT.bias,
        init_weight: float = _DEFAULT.init_weight,
        input_grid: Any = None,
        field: int | None = None,
        input_range: Any = None,
        passes: int = 16,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Start anew, and learn the rows `X` with the targets `y` in order, `passes` times."""
        return self._fit(X, y, True, self.passes)

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn the rows `X` with the targets `y` once more."""
        return self._fit(X, y, not hasattr(self, "network_"), 1)

    def _fit(self, X: Any, y: Any, reset: bool, passes: int) -> Self:
        inputs, targets = self._checked(X, y, reset, multi_output=True, y_numeric=True)
        self.flat_ = targets.ndim == 1
        return self._learn(inputs, targets.reshape(len(inputs), -1), reset, passes)

    def predict(self, X: Any) -> np.ndarray:
        """Return the targets of the rows `X`."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self.flat_ else outputs


class SDRRBFClassifier(ClassifierMixin, _NetworkEstimator):
    """The SDR-RBF network with an output per class. The defaults suit classes in sequence, with inputs from 0 to 1.

    Args:
        grid: Nodes along each axis. One number means a square.
        c1, c2: The sharpness of inhibition, and the scale of learned widths.
        alpha, beta, eta: The learning rates of prototypes, widths and the read-out.
        radius: How far inhibition reaches.
        w0, epsilon: The largest starting width, and the floor of the squared distance.
        bias, init_weight: Whether the read-out has a bias, and its largest starting weight.
        input_grid, field: With both, a node sees only a window of `field` inputs a side.
        input_range: Where prototypes start, as (low, high). By default the range of the first data.
        passes: How often `fit` goes through the rows.
        random_state: The seed.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SDRRBFClassifier(passes=4).fit(X[::2] / 8, y[::2]).score(X[1::2] / 8, y[1::2]) > 0.8
    True
    """

    def __init__(
        self,
        *,
        grid: Any = (16, 16),
        c1: float = 11.0,
        c2: float = 2.7,
        alpha: float = 0.5,
        beta: float = 0.12,
        eta: float = 0.026,
        radius: int = 5,
        w0: float = 0.59,
        epsilon: float = _DEFAULT.epsilon,
        bias: bool = False,
        init_weight: float = 0.0,
        input_grid: Any = None,
        field: int | None = None,
        input_range: Any = None,
        passes: int = 1,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Start anew, and learn the rows `X` with the labels `y` in order, `passes` times."""
        return self._fit(X, y, None, True, self.passes)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn the rows `X` with the labels `y` once. The first call needs all `classes`, unless `y` has them."""
        return self._fit(X, y, classes, not hasattr(self, "network_"), 1)

    def _fit(self, X: Any, y: Any, classes: Any, reset: bool, passes: int) -> Self:
        inputs, checked = self._checked(X, y, reset)
        labels = self._labels(checked, reset, classes)
        return self._learn(inputs, labels[:, None] == np.arange(len(self.classes_)), reset, passes)

    def predict(self, X: Any) -> np.ndarray:
        """Return the labels of the rows `X`."""
        outputs = self._outputs(X)
        return self.classes_[outputs.argmax(axis=1)]
