"""`reproduce`: the papers' experiments, beside what the papers report."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evohtm.api.evaluating import evaluate
from evohtm.errors import InputError
from evohtm.inputs import Params, PathLike, unknown
from evohtm.observer import Observer
from evohtm.outputs import make_folder, write_text
from evohtm.reporting.charts import stacked_curves
from evohtm.reporting.formats import as_csv
from evohtm.space import PAPERS, bundled_spaces
from evohtm.storage.store import RUNS
from evohtm.tasks.forgetting import SINE, LearnerParameters
from evohtm.tasks.scoring import mean_squared_error

TOLERANCES = {
    "inter_overlap": (0.08, 0.0015),
    "intra_overlap": (0.08, 0.0015),
    "accuracy": (0, 0.015),
    "synapses": (0.05, 0.5),
}
"""Relative and absolute. The larger applies."""

STABILITY_TABLES: list[tuple[str, Params, tuple[float, ...], tuple[float, ...]]] = [
    ("Table 2: the published genome", {}, (0.011848, 0.012044, 0.01, 4), (0.0093156, 0.12281, 0.977, 60)),
    ("Table 3: no stability", {"min_stab": 0}, (0.011494, 0.011899, 0.012, 4), (0.0092702, 0.0089444, 0.967, 37)),
    ("Table 4: one segment", {"prox_segs": 1}, (0.013396, 0.013288, 0.008, 4), (0.009457, 0.017488, 0.973, 182)),
]
"""McDougall's figures before and after training, in the order of `TOLERANCES`."""

NETWORKS: dict[str, Params] = {
    "SDR-RBF": {},
    "plain": {"network": "plain"},
    "sharpened": {"network": "sharpened"},
    "pre-trained": {"network": "pretrained"},
    "stochastic": {"network": "stochastic"},
    "stochastic, rate 0.01": {"network": "stochastic", "rate": 0.01},
}
PASSES = (16, 32, 64, 128, 256)


def reproduce(paper: str, *, out: PathLike | None = None, observer: Observer | None = None) -> pd.DataFrame:
    """Repeat a paper's experiments, and return its tables. `attrs` holds the "method" and the "files" written.

    Args:
        paper: "stability" or "forgetting".
        out: The folder for the files. By default runs/reproduce-PAPER.
        observer: Hears notes and progress. By default they go to the logger "evohtm".

    >>> reproduce("forgetting")["network"].tolist()[:2]
    ['SDR-RBF', 'plain']
    """
    if paper not in PAPERS:
        raise InputError(unknown("paper", paper, PAPERS))
    folder = make_folder(Path(out) if out is not None else RUNS / f"reproduce-{paper}")
    results = _stability(observer or Observer()) if paper == "stability" else _forgetting(folder)
    write_text(folder / f"{paper}.csv", as_csv(results))
    results.attrs["files"] = [folder / f"{paper}.csv", *results.attrs.get("files", ())]
    return results


def _stability(observer: Observer) -> pd.DataFrame:
    rows = []
    for title, change, before, after in STABILITY_TABLES:
        observer.note(f"Running {title}...")
        ours = evaluate(bundled_spaces()["stability-2017"], set=change, repeats=3, observer=observer)["mean"]
        for when, suffix, published in (("before", "_before", before), ("after", "", after)):
            for (metric, (relative, absolute)), paper in zip(TOLERANCES.items(), published, strict=True):
                agrees = abs(ours[metric + suffix] - paper) <= max(relative * paper, absolute)
                rows.append((title, metric, when, paper, ours[metric + suffix], agrees))
    results = pd.DataFrame(rows, columns=["table", "metric", "training", "paper", "evohtm", "within tolerance"])
    results.attrs["method"] = (
        "Means of three seeds on the space stability-2017. Tolerances: overlaps ±8% or ±0.0015, "
        "accuracy ±0.015, synapses ±5% or ±0.5."
    )
    return results


def _forgetting(folder: Path) -> pd.DataFrame:
    def fits(change: Params, seed: int) -> list[np.ndarray]:
        learner, curves = SINE.learned(LearnerParameters.parse(change | {"passes": 0}), seed), []
        for passes in np.diff(PASSES, prepend=0):
            learner.train(*SINE, int(passes))
            curves.append(learner.predict(SINE.inputs))
        return curves

    rows: list[dict[str, Any]] = []
    panels = {f"{passes} passes": {"x": SINE.inputs[:, 0], "sin 3x": SINE.targets[:, 0]} for passes in PASSES}
    for name, change in NETWORKS.items():
        curves = np.array([fits(change, seed) for seed in range(5)])
        errors = np.array([[mean_squared_error(SINE.targets, curve) for curve in by_passes] for by_passes in curves])
        medians = dict(zip(map(str, PASSES), np.median(errors, axis=0), strict=True))
        rows.append({"table": "Mean squared error on sin 3x, by passes", "network": name} | medians)
        for panel, curve in zip(panels.values(), curves[errors[:, -1].argsort()[2]], strict=True):
            panel[name] = curve[:, 0]
    stacked_curves(panels, folder / "forgetting.png")
    results = pd.DataFrame(rows)
    method = "Medians of five seeds. The image shows each network's median seed. Predicting zero scores 0.5."
    results.attrs = {"method": method, "files": [folder / "forgetting.png"]}
    return results
