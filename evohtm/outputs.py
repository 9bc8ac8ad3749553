"""Writing files safely, and values as text that people read."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evohtm.errors import InputError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once it is complete."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: a file cannot go there; name one in a folder that exists")
    if path.exists() and not path.is_file():  # A device or pipe, such as /dev/stdout.
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot make this folder ({error.strerror})") from None
    return path


def one_line(text: str) -> str:
    """Replace the characters that would break a table or an SVG file, or drive the terminal, with spaces."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+", " ", text)


def show(value: Any, digits: int = 5) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def show_estimate(mean: Any, stderr: float | None) -> str:
    """Return a mean with its error, both to the error's second digit."""
    if not stderr or stderr < 1e-9 * abs(mean):
        return ("" if mean is None else show(mean)) + (" ± 0" if stderr is not None else "")
    decimals = 1 - math.floor(math.log10(stderr))
    if -4 <= decimals < 0:
        return f"{round(mean, decimals):.0f} ± {round(stderr, decimals):.0f}"
    return f"{mean:.{decimals}f} ± {stderr:.{decimals}f}" if 0 <= decimals <= 8 else f"{mean:.4g} ± {stderr:.2g}"
