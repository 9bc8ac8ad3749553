"""Safe output: a failed write leaves the old file in place, and users' text stays on its line."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from evohtm.errors import InputError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` once it is complete."""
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
