"""A run's state: one SQLite file, written by one process, with a commit per result."""

import contextlib
import fcntl
import json
import math
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from evohtm.errors import InputError, RunError
from evohtm.outputs import replacing
from evohtm.storage.records import RunRecord, StoredRun, Verdict
from evohtm.storage.schema import APPLICATION_ID, FORMAT, MIGRATIONS, SCHEMA
from evohtm.trial import Trial

RUNS = Path("runs")
"""Where run folders go by default."""
STORE, LOCK, LOG = "run.sqlite", "run.lock", "output.log"
_JSON_FIELDS = ("genome", "metrics", "resamples", "curve")
_FIELDS = Trial._fields[: Trial._fields.index("fixed")]
"""The columns of the table `evaluations`."""
_SAVE = f"REPLACE INTO evaluations ({', '.join(_FIELDS)}) VALUES ({', '.join('?' * len(_FIELDS))})"


def exists(folder: Path) -> bool:
    return (folder / STORE).exists()


def require(folder: Path) -> Path:
    if not exists(folder):
        raise InputError(f"{folder}: there is no run here; `evohtm status` lists those under runs/")
    return folder


def is_running(folder: Path) -> bool:
    try:
        with (folder / LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def read(folder: Path) -> StoredRun:
    """Read a run of any format. The file is copied into memory first, so that a live run is hardly held up."""
    path = require(folder) / STORE
    try:
        with contextlib.closing(sqlite3.connect(":memory:")) as copy:
            with contextlib.closing(_connect(path)) as original:
                original.backup(copy, sleep=0.003)
            _check(copy, path)
            _migrate(copy)
            record, verdict = copy.execute("SELECT record, verdict FROM run").fetchone()
            trials = _trials(copy, "purpose = 'search'"), _trials(copy, "purpose != 'search'")
            return StoredRun(
                RunRecord.model_validate_json(record), verdict and Verdict.model_validate_json(verdict), *trials
            )
    except InputError:
        raise
    except (sqlite3.DatabaseError, ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
            raise InputError(f"{path}: cannot open the store ({cause}); check its permissions") from None
        raise InputError(f"{path}: the store is damaged ({cause}); restore it from a copy") from None


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, timeout=0.25)


def _check(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise ValueError("it is not an evohtm store")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise InputError(f"{path}: the store has format {version}, from a newer evohtm; upgrade to open it")
    if (finding := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise ValueError(finding.replace("\n", " "))


def _migrate(database: sqlite3.Connection) -> None:
    if script := MIGRATIONS.get(database.execute("PRAGMA user_version").fetchone()[0]):
        with database:
            database.executescript(script)


def _trials(database: sqlite3.Connection, condition: str) -> list[Trial]:
    rows = database.execute(f"SELECT {', '.join(_FIELDS)} FROM evaluations WHERE {condition} ORDER BY number")
    columns = zip(_FIELDS, zip(*rows, strict=True), strict=False)  # A whole column of JSON is quickest to parse.
    fields = [json.loads(f"[{','.join(cells)}]") if name in _JSON_FIELDS else cells for name, cells in columns]
    return list(map(Trial, *fields, strict=True)) if fields else []


class Store:
    """The one writer of a run. It keeps SQLite's rollback journal, since a write-ahead log needs shared memory."""

    def __init__(self, folder: Path, database: sqlite3.Connection, announce: Callable[[str], None]) -> None:
        self.folder, self.database, self.announce = folder, database, announce
        self.log_file = folder.resolve() / LOG

    @classmethod
    @contextlib.contextmanager
    def open(cls, folder: Path, announce: Callable[[str], None], new: StoredRun | None = None) -> Iterator[Self]:
        """Open the run in `folder`, or start the run `new` there."""
        with _locked(folder):
            if new and exists(folder):
                raise InputError(f"{folder}: another process has just started a run here")
            if new:
                _create(folder, new)
            with contextlib.closing(_connect(folder / STORE)) as database:
                yield cls(folder, database, announce)

    def save(self, trials: Sequence[Trial]) -> None:
        """Add trials, or replace those of the same purpose and number."""
        self._write(_SAVE, list(map(_row, trials)))

    def reopen(self, failures: Sequence[Trial]) -> None:
        """Forget these failures, the trials that were bred from them, and the verdict."""
        run, first = (
            read(self.log_file.parent),
            min((t.number for t in failures if t.purpose == "search"), default=math.inf),
        )
        stale = [(trial.number,) for trial in run.trials if run.record.space.search.bred_from(trial.number) > first]

        def change() -> None:
            reset = "UPDATE evaluations SET status = NULL, reason = '' WHERE purpose = ? AND number = ?"
            self.database.executemany(reset, [(trial.purpose, trial.number) for trial in failures])
            self.database.executemany("DELETE FROM evaluations WHERE purpose = 'search' AND number = ?", stale)
            self.database.execute("UPDATE run SET verdict = NULL")

        self._commit(change)

    def set_record(self, record: RunRecord) -> None:
        self._write("UPDATE run SET record = ?", [(record.as_json(),)])

    def set_verdict(self, verdict: Verdict) -> None:
        self._write("UPDATE run SET verdict = ?", [(verdict.model_dump_json(),)])

    def log(self, heading: str, text: bytes) -> None:
        with _writing(self.folder), self.log_file.open("ab") as log:
            log.write(f"--- {heading}\n".encode() + text.removesuffix(b"\n") + b"\n")

    def _write(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        self._commit(lambda: self.database.executemany(statement, rows))

    def _commit(self, change: Callable[[], object]) -> None:
        """Make a change in one transaction, however long a reader holds the file."""
        started = time.monotonic()
        with _writing(self.folder):
            while True:
                try:
                    if not self.database.total_changes:
                        # A commit deletes the journal. Only EXTRA syncs that, so that a power loss cannot undo it.
                        self.database.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
                        _migrate(self.database)
                    with self.database:
                        change()
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                        raise
                if time.monotonic() > started + 5:
                    self.announce(f"Waiting for another program to finish with {self.folder / STORE}...")


def _create(folder: Path, run: StoredRun) -> None:
    (folder / f"{STORE}-journal").unlink(missing_ok=True)  # A deleted run's journal would be played into this one.
    with _writing(folder), replacing(folder / STORE) as draft, contextlib.closing(sqlite3.connect(draft)) as database:
        database.executescript(SCHEMA)
        with database:
            database.execute("INSERT INTO run (record) VALUES (?)", (run.record.as_json(),))
            database.executemany(_SAVE, map(_row, run.others))


def _row(trial: Trial) -> list[Any]:
    return [json.dumps(value) if name in _JSON_FIELDS else value for name, value in zip(_FIELDS, trial, strict=False)]


@contextlib.contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        raise RunError(
            f"{folder}: cannot write to the run ({error}). Is the disk full? What was stored is safe: "
            "make room or move the folder, then resume."
        ) from None


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold the run's lock, which the system drops if this process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / LOCK).open("ab")
    except OSError as error:
        raise InputError(f"{folder}: cannot write a run there ({error.strerror})") from None
    with lock:
        for _ in range(20):  # `is_running` holds the lock for an instant.
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.02)
            except OSError as error:
                raise InputError(
                    f"{folder}: this file system cannot lock files ({error.strerror}), which a run needs. Choose a "
                    "local folder with --out, or have it mounted with flock"
                ) from None
        else:
            raise InputError(f"{folder}: the run is in use by another process; wait for it, or stop it first")
        yield


def outside_the_store(path: Path) -> Path:
    """Return a path for output, unless it would overwrite a run."""
    if path.resolve().name.startswith((STORE, LOCK)):
        raise InputError(f"{path}: that name belongs to a run's store; choose another")
    return path
