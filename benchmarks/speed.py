"""Speed beside the plain NumPy reference: `python -m benchmarks.speed [SECTION ...]`.

Prints the tables of docs/performance.md. Run it on a quiet machine.
"""

import argparse
import statistics
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from tabulate import tabulate

from benchmarks import features, interfaces
from benchmarks.interfaces import seconds
from evohtm.genes import Genes
from evohtm.models import ordering
from evohtm.models.rbf.network import Network, NetworkParameters
from evohtm.space import read_space
from evohtm.tasks.forgetting import SINE
from evohtm.tasks.stability import ObjectParameters, RandomObjects
from tests.reference import ReferenceClassifier, ReferenceNetwork, ReferencePooler

REFERENCE_CYCLES = 5000
EXPERIMENT = RandomObjects()


def reference_seconds(params: dict) -> float:
    """One evaluation, with the training time scaled up from `REFERENCE_CYCLES`. Measuring is left out."""
    p, rng, started = ObjectParameters.parse(params), np.random.default_rng(0), time.perf_counter()
    pooler = ReferencePooler.random(p, rng)
    classifier = ReferenceClassifier(rng.uniform(0, 0.005, (p.cols, p.objects)))
    labels, on = np.arange(p.objects * p.elements) // p.elements, max(1, round(p.enc_size * p.enc_sparsity))
    elements = [rng.choice(p.enc_size, on, replace=False) for _ in labels]
    ready = time.perf_counter()
    for row in ordering.by_object(labels, REFERENCE_CYCLES, p.dwell, rng):
        classifier.teach(pooler.step(elements[row], rng.random(len(pooler.frequency)) / 2), labels[row])
    return ready - started + (time.perf_counter() - ready) * p.cycles / REFERENCE_CYCLES


def our_seconds(params: dict, repeats: int = 1) -> float:
    return seconds(lambda: EXPERIMENT.evaluate(params, 0, False), repeats)


def drawn_genomes(seed: int) -> list[dict]:
    genes = Genes(read_space("stability")[0].genes)
    return genes.genomes(np.random.default_rng(seed).random((20, len(genes))))


def pooler(seed: int) -> list[tuple]:
    EXPERIMENT.warm_up({})
    published = reference_seconds({}), our_seconds({}, 5)
    drawn = [(reference_seconds(genome), our_seconds(genome)) for genome in drawn_genomes(seed)]
    rows = {
        f"published genome, {EXPERIMENT.known_metrics({})['memory_mb']:.1f} MB": published,
        f"geometric mean of 20 genomes drawn with seed {seed}": tuple(np.exp(np.log(drawn).mean(axis=0))),
        "the worst of those": min(drawn, key=lambda pair: pair[0] / pair[1]),
    }
    cells = [(name, f"{slow:.1f}", f"{fast:.2f}", f"{slow / fast:.0f}×") for name, (slow, fast) in rows.items()]
    return [("one evaluation", "reference, s", "evohtm, s", "ratio"), *cells]


def scaling(_: int) -> list[tuple]:
    def cost(params: dict) -> np.ndarray:
        tracemalloc.start()
        spent, peak = our_seconds(params), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([spent, peak])

    EXPERIMENT.warm_up({})
    base, changes = cost({}), {"cols": 20_000, "objects": 1000, "cycles": 1_000_000}
    rows = [(name, *(f"{ratio:.1f}×" for ratio in cost({name: value}) / base)) for name, value in changes.items()]
    return [("ten times the", "time", "peak memory"), *rows]


def network(_: int) -> list[tuple]:
    digits = load_digits()
    pixels, classes = digits.data / 16, np.eye(10)[digits.target]
    constants = {"c1": 11, "c2": 2.7, "alpha": 0.5, "beta": 0.12, "eta": 0.026, "radius": 5, "w0": 0.59}
    cases = {
        "sine, 16×16 nodes": ({}, *SINE),
        "sine, 50×50 nodes": ({"grid": 50}, *SINE),
        "digits": (constants, pixels, classes),
        "digits, 5×5 fields": (constants | {"input_grid": 8, "field": 5}, pixels, classes),
    }
    return [("one training step", "reference, µs", "evohtm, µs", "ratio"), *(_steps(n, *c) for n, c in cases.items())]


def _steps(name: str, parameters: dict, inputs: np.ndarray, targets: np.ndarray) -> tuple:
    bounds = inputs.min(axis=0), inputs.max(axis=0)
    fast = Network(NetworkParameters.parse(parameters), *bounds, targets.shape[1], np.random.default_rng(0))
    slow = ReferenceNetwork(fast)
    theirs = seconds(lambda: [slow.learn(*row) for row in zip(inputs, targets, strict=True)], 3) / len(inputs)
    ours = statistics.median(seconds(lambda: fast.train(inputs, targets, 16)) for _ in range(5)) / 16 / len(inputs)
    return name, f"{theirs * 1e6:.0f}", f"{ours * 1e6:.2f}", f"{theirs / ours:.0f}×"


SECTIONS: dict[str, Callable[[int], list[tuple]]] = {
    "pooler": pooler,
    "scaling": scaling,
    "network": network,
    "workers": interfaces.workers,
    "ask-and-tell": interfaces.ask_and_tell,
    "commands": interfaces.commands,
    "large-run": interfaces.large_run,
    "features": features.features,
    "library": interfaces.library,
    "tables": interfaces.tables,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--seed", type=int, default=int(time.time()) % 10_000, help="default: a new one")
    options = parser.parse_args()
    for name in options.sections or SECTIONS:
        with interfaces.scratch_folder(Path("runs")):
            print(tabulate(SECTIONS[name](options.seed), "firstrow", "github", disable_numparse=True), "\n", flush=True)


if __name__ == "__main__":
    main()
