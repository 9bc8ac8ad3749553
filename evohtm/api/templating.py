"""Filling in the templates of space files."""

import os
from pathlib import Path
from typing import Any

import jinja2

from evohtm.data.settings import BUNDLED_TABLES
from evohtm.inputs import Params, PathLike
from evohtm.space import Space
from evohtm.toml_text import toml_value


def relative(path: PathLike, file: Path) -> str:
    """Return a path as a space file must write it."""
    return str(path) if path in BUNDLED_TABLES else os.path.relpath(Path(path).resolve(), file.resolve().parent)


def render(template: str, file: Path, **values: Any) -> str:
    loader = jinja2.PackageLoader("evohtm.api")
    environment = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["toml"] = toml_value
    return environment.get_template(template).render(file=" ".join(file.name.split()), **values)


def written_genes(space: Space) -> dict[str, Params]:
    """Return a space's genes as they were written."""
    genes = {name: gene.model_dump(exclude_unset=True) for name, gene in space.genes.items()}
    for gene in (gene for gene in genes.values() if gene.get("integer")):
        gene |= {"low": int(gene["low"]), "high": int(gene["high"])}
    return genes
