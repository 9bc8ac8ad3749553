"""Features, encoder, pooler and classifier as one model. Searches, `apply` and the estimators all use it."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from evohtm.models import ordering
from evohtm.models.classifier import Classifier
from evohtm.models.pooler.cycle import RESET
from evohtm.models.pooler.model import Pooler
from evohtm.models.pooler.state import PoolerParameters
from evohtm.models.table.encoder import Encoder
from evohtm.models.table.features import Features, Steps


def pooler_parameters(features: Features) -> PoolerParameters:
    """Return the parameters of the pooler for these features. A local pool is a share of its field."""
    p, count = features.parameters, len(features.category_counts)
    size, fields = p.bits(count) * count, features.fields(p.bits(count))
    share = len(fields.offsets) / size if fields else 1
    return PoolerParameters.pick(p.model_dump() | {"enc_size": size, "pool_fraction": p.pool_fraction * share})


def code_matrix(codes: np.ndarray, cols: int) -> sparse.csr_array:
    """Return rows of active columns as a matrix of 0s and 1s."""
    starts = np.arange(0, codes.size + 1, codes.shape[1], dtype=np.int32)
    return sparse.csr_array((np.ones(codes.size), np.sort(codes, axis=1).ravel(), starts), (len(codes), cols))


class TableModel(NamedTuple):
    features: Features
    encoder: Encoder
    pooler: Pooler
    classifier: Classifier

    @classmethod
    def new(cls, features: Features, labels: int, rng: np.random.Generator) -> Self:
        """Return an untrained model for so many labels."""
        encoder, p = Encoder(features.parameters, features.category_counts), pooler_parameters(features)
        classifier = Classifier.new(p.cols, labels, rng)
        return cls(
            features, encoder, Pooler(seed=rng, fields=features.fields(encoder.size), **p.model_dump()), classifier
        )

    def stream(self, steps: Steps, labels: np.ndarray, in_sequences: bool, rng: np.random.Generator) -> np.ndarray:
        """Return the order of training, for steps with these labels."""
        p = self.features.parameters
        cycles = p.cycles(len(labels))
        if p.play == "rows" or (p.play == "auto" and in_sequences):
            return ordering.in_order(steps.resets, p.passes)
        stream = ordering.by_object(labels, cycles, p.dwell, rng)
        return np.insert(stream, np.flatnonzero(np.diff(labels[stream])) + 1, RESET) if p.keep else stream

    def train(self, steps: Steps, labels: np.ndarray, stream: np.ndarray) -> None:
        """Train the pooler, and then the read-out."""
        p, classifier = self.features.parameters, self.classifier
        for batch in self.encoder.batches(len(stream)):
            rows = stream[batch]
            renumbered = np.where(rows == RESET, RESET, np.arange(len(rows)))
            self.pooler.train(self.encoder.encode(steps.positions[rows]), renumbered, classifier, labels[rows])
        if len(classifier.weights) > 1 and p.readout == "balanced":
            classifier.fit_balanced(self.codes(steps), labels)
        elif len(classifier.weights) > 1 and p.readout == "logistic":
            rng = np.random.default_rng(self.pooler.tie_seed)
            classifier.fit_logistic(self.codes(steps), labels, p.readout_rate, rng)

    def codes(self, steps: Steps, rng: np.random.Generator | None = None) -> np.ndarray:
        """Return each step's winning columns. Ties fall as `rng` says or, without it, alike for equal steps."""
        follows, codes = ~steps.resets & self.features.parameters.carry, list[np.ndarray]()
        for batch in self.encoder.batches(len(follows)):
            sdrs = self.encoder.encode(steps.positions[batch])
            codes.append(self.pooler.infer(sdrs, rng, follows[batch], codes[-1][-1] if codes else None))
        return np.concatenate(codes)

    def fit(
        self, positions: np.ndarray, labels: np.ndarray, sequences: np.ndarray | None, rng: np.random.Generator
    ) -> Self:
        """Learn the features' ranges from some rows, and train on them."""
        steps = self.features.steps(positions, sequences, fit=True)
        labels = labels[steps.rows]
        self.train(steps, labels, self.stream(steps, labels, sequences is not None, rng))
        return self

    def transform(self, positions: np.ndarray, sequences: np.ndarray | None) -> np.ndarray:
        """Return each row's code, which is that of its latest step."""
        steps = self.features.steps(positions, sequences)
        return self.codes(steps)[steps.of_rows(len(positions))]

    def predict(self, positions: np.ndarray, sequences: np.ndarray | None) -> np.ndarray:
        """Return each row's label, which is that of its latest step."""
        steps = self.features.steps(positions, sequences)
        return self.classifier.predict(self.codes(steps))[steps.of_rows(len(positions))]
