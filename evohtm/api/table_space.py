"""The space that `init` writes for a table: genes and encoders for plain rows, images, sequences or views."""

import math
from pathlib import Path

import numpy as np

from evohtm.api.templating import relative, render, written_genes
from evohtm.data.dataset import Dataset
from evohtm.data.loading import load_dataset
from evohtm.inputs import Params, read_toml
from evohtm.models.table.images import Grid, guess_shape
from evohtm.space import Space, bundled_spaces, read_space
from evohtm.toml_text import toml_lines

TRAINING_CYCLES, IMAGE_CYCLES = 20_000, 6000
"""A table is passed over until about this many rows were shown. Images take longer, and need fewer."""
MANY_BITS = 32
"""Fewer binary columns than this are too small an input to go in as they are."""
MOST_CELLS, FEWEST_CELLS = 10, 3
"""Along an image's side."""
STEPS, STEPS_PER_LABEL = 12_000, 50
"""A stride thins long sequences to about so many steps, but leaves so many before the label typically changes."""
POOL_COLUMNS = 0.18
"""In a sequence, a pool starts with the bits of about so many of the table's columns."""
COLUMNS_PER_OBJECT = 50


def for_table(file: Path, model: Space | None, settings: Params) -> tuple[str, dict[str, str], list[str]]:
    """Return the text of a space for a table, each column's role, and notes. `model` is the space to follow."""
    as_stream = model is not None and model.experiment == "views"
    data = load_dataset(settings, Path(), as_stream)
    quantity = data.settings.target == "quantity"
    experiment = model.experiment if model else "forgetting" if quantity else "stability"
    regress = experiment == "forgetting" and quantity
    if not regress:
        data.require_classes()
    if experiment != "forgetting" and (shape := _unnoticed_images(data)):
        data = load_dataset(settings | {"shape": shape}, Path(), as_stream)
        data.notes.append(f"Each row is taken as an image of {shape[0]}×{shape[1]}. If it is not, set data.shape = [].")
    if experiment == "forgetting":
        genes, fixed = _genes("forgetting" if regress else "digits-incremental"), {"passes": _passes(data, most=16)}
    else:
        genes, fixed = _for_views(data) if as_stream else _for_classes(data)
    pixels = data.settings.shape and str(settings["path"]).lower().endswith(".npz") and "features" not in settings
    written = data.settings.model_dump(exclude_none=True, exclude={"features"} if pixels else None)  # X names them.
    text = render(
        "data.toml",
        file,
        experiment=experiment,
        data=written | {"path": relative(settings["path"], file)},
        genes=toml_lines(genes),
        fixed=fixed,
        regress=regress,
    )
    return text, data.roles, [*data.notes, data.describe()]


def _genes(bundled: str) -> dict[str, Params]:
    return written_genes(read_space(bundled_spaces()[bundled])[0])


def _passes(data: Dataset, cycles: int = TRAINING_CYCLES, most: int = 50) -> int:
    return min(math.ceil(cycles / len(data.final[0])), most)


def _unnoticed_images(data: Dataset) -> list[int]:
    """Return the shape of the images that a flat table seems to hold, if the settings leave that open."""
    if data.settings.shape is not None or data.scales.category_counts.any():
        return []
    return guess_shape(data.rows.positions[data.final[0]] * data.scales.span.astype(np.float32))


def _for_views(data: Dataset) -> tuple[dict[str, Params], Params]:
    """Return the genes and the fixed parameters."""
    genes, fixed = _genes("views"), read_space(bundled_spaces()["views"])[0].fixed
    sizes = _image_genes(data) if data.settings.shape else {}
    genes = sizes | {name: gene for name, gene in genes.items() if name not in ("edges", "cell", "radius")}
    if sizes:
        genes["radius"]["default"] = genes["radius"]["high"]
        genes["cell"]["default"] = max(genes["cell"]["low"], round(0.75 * genes["cell"]["high"]))
    bits = fixed["feature_bits"] if sizes else max(8, 512 // len(data.scales.categories))
    cols = max(fixed["cols"], COLUMNS_PER_OBJECT * len(data.label_names))
    genes["col_sparsity"] |= {
        end: genes["col_sparsity"][end] * fixed["cols"] / cols for end in ("low", "high", "default")
    }
    return genes, fixed | {"cols": cols, "feature_bits": bits, "passes": _passes(data, IMAGE_CYCLES)}


def _for_classes(data: Dataset) -> tuple[dict[str, Params], Params]:
    """Return the genes and the fixed parameters."""
    genes, changes = _genes("digits"), read_toml(Path(__file__).with_name("templates") / "genes.toml")
    in_sequences, columns = data.rows.sequences is not None, len(data.scales.categories)
    fixed: Params = {"cols": 1000, "play": "rows" if in_sequences else "objects", "passes": _passes(data)}
    if data.settings.shape:
        genes = _image_genes(data) | genes | changes["images"]
        fixed |= {"cols": 4000, "feature_bits": 6, "passes": _passes(data, IMAGE_CYCLES), "readout": "logistic"}
        if data.ordered:
            genes["carry"] = changes["sequences"]["carry"]
    elif data.ordered:
        labels = data.rows.labels[data.final[0]]
        lasting = len(labels) // (1 + int(np.count_nonzero(np.diff(labels))))
        window = {"low": 1, "high": max(16, lasting), "log": True, "integer": True, "default": max(1, lasting // 8)}
        genes = {"window": window} | genes | changes["sequences"]
        genes["pool_fraction"]["default"] = max(0.01, round(POOL_COLUMNS / columns, 3))
        genes["carry"]["default"] = lasting >= STEPS_PER_LABEL
        stride = max(1, min(len(labels) // STEPS, lasting // STEPS_PER_LABEL))
        fixed |= {"cols": 3000, "passes": _passes(data, STEPS * stride // 2), "stride": stride}
        fixed |= {"keep": True, "readout": "logistic"}
    elif data.binary and columns >= MANY_BITS:
        del genes["enc_sparsity"]
        fixed["encode"] = False
    else:
        bits = {"low": max(64, 4 * columns), "high": max(1024, 32 * columns), "default": max(256, 12 * columns)}
        genes["enc_size"] |= {name: min(size, 1_000_000) for name, size in bits.items()}
    if in_sequences and not data.ordered:
        genes["alpha"]["default"] = 0.005  # In a slowly changing sequence, weak boosting lets a few columns take all.
        fixed["readout"] = "logistic"
    unused = {*fixed, *(["enc_size"] if {"feature_bits", "encode"} & {*fixed, *genes} else [])}
    return {name: gene for name, gene in genes.items() if name not in unused}, fixed


def _image_genes(data: Dataset) -> dict[str, Params]:
    """Return the genes whose ranges follow from the images' size."""
    side = max(Grid(tuple(data.settings.shape or ()), 1, 0).pixels[:2])
    finest = math.ceil(side / MOST_CELLS)
    coarsest = max(finest + 1, round(side / FEWEST_CELLS))
    return {
        "edges": _genes("views")["edges"],
        "cell": {"low": finest, "high": coarsest, "integer": True, "default": max(finest, 2, round(side / 7))},
        "radius": {"low": side / 16, "high": side, "log": True, "default": side / 5},
    }
