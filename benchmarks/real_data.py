"""The pooler on real images and sensors: `python -m benchmarks.real_data FOLDER [TASK ...]`.

Prints the tables of docs/results.md. FOLDER holds these, and gets the runs, so a second call goes on where the
first stopped:

- COIL20.mat, from skfeature/data in github.com/jundongl/scikit-feature
- t10k-images-idx3-ubyte.gz and t10k-labels-idx1-ubyte.gz,
  from MNIST_data in github.com/ctrl-z-9000-times/HTM_experiments
- watch_dataset.npy, from PyPI's seglearn
"""

import argparse
import gzip
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

import evohtm
from evohtm.reporting.run import Run
from evohtm.tasks.stability_table import LabelledObjects

VARIANTS = {
    "evohtm": {},
    "no stability": {"min_stab": 0.0},
    "one segment": {"prox_segs": 1},
    "learning off": LabelledObjects.ablations["learning off"],
}
"""Each has a search of its own."""


def space_for(name: Path, data: dict | pd.DataFrame, **options: str) -> Path:
    """Return the space that `init` writes for some arrays or a table."""
    if not (space := name.with_suffix(".toml")).exists():
        if isinstance(data, dict):
            np.savez(name.with_suffix(".npz"), **data)
        evohtm.init(space, data=name.with_suffix(".npz") if isinstance(data, dict) else data, split="part", **options)
    return space


def coil_objects(folder: Path, name: str, objects: range) -> Path:
    """Ten turns of each object's even views, at 16×16, in one stream. The odd views test."""
    coil, rng = scipy.io.loadmat(folder / "COIL20.mat"), np.random.default_rng(0)
    images = coil["X"].reshape(-1, 16, 2, 16, 2).mean(axis=(2, 4)).transpose(0, 2, 1).astype(np.float32)
    turns = [72 * i + 2 * np.roll(np.arange(36), rng.integers(36)) for _ in range(10) for i in rng.permutation(objects)]
    rows = np.concatenate([*turns, *(72 * i + np.arange(1, 72, 2) for i in objects)])
    arrays = {"X": images[rows], "y": coil["Y"].ravel()[rows], "part": np.where(rows % 2, "test", "train")}
    return space_for(folder / name, arrays, source="views")


def coil(folder: Path) -> Iterator[Path]:
    yield coil_objects(folder, "coil", range(20))


def mnist(folder: Path) -> Iterator[Path]:
    def read(kind: str, offset: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"t10k-{kind}-ubyte.gz").read_bytes()), np.uint8, offset=offset)

    order, parts = (
        np.random.default_rng(0).permutation(10_000),
        np.repeat(["train", "select", "test"], [6000, 2000, 2000]),
    )
    images, labels = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
    yield space_for(folder / "mnist", {"X": images[order], "y": labels[order], "part": parts})


def digits(_: Path) -> Iterator[Path]:
    yield Path("digits")


def watch(folder: Path) -> Iterator[Path]:
    """Five folds, each of which tests on two of the ten subjects."""
    given = np.load(folder / "watch_dataset.npy", allow_pickle=True).item()
    table = pd.concat(
        pd.DataFrame(rows, columns=given["X_labels"]).assign(
            time=np.arange(len(rows)),
            recording=i,
            subject=given["subject"][i],
            exercise=given["y_labels"][given["y"][i]],
        )
        for i, rows in enumerate(given["X"])
    )
    for fold in range(5):
        parted = table.assign(part=np.where((table["subject"] - 1) // 2 == fold, "test", "train"))
        yield space_for(
            folder / f"watch-{fold}", parted, label="exercise", group="subject", sequence="recording", order="time"
        )


TASKS: dict[str, tuple[Callable[[Path], Iterator[Path]], str, int]] = {
    "coil": (coil, "one_shot_accuracy", 200),
    "mnist": (mnist, "accuracy", 100),
    "digits": (digits, "accuracy", 160),
    "watch": (watch, "accuracy", 80),
}
"""Each one's spaces, metric and trials."""


def search(space: Path, variant: str, trials: int, options: argparse.Namespace) -> Run:
    out = options.folder / f"{space.stem}-{variant.replace(' ', '-')}"
    if not (out.exists() and Run(out).state == "finished"):
        evohtm.run(space, out=out, resume=True, trials=trials, set=VARIANTS[variant], workers=options.workers)
    return Run(out)


def scores(space: Path, metric: str, trials: int, options: argparse.Namespace) -> dict[str, tuple[float, float]]:
    """Return the test score and its standard error for each variant, the default genome and the baselines."""
    verdicts = {variant: search(space, variant, trials, options).verdict for variant in options.variants}
    first = verdicts[options.variants[0]]
    estimates = {name: verdict.recommended for name, verdict in verdicts.items()} | {"default genome": first.default}
    return {name: (found.mean[metric], found.stderr[metric]) for name, found in estimates.items()} | {
        name: (found[metric], found[f"{metric}_stderr"])
        for name, found in first.baselines.items()
        if name not in VARIANTS
    }


def transfer(options: argparse.Namespace) -> pd.DataFrame:
    """Evolve a genome on each half of COIL-20's objects, and test both on the second half."""
    _, metric, trials = TASKS["coil"]
    halves = [coil_objects(options.folder, f"coil-from-{first}", range(first, first + 10)) for first in (0, 10)]
    genomes = {half.stem: search(half, "evohtm", trials, options).best.estimate.genome for half in halves}
    return pd.DataFrame(
        {
            name: evohtm.evaluate(halves[1], params=genome, repeats=10, workers=options.workers).loc[metric]
            for name, genome in genomes.items()
        }
    ).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", default=[*TASKS, "transfer"], help="by default all")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    for name in options.tasks:
        if name == "transfer":
            table = transfer(options)
        else:
            spaces, metric, trials = TASKS[name]
            folds = [scores(space, metric, trials, options) for space in spaces(options.folder)]
            table = pd.DataFrame(folds[0], ["mean", "stderr"]).T
            if len(folds) > 1:
                by_fold = pd.DataFrame(folds).map(lambda pair: pair[0])
                table = pd.concat([by_fold.agg(["mean", "sem"]), by_fold]).T
        print(table.rename_axis(name).to_markdown(floatfmt=".3f"), "\n", flush=True)


if __name__ == "__main__":
    main()
