"""Any program as the experiment."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from evohtm.errors import InputError
from evohtm.inputs import Params, file_digest, unknown
from evohtm.tasks.base import Experiment

_PLACEHOLDER = re.compile(r"\{(\{)?([^\W\d][\w.\[\]-]*)\}(?(1)\})")
"""{name}, or {{name}} for the text {name}. Other braces are text."""


class Command(Experiment):
    """Runs a program in `folder`, without a shell. Its last line of output is a number or a JSON object."""

    def __init__(self, words: Sequence[str], names: Collection[str], folder: Path, data: Path | None) -> None:
        self.words, self.folder, self.data = list(words), folder.resolve(), data
        known = [*names, "seed", *["data"] * bool(data)]
        for name in (name for word in words for name in _names(word) if name not in known):
            raise InputError(f"command: {unknown('parameter', name, known)} (for plain braces, write {{{{{name}}}}})")
        # The program is watched or, for an interpreter, its script. Later words may name files that it writes.
        named = [self.folder / word for word in words if not word.startswith("-") and len(word) < 255][:2]
        for path in [
            path for path in named if path.is_relative_to(self.folder) and path.is_file() and not path.is_symlink()
        ][:1]:
            self.fingerprint = {f"file {path.relative_to(self.folder)}": file_digest(path)}
        self.fingerprint = self.fingerprint | ({"data": file_digest(data)} if data else {})

    def prepare(self, params: Params, announce: Callable[[str], None]) -> None:
        program = self.words[0]
        if not _names(program) and not shutil.which(self.folder / program if "/" in program else program):
            raise InputError(
                f"command: cannot run {program!r}; it must be executable, and on PATH or written as ./NAME"
            )

    def evaluate(self, params: Params, seed: int, held_out: bool) -> Any:
        arguments = self._arguments(params | {"seed": seed} | ({"data": str(self.data)} if self.data else {}))
        last = b""
        with subprocess.Popen(arguments, cwd=self.folder, stdout=subprocess.PIPE) as process:
            for line in process.stdout or ():
                sys.stdout.buffer.write(line)
                last = line.strip() or last
        if process.returncode:
            raise ChildProcessError(f"{arguments[0]} ended with status {process.returncode}; see what it printed")
        try:
            return json.loads(last) if last.startswith(b"{") else float(last)
        except ValueError:
            raise ValueError(
                f"the last line of output is no number or JSON object: {last.decode(errors='replace')!r:.200}"
            ) from None

    def _arguments(self, values: Params) -> list[str]:
        """Fill in the values. A word with an inactive gene is left out, with the option that it is the value of."""

        def fill(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:-1]
            return value if isinstance(value := values[match[2]], str) else json.dumps(value)

        arguments: list[str] = []
        for before, word in zip(["", *self.words], self.words, strict=False):
            if all(name in values for name in _names(word)):
                arguments.append(_PLACEHOLDER.sub(fill, word))
            elif _PLACEHOLDER.fullmatch(word) and before.startswith("-") and not _names(before):
                arguments.pop()
        return arguments


def _names(word: str) -> list[str]:
    return [match[2] for match in _PLACEHOLDER.finditer(word) if not match[1]]
