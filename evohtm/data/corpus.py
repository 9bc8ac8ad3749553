"""From a space's [data] to its time series: those of a file, or of each file in a folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evohtm.data import windows
from evohtm.data.dataset import digest_of
from evohtm.data.series import Series, SeriesFile
from evohtm.data.settings import SeriesSettings, without_layout
from evohtm.errors import InputError
from evohtm.inputs import Params

TABLES = {".csv", ".tsv", ".txt", ".dat", ".data", ".arff", ".xlsx", ".xls", ".ods", ".parquet", ".pq"}
"""In a folder, only files with one of these extensions are series."""
MAX_NOTES = 10

File = tuple[str, SeriesFile, list[Series]]
"""A file's name, the file and its series."""


class Corpus(NamedTuple):
    """Some series, sorted by name, that have the same columns."""

    series: list[Series]
    settings: SeriesSettings | None = None
    roles: dict[str, str] = {}  # noqa: RUF012
    notes: list[str] = []  # noqa: RUF012

    @property
    def digest(self) -> str:
        """Of what was read, so that saving the same table another way is no change."""
        return digest_of(array for one in self.series for array in (*one.rows, one.windows))

    @property
    def sizes(self) -> tuple[int, int]:
        """The columns of numbers and of categories."""
        return self.series[0].rows.numbers.shape[1], self.series[0].rows.categories.shape[1]


def read_files(settings: SeriesSettings, folder: Path, forecasting: bool, verbatim: bool = False) -> Iterator[File]:
    """Yield the file that `path` names, or each one in that folder. The first file settles the columns of all."""
    root, paths = folder / settings.path, {Path(settings.path).name: settings.path}
    if root.is_dir():
        files = (p for p in root.rglob("*") if p.is_file() and TABLES & {suffix.lower() for suffix in p.suffixes})
        skipped = (folder / (settings.windows or "")).resolve()
        names = sorted(p.relative_to(root).as_posix() for p in files if p.resolve() != skipped)
        paths = {
            name: f"{Path(settings.path, name)}"
            for name in names
            if not any(part[0] in ".~" or part.upper().startswith("README") for part in name.split("/"))
        }
        if not paths:
            raise InputError(f"{settings.path}: the folder holds no table")
    for name, path in paths.items():
        try:
            file = SeriesFile(settings.model_copy(update={"path": path}), folder, forecasting, verbatim)
            series = file.series(name)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        settings = settings.model_copy(update=file.settings.model_dump(include={"label", "order", "group", "features"}))
        yield name, file, series


def read_new_series(training: Params, given: Params, forecasting: bool) -> list[File]:
    """Read series that have the columns of a space's [data], as far as `given` does not say otherwise."""
    inherited = {key: value for key, value in training.items() if key != "windows" and value != {}}
    if "label" in given:
        inherited.pop("features", None)
    own, errors = without_layout(inherited), []
    # What could not be guessed for the search's series may not be guessable here.
    hints = {key: training[key] for key in ("decimal", "date_format") if key in training}
    for base in (own | hints, own, own | {"encoding": "utf-8-sig"}, inherited) if training else ({},):
        try:
            return list(read_files(SeriesSettings.of(base | given), Path(), forecasting, verbatim=True))
        except InputError as error:
            errors.append(error)
    raise errors[min(1, len(errors) - 1)]


def load_corpus(values: Params, folder: Path, forecasting: bool) -> Corpus:
    """Read the series that `values` describes, with their windows, guessing whatever they leave open."""
    given, series, notes = SeriesSettings.of(values), list[Series](), []
    in_folder = (folder / given.path).is_dir()
    for name, file, found in read_files(given, folder, forecasting):
        marks = next((column for column, role in file.roles.items() if role == "windows"), None)
        try:
            series += (
                [one._replace(windows=windows.from_marks(file.table[marks], one)) for one in found] if marks else found
            )
            if any(a.shape[1:] != b.shape[1:] for a, b in zip(series[0].rows, found[0].rows, strict=True)):
                raise InputError(
                    f"a column holds numbers here and text in {series[0].name}, or the reverse; see data.categorical"
                )
        except InputError as error:
            raise InputError(f"{file.settings.path}: {error}") from None
        notes += [f"{name}: {note}" if in_folder else note for note in file.notes]
    notes[MAX_NOTES:] = [f"There are {len(notes) - MAX_NOTES:,} more such notes."] * (len(notes) > MAX_NOTES)
    if given.windows and not marks:
        if not (path := folder / given.windows).is_file():
            raise InputError(f"data.windows: {given.windows!r} is neither a file nor a column")
        spans = windows.from_file(path, series, file.settings.date_format, notes)
        series = [one._replace(windows=own) for one, own in zip(series, spans, strict=True)]
    decided = file.settings.model_dump(exclude_none=True, exclude={"missing"} if in_folder else None)
    if in_folder:  # Each file may be laid out in its own way.
        decided = given.model_dump(exclude_none=True) | without_layout(decided) | {"path": given.path}
    return Corpus(series, SeriesSettings.of(decided), file.roles, notes)
