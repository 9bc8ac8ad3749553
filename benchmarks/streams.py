"""The speed of the stream models: `python -m benchmarks.streams PATH`, with PATH a copy of github.com/numenta/NAB.

Prints the tables of docs/performance.md. It needs htm.core's Python bindings, and a quiet machine.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import psutil
from tabulate import tabulate

from benchmarks.interfaces import seconds
from evohtm import AnomalyDetector, Forecaster, Pooler, TemporalMemory
from evohtm.data.corpus import Corpus, load_corpus
from evohtm.data.series import Series
from evohtm.models.sdrs import SDRs
from evohtm.tasks.anomaly import Anomalies

INPUTS, COLS, WINNERS = 1462, 1638, 72
"""The sizes of htm.core's hotgym example, whose parameters both sides get."""
SERIES = 4


def encoded(series: Series) -> list[list[int]]:
    """Return SDRs of that example's shape: 14 of 700 bits for the value, 30 of 720 for the time, 21 for the weekend."""
    values, hashes = series.rows.numbers[:, 0], np.random.default_rng(0).integers(700, size=114)
    buckets = (100 * (values - values.min()) / (np.ptp(values) or 1)).astype(int)
    minutes, weekends = series.stamps.astype(int) // 120 % 720, (series.stamps // 86_400 + 3) % 7 > 4
    return [
        sorted(
            {
                *hashes[b : b + 14].tolist(),
                *(700 + (m + i) % 720 for i in range(30)),
                *range(1420 + 21 * w, 1441 + 21 * w),
            }
        )
        for b, m, w in zip(buckets.tolist(), minutes.tolist(), weekends.tolist(), strict=True)
    ]


def htm_core(inputs: list[list[int]]) -> tuple[float, float, list[np.ndarray]]:
    """Return the seconds in its pooler and in its memory, and its pooler's columns."""
    from htm.bindings import algorithms
    from htm.bindings.sdr import SDR

    pooler = algorithms.SpatialPooler(
        inputDimensions=(INPUTS,), columnDimensions=(COLS,), potentialPct=0.85, potentialRadius=INPUTS,
        globalInhibition=True, localAreaDensity=WINNERS / COLS, synPermInactiveDec=0.006, synPermActiveInc=0.04,
        synPermConnected=0.14, boostStrength=3.0, wrapAround=True,
    )  # fmt: skip
    memory = algorithms.TemporalMemory(
        columnDimensions=(COLS,), cellsPerColumn=13, activationThreshold=17, initialPermanence=0.21,
        connectedPermanence=0.14, minThreshold=10, maxNewSynapseCount=32, permanenceIncrement=0.1,
        permanenceDecrement=0.1, predictedSegmentDecrement=0.0, maxSegmentsPerCell=128, maxSynapsesPerSegment=64,
    )  # fmt: skip
    given, active, columns, spent = SDR(INPUTS), SDR(COLS), [], np.zeros(2)
    for bits in inputs:
        given.sparse = bits
        start = time.perf_counter()
        pooler.compute(given, True, active)
        middle = time.perf_counter()
        memory.compute(active, True)
        spent += middle - start, time.perf_counter() - middle
        columns.append(active.sparse.copy())
    return spent[0], spent[1], columns


def new_memory() -> TemporalMemory:
    return TemporalMemory(
        cols=COLS, cells_per_column=13, activation_threshold=17, initial_permanence=0.21, connected_permanence=0.14,
        min_threshold=10, new_synapses=32, max_segments=128, max_synapses=64,
    )  # fmt: skip


def new_pooler() -> Pooler:
    return Pooler(
        enc_size=INPUTS, cols=COLS, col_sparsity=WINNERS / COLS, pool_fraction=0.85, dec=0.006, inc=0.04, thresh=0.14,
        init_mean=0.14, init_std=0.1, alpha=0.001, prox_segs=1, min_stab=0.0,
    )  # fmt: skip


def ours(inputs: SDRs, columns: SDRs) -> tuple[float, float]:
    """Return the seconds of pooler and memory on `inputs`, and of a memory alone on `columns`."""
    pooler, memory, alone = new_pooler(), new_memory(), new_memory()
    return seconds(lambda: memory.run(pooler.run(inputs))), seconds(lambda: alone.run(columns))


def as_sdrs(rows: list) -> SDRs:
    return SDRs(np.concatenate(rows).astype(np.int32), np.cumsum([0, *map(len, rows)]))


def beside_htm_core(corpus: Corpus, seed: int) -> list[tuple]:
    """The memory alone gets the columns of htm.core's pooler on both sides."""
    rows = [("µs a row", "htm.core: both", "evohtm", "ratio", "htm.core: memory", "evohtm", "ratio")]
    ours(as_sdrs([[0]]), as_sdrs([[0]]))
    real = [one for one in corpus.series if one.name.startswith("real")]
    for number in np.random.default_rng(seed).choice(len(real), SERIES, replace=False):
        pooling, remembering, columns = htm_core(inputs := encoded(real[number]))
        both, alone = np.median([ours(as_sdrs(inputs), as_sdrs(columns)) for _ in range(3)], axis=0)
        pairs = ((pooling + remembering, both), (remembering, alone))
        cells = [(f"{a / len(inputs) * 1e6:.0f}", f"{b / len(inputs) * 1e6:.0f}", f"{a / b:.0f}×") for a, b in pairs]
        rows.append((Path(real[number].name).stem, *cells[0], *cells[1]))
    return rows


def interfaces(corpus: Corpus) -> list[tuple]:
    experiment, longest = Anomalies(corpus), max(corpus.series, key=lambda one: len(one.stamps))
    pairs = list(zip(longest.rows.numbers[:, 0].tolist(), longest.stamps.astype("datetime64[s]").tolist(), strict=True))
    rows = [("bundled genomes", "time")]
    for model in (AnomalyDetector, Forecaster):
        model().step(0)
        whole = seconds(lambda model=model: model().run(longest.rows.numbers, longest.stamps))
        single = seconds(lambda step=model().step: [step(*pair) for pair in pairs])  # noqa: B008
        rows.append((f"`{model.__name__}.step`", f"{single / len(pairs) * 1e6:.0f} µs"))
        rows.append((f"`{model.__name__}.run`, per row", f"{whole / len(pairs) * 1e6:.1f} µs"))
    return [*rows, ("one evaluation of half of NAB", f"{seconds(lambda: experiment.evaluate({}, 0, False)):.2f} s")]


def endless(seed: int) -> list[tuple]:
    """A noisy, wandering daily load, a million rows at a time."""
    rows, rng = (
        [("million rows", "detector, µs a row", "forecaster, µs a row", "memory of the process, MB")],
        np.random.default_rng(seed),
    )
    models, level = (AnomalyDetector(), Forecaster()), np.zeros(1)
    for million in range(10):
        times, level = (
            300.0 * np.arange(million * 10**6, (million + 1) * 10**6),
            level[-1] + rng.normal(0, 0.01, 10**6).cumsum(),
        )
        values = level + np.sin(times / 86_400 * 2 * np.pi) + rng.standard_t(3, 10**6) / 5
        spent = [f"{seconds(lambda m=model, v=values, t=times: m.run(v, t)):.1f}" for model in models]
        if million in (0, 1, 4, 9):
            rows.append((str(million + 1), *spent, f"{psutil.Process().memory_info().rss / 1e6:.0f}"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument(
        "--seed", type=int, default=int(time.time()) % 10_000, help="draws the series; default: a new one"
    )
    options = parser.parse_args()
    corpus = load_corpus({"path": "data", "windows": "labels/combined_windows.json"}, options.path, forecasting=False)
    for table in (endless(options.seed), interfaces(corpus), beside_htm_core(corpus, options.seed)):
        print(tabulate(table, "firstrow", "github", disable_numparse=True), "\n")


if __name__ == "__main__":
    main()
