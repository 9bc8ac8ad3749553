"""A run's state: one SQLite file, written by one process, with a commit per result."""

import contextlib
import fcntl
import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from evohtm.errors import InputError, RunError
from evohtm.inputs import Params
from evohtm.outputs import replacing
from evohtm.storage.records import RunRecord, Verdict
from evohtm.trial import Job, Outcome, Trial

RUNS = Path("runs")
"""Where run folders go by default."""
STORE, LOCK, LOG = "run.sqlite", "run.lock", "output.log"
FORMAT = 1
APPLICATION_ID = int.from_bytes(b"eHTM")
_RESAMPLES = "score"
"""Their key among a check's metrics, of which none can have that name."""
_FAILED = "status NOT IN ('ok', 'refused')"

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE run (record TEXT NOT NULL, verdict TEXT);
CREATE TABLE trials (
    trial INTEGER PRIMARY KEY, generation INTEGER NOT NULL, genome TEXT NOT NULL, seed INTEGER NOT NULL,
    status TEXT, metrics TEXT, reason TEXT, seconds REAL
);
CREATE TABLE checks (
    stage TEXT, genome TEXT, seed INTEGER,
    status TEXT NOT NULL, metrics TEXT NOT NULL, reason TEXT NOT NULL, seconds REAL NOT NULL,
    PRIMARY KEY (stage, genome, seed)
);
"""


class Contents(NamedTuple):
    record: RunRecord
    verdict: Verdict | None
    trials: list[Trial]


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


def read(folder: Path) -> Contents:
    """The file is copied into memory first, so that a live run is held up for a moment at most."""
    path = require(folder) / STORE
    try:
        with contextlib.closing(sqlite3.connect(":memory:")) as copy:
            with contextlib.closing(_connect(path)) as original:
                original.backup(copy, sleep=0.003)
            _check(copy, path)
            record, verdict = copy.execute("SELECT record, verdict FROM run").fetchone()
            return Contents(
                RunRecord.model_validate_json(record), verdict and Verdict.model_validate_json(verdict), _trials(copy)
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


def _trials(database: sqlite3.Connection) -> list[Trial]:
    rows = database.execute("SELECT * FROM trials ORDER BY trial").fetchall()
    genomes, metrics = (json.loads(f"[{','.join(row[column] or '{}' for row in rows)}]") for column in (2, 5))
    return [
        Trial(number, generation, genome, seed, status and Outcome(status, result, reason, seconds))
        for (number, generation, _, seed, status, _, reason, seconds), genome, result in zip(
            rows, genomes, metrics, strict=True
        )
    ]


class Store:
    """The one writer of a run. It keeps SQLite's rollback journal, since a write-ahead log needs shared memory."""

    def __init__(self, folder: Path, database: sqlite3.Connection, announce: Callable[[str], None]) -> None:
        self.folder, self.database, self.announce = folder, database, announce
        self.log_file = folder.resolve() / LOG

    @classmethod
    @contextlib.contextmanager
    def open(cls, folder: Path, announce: Callable[[str], None], new: RunRecord | None = None) -> Iterator[Self]:
        """Open the run in `folder`, or start one there with the record `new`."""
        with _locked(folder):
            if new and exists(folder):
                raise InputError(f"{folder}: another process has just started a run here")
            if new:
                _create(folder, new)
            with contextlib.closing(_connect(folder / STORE)) as database:
                yield cls(folder, database, announce)

    def add_trials(self, trials: Sequence[Trial]) -> None:
        rows = [(trial.number, trial.generation, json.dumps(trial.genome), trial.seed) for trial in trials]
        self._write("INSERT INTO trials (trial, generation, genome, seed) VALUES (?, ?, ?, ?)", rows)

    def finish_trial(self, number: int, outcome: Outcome) -> None:
        statement = "UPDATE trials SET status = ?, metrics = ?, reason = ?, seconds = ? WHERE trial = ?"
        self._write(statement, [(*_cells(outcome), number)])

    def reopen(self, failures: Sequence[Trial]) -> None:
        """Forget these trials' outcomes, the generations that were bred from them, failed checks and the verdict."""

        def change() -> None:
            reset = "UPDATE trials SET status = NULL, metrics = NULL, reason = NULL, seconds = NULL WHERE trial = ?"
            self.database.executemany(reset, [(trial.number,) for trial in failures])
            if failures:
                self.database.execute("DELETE FROM trials WHERE generation > ?", [min(t.generation for t in failures)])
            self.database.execute(f"DELETE FROM checks WHERE {_FAILED}")
            self.database.execute("UPDATE run SET verdict = NULL")

        self._commit(change)

    def has_failed_checks(self) -> bool:
        return bool(self.database.execute(f"SELECT 1 FROM checks WHERE {_FAILED}").fetchone())

    def find_check(self, stage: str, job: Job) -> Outcome | None:
        query = "SELECT status, metrics, reason, seconds FROM checks WHERE stage = ? AND genome = ? AND seed = ?"
        row = self.database.execute(query, (stage, _key(job.genome), job.seed)).fetchone()
        metrics = json.loads(row[1]) if row else {}
        return row and Outcome(row[0], metrics, row[2], row[3], metrics.pop(_RESAMPLES, ()))

    def add_check(self, stage: str, job: Job, outcome: Outcome) -> None:
        row = (stage, _key(job.genome), job.seed, *_cells(outcome))
        self._write("INSERT INTO checks VALUES (?, ?, ?, ?, ?, ?, ?)", [row])

    def set_record(self, record: RunRecord) -> None:
        self._write("UPDATE run SET record = ?", [(record.as_json(),)])

    def set_verdict(self, verdict: Verdict) -> None:
        self._write("UPDATE run SET verdict = ?", [(verdict.model_dump_json(),)])

    def log(self, heading: str, text: bytes) -> None:
        with _writing(self.folder), self.log_file.open("ab") as log:
            log.write(f"--- {heading}\n".encode() + text.removesuffix(b"\n") + b"\n")

    def _write(self, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
        self._commit(lambda: self.database.executemany(statement, rows))

    def _commit(self, change: Callable[[], object]) -> None:
        """Make a change in one transaction, however long a reader holds the file."""
        started = time.monotonic()
        with _writing(self.folder):
            while True:
                try:
                    # A commit deletes the journal. Only EXTRA syncs that, so that a power loss cannot undo it.
                    self.database.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
                    with self.database:
                        change()
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                        raise
                if time.monotonic() > started + 5:
                    self.announce(f"Waiting for another program to finish with {self.folder / STORE}...")


def _key(genome: Params) -> str:
    return json.dumps(genome, sort_keys=True)


def _cells(outcome: Outcome) -> tuple[Any, ...]:
    metrics = outcome.metrics | ({_RESAMPLES: outcome.resamples} if outcome.resamples else {})
    return outcome.status, json.dumps(metrics), outcome.reason, outcome.seconds


def _create(folder: Path, record: RunRecord) -> None:
    (folder / f"{STORE}-journal").unlink(missing_ok=True)  # A deleted run's journal would be played into this one.
    with _writing(folder), replacing(folder / STORE) as draft, contextlib.closing(sqlite3.connect(draft)) as database:
        database.executescript(_SCHEMA)
        with database:
            database.execute("INSERT INTO run (record) VALUES (?)", (record.as_json(),))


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
    """The system drops this lock when its process dies."""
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
