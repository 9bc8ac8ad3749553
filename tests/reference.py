"""Both models in plain NumPy, written to be obviously right. The benchmarks use them as their baseline."""

import numpy as np
from scipy import ndimage

from evohtm.models.pooler.state import UNITS


class ReferencePooler:
    """Segment s of column c is row s × cols + c. Permanences are floats, in any unit."""

    def __init__(self, p, potential, permanences, unit=1.0):
        self.p, self.potential, self.unit = p, potential, unit
        self.permanences = (permanences * potential).astype(np.float32)
        self.threshold = p.thresh * unit
        self.by_input = np.ascontiguousarray((potential & (self.permanences >= self.threshold)).T)
        self.frequency = np.full(len(potential), p.target_frequency)
        self.active = np.empty(0, int)

    @classmethod
    def random(cls, p, rng):
        shape = (p.cols * p.prox_segs, p.enc_size)
        potential = rng.permuted(np.tile(np.arange(p.enc_size) < p.pool_size, (shape[0], 1)), axis=1)
        return cls(p, potential, (rng.standard_normal(shape, np.float32) * p.init_std + p.init_mean).clip(0, 1))

    def excitement(self, bits, ties):
        boost = np.log(self.frequency.clip(1e-300)) / np.log(self.p.target_frequency)
        overlap = np.add.reduce(self.by_input[bits].view(np.uint8), dtype=np.uint16)
        return (overlap * boost + ties).reshape(self.p.prox_segs, self.p.cols)

    def winners(self, columns):
        return np.argpartition(columns, -self.p.winners)[-self.p.winners :]

    def changes(self, rows):
        """What each learning row gains on an active input, and loses on another."""
        return np.float32(self.p.inc), np.float32(self.p.dec)

    def step(self, bits, ties):
        p, k = self.p, self.p.winners
        excitement = self.excitement(bits, ties)
        columns = excitement.max(axis=0)
        if p.keep:
            columns[sorted(self.active, key=lambda c: -columns[c])[: round(k * p.min_stab)]] = np.inf
        winners = self.winners(columns)

        won = set(winners.tolist())
        dropped = sorted((c for c in self.active.tolist() if c not in won), key=lambda c: -columns[c])
        stability = (len(self.active) - len(dropped)) / ((k + len(self.active)) / 2)
        held = dropped[: max(0, round(k * p.min_stab) - round(k * stability))]
        self.active = np.array([*won, *held])

        rows = excitement[:, self.active].argmax(axis=0) * p.cols + self.active
        gain, loss = self.changes(rows)
        before = self.permanences[rows]
        after = before - loss
        after[:, bits] = before[:, bits] + gain
        after = after.clip(0, self.unit) * self.potential[rows]
        self.permanences[rows] = after
        row, bit = np.divmod(np.flatnonzero((before >= self.threshold) != (after >= self.threshold)), p.enc_size)
        self.by_input[bit, rows[row]] = after[row, bit] >= self.threshold

        self.frequency *= 1 - p.alpha
        self.frequency[rows] += p.alpha
        return self.active


class FixedPointPooler(ReferencePooler):
    """Starts from a kernel's state, and shares its number format and its tie-breakers.

    A permanence is a whole number of 1/65535ths. A segment's nth lesson changes it by
    floor(n × rate) − floor((n − 1) × rate) of them.
    """

    def __init__(self, pooler):
        super().__init__(pooler.parameters, *dense_synapses(pooler), unit=UNITS)
        self.lessons = np.zeros((len(self.potential), 1), int)
        self.keys, self.seed = pooler.state.tie_keys[: self.p.cols].astype(np.uint32), int(pooler.tie_seed)

    def changes(self, rows):
        self.lessons[rows] += 1
        n = self.lessons[rows]
        return (np.floor(n * rate) - np.floor((n - 1) * rate) for rate in (self.p.inc * UNITS, self.p.dec * UNITS))

    def ties(self, cycle):
        salt = splitmix(self.seed, cycle)
        multipliers = [np.uint32(splitmix(salt, segment) % 2**32 | 1) for segment in range(self.p.prox_segs)]
        return np.concatenate([(self.keys * multiplier >> 8) / 2**25 for multiplier in multipliers])


def dense_synapses(pooler):
    """A kernel's pools and permanences, as [segment, input] tables."""
    p, state = pooler.parameters, pooler.state
    potential = np.unpackbits(state.pools.view(np.uint8), axis=1, bitorder="little")[:, : p.enc_size].astype(bool)
    permanences = np.zeros(potential.shape)
    permanences[potential] = state.permanences[:, : p.pool_size].ravel()
    return potential, permanences


def splitmix(seed, index):
    z = (seed + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


class ReferenceClassifier:
    def __init__(self, weights):
        """[column, label]"""
        self.weights = weights.astype(float)

    def teach(self, columns, label):
        self.weights[columns] *= 0.999
        self.weights[columns, label] += 0.001

    def predict(self, codes):
        return np.log(self.weights)[codes].sum(axis=1).argmax(axis=1)


class ReferenceNetwork:
    """Starts from a kernel's state. Nodes are the last axis of each array."""

    def __init__(self, network):
        self.p = p = network.parameters
        self.P, self.W, self.V, self.b = (
            network.contents()[name].astype(float) for name in ("prototypes", "widths", "weights", "biases")
        )
        self.sees = np.ones(self.P.shape)
        for node, place in enumerate(np.ndindex(*p.grid) if p.field else ()):
            corners = [
                round(at * max(0, n - p.field) / max(1, g - 1))
                for at, n, g in zip(place, p.input_grid, p.grid, strict=True)
            ]
            field = np.zeros(p.input_grid)
            field[tuple(slice(corner, corner + p.field) for corner in corners)] = 1
            self.sees[:, node] = field.ravel()
        self.window = {"size": 2 * p.radius + 1, "mode": "constant"}
        self.window_share = ndimage.uniform_filter(np.ones(p.grid), **self.window)

    def distances(self, x):
        return (self.sees * (x[:, None] - self.P) ** 2).sum(axis=0)

    def outputs(self, x):
        a = np.exp(-self.W * self.distances(x)).reshape(self.p.grid)
        m = ndimage.maximum_filter(a, **self.window)
        g = m - ndimage.uniform_filter(a, **self.window) / self.window_share
        distinct = g > 1e-30 + 1e-6 * m
        return (distinct * np.exp(self.p.c1 * (a - m) / np.where(distinct, g, 1))).ravel()

    def predict(self, x):
        return self.b + self.V @ self.outputs(x)

    def learn(self, x, target):
        p, o = self.p, self.outputs(x)
        error = target - self.b - self.V @ o
        self.V += p.eta * np.outer(error, o)
        self.b += p.eta * error * p.bias
        self.P += p.alpha * o * (x[:, None] - self.P)
        self.W += p.beta * o * (p.c2 / np.maximum(p.epsilon, self.distances(x)) - self.W)
