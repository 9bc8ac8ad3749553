"""The command line: it parses, calls the API and prints."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from evohtm.cli import interruption
from evohtm.cli.parser import parse
from evohtm.errors import InputError, RunError


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if arguments is None else arguments)
    interruption.install()
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The cores are for the workers.
    gc.set_threshold(100_000)  # Looking for cycles among imports and trials would take a fifth of a command's time.
    atexit.register(gc.freeze)  # So would the last look, as Python exits.
    try:
        from evohtm.cli import commands

        getattr(commands, options.pop("command"))(**options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return interruption.INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, RunError, OSError) as error:
        print(f"evohtm: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0
