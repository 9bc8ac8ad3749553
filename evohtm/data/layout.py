"""Guessing how a text file is laid out, once, from its first lines."""

import collections
import csv
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from evohtm.data.cells import NUMBER_FORMS, decimal_mark, is_missing, is_number
from evohtm.data.settings import DataSettings, fold
from evohtm.errors import InputError
from evohtm.inputs import unknown

DELIMITERS = "\t;|, "
"""A space stands for any run of blanks. Of delimiters that fit equally well, the first is taken."""
HEADER_LINES = 50
_NUPIC_TYPES = {"string", "float", "int", "bool", "datetime", "list", "sdr", ""}
_ARFF_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'(.+?)'|"(.+?)"|([^\s{]+))\s*(\S)""", re.IGNORECASE)

Rows = dict[int, list[str]]
"""The cells of the rows that are not blank, by the line on which they start."""


def split(lines: Iterable[str], delimiter: str, quote: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row that is not blank."""
    lines = (" ".join(line.split()) for line in lines) if delimiter == " " else lines
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    reader, line = (
        csv.reader(lines, delimiter=delimiter, quotechar=quote or None, quoting=quoting, skipinitialspace=True),
        1,
    )
    for cells in reader:
        if "".join(cells).strip():
            yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def guess_layout(lines: list[str], settings: DataSettings) -> tuple[DataSettings, list[str], set[str]]:
    """Return the settings with the layout filled in, the columns' names, and those that hold text."""
    if start := next((n for n, line in enumerate(lines, 2) if line.strip().lower() == "@data"), 0):
        attributes = [match for line in lines[:start] if (match := _ARFF_ATTRIBUTE.match(line))]
        names = [match[1] or match[2] or match[3] for match in attributes]
        quote = '"' if any(re.search(r'(^|,)\s*"', line) for line in lines[start - 1 :]) else "'"
        settings = settings.guessing(delimiter=",", quote=quote, decimal=".", header_line=0, first_line=start)
        nominal = [name for name, match in zip(names, attributes, strict=True) if match[4] == "{"]
        settings = (
            settings
            if settings.features
            else settings.model_copy(update={"categorical": [*settings.categorical, *nominal]})
        )
        if any(line.startswith("{") for line in lines[start - 1 :]):
            raise InputError("it is a sparse ARFF file; save it as a dense one")
    settings = settings.guessing(quote='"')
    readings = {
        delimiter: _sample(lines, delimiter, settings.quote or "") for delimiter in settings.delimiter or DELIMITERS
    }
    wanted = {fold(name) for name in (settings.label, *(settings.features or ())) if name}
    delimiter = max(readings, key=lambda delimiter: _fit(readings[delimiter], wanted))
    if not (rows := readings[delimiter]):
        raise InputError("the file is empty")
    settings = settings.guessing(
        header_line=_header_line(rows, settings.label, wanted) if settings.header_line is None else None,
        delimiter=delimiter,
    )
    header = rows.get(settings.header_line or 0, [])
    body = {line: cells for line, cells in rows.items() if line > (settings.header_line or 0)}
    settings = settings.guessing(first_line=_first_line(body, bool(header)) or (settings.header_line or 0) + 1)
    data = [
        cells
        for line, cells in body.items()
        if line >= (settings.first_line or 0) and not (start and cells[0][:1] == "%")
    ]
    names = names if start else _names(header, data)
    if wanted and not header and not start and not wanted & set(names):
        raise InputError(
            f"data.label: there is no header, so the column names are 1 to {len(names)}; give one of those"
        )
    settings = settings.guessing(
        decimal=None if settings.decimal else decimal_mark({c for row in data for c in row}, delimiter)
    )
    plain = NUMBER_FORMS["plain" + (settings.decimal or ".")]
    text = {
        name
        for row in data
        for name, cell in zip(names, row, strict=False)
        if not (plain.fullmatch(cell) or is_missing(cell))
    }
    return settings, names, text


def _sample(lines: list[str], delimiter: str, quote: str) -> Rows:
    try:
        return dict(split(lines, delimiter, quote))
    except csv.Error:  # With the wrong delimiter, a wide line is one cell too long to read.
        return {}


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _with_digits(cells: list[str]) -> int:
    return sum(cell[:1].isdigit() for cell in cells)


def _width(rows: Iterable[list[str]]) -> int:
    return next(iter(collections.Counter(map(len, rows)).most_common(1)), (0,))[0]


def _fit(rows: Rows, wanted: set[str]) -> tuple[bool, bool, float]:
    """Return how well a delimiter fits: whether it gives a wanted name, several columns, and rows of one width."""
    width, cells = _width(rows.values()), list(rows.values())
    several = width > 1 and (
        2 * sum(_filled(row) > 1 for row in cells) > len(cells) or (not wanted and _filled(cells[0]) == width)
    )
    named = any(
        len(row) >= width - 1 and wanted & {fold(c) for c in row if not is_number(c)} for row in cells[:HEADER_LINES]
    )
    return (
        named and (several or width == 1),
        several,
        round(sum(len(row) == width for row in cells) / max(1, len(cells)), 2),
    )


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether most of a row's cells are numbers or come again in their column. 0, 1, 2... counts as names."""
    alike = [is_number(cell) or any(cell in other[i : i + 1] for other in below) for i, cell in enumerate(row) if cell]
    counting = any([cell for cell in row if cell] == list(map(str, range(n, n + len(alike)))) for n in (0, 1))
    return 2 * sum(alike) > len(alike) and not (counting and len(alike) > 2)


def _header_line(rows: Rows, label: str, wanted: set[str]) -> int:
    """Return the fullest of the first lines that names a wanted column, or 0 if there is none."""
    cells, width = list(rows.values()), _width(rows.values())
    if not wanted:  # Any column may be the value, so the header is the fullest line above the first row of numbers.
        above = itertools.takewhile(lambda n: len(rows[n]) < width or not any(map(is_number, rows[n])), rows)
        full = [line for line in itertools.islice(above, HEADER_LINES) if len(rows[line]) >= width - 1]
        return max(full, key=lambda line: (min(width, _filled(rows[line])), -abs(len(rows[line]) - width)), default=0)
    headers = {
        line: (len(named), _filled(row))
        for n, (line, row) in enumerate(list(rows.items())[:HEADER_LINES])
        if (named := [cell for cell in row if fold(cell) in wanted])
        and (
            not all(map(is_number, named))
            or (not _is_data(row, cells[n + 1 :]) and all(len(r) < width for r in cells[:n]))
        )
    }
    first = next((n for n, row in enumerate(cells) if len(row) >= width - 1 and _filled(row) > 1), 0)
    if not headers and not _is_data(cells[first], cells[first + 1 :]):  # It has a header, with other names.
        raise InputError(f"data.label: {unknown('column', label, max(cells[:HEADER_LINES], key=_filled))}")
    return max(headers, key=headers.__getitem__, default=0)


def _first_line(body: Rows, headed: bool) -> int | None:
    """Return where the data starts: below NuPIC's types and flags, a row of units, or a title without a header."""
    lines, cells = list(body), list(body.values())
    if not headed:
        return next((line for line, row in body.items() if len(row) >= _width(cells)), None)
    if cells and set(map(str.lower, cells[0])) <= _NUPIC_TYPES and _filled(cells[0]) > 1:
        return lines[0] + 2
    below = zip(*cells[1:21], strict=False)
    above_numbers = [
        c
        for c, column in zip(cells[0] if cells else (), below, strict=False)
        if any(map(is_number, column)) and all(is_number(x) or is_missing(x) for x in column)
    ]
    worded = sum(not is_missing(cell) for cell in above_numbers)
    # One word above one column of numbers may be a typing error, unless the row lacks the next one's date too.
    lone = worded == 1 and len(cells) > 1 and _with_digits(cells[0]) == 0 and _with_digits(cells[1]) > 1
    units = (worded > 1 or lone) and not any(map(is_number, above_numbers))
    return lines[0] + 1 if units else None


def _names(header: list[str], data: list[list[str]]) -> list[str]:
    width = _width(data)
    if not header:
        return [str(number + 1) for number in range(width)]
    if width == len(header) + 1 and any(row[-1] for row in data):  # R writes no name for its row names.
        if (
            width == 2
            and len({row[0] for row in data}) < len(data)
            and all("".join(row).strip("-").isdigit() for row in data)
        ):
            raise InputError('it may be one column with decimal commas; if so, set data.delimiter = ";"')
        header = ["", *header]
    names = [unicodedata.normalize("NFC", name) or f"unnamed {place}" for place, name in enumerate(header, 1)]
    if twice := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise InputError(f"two columns are called {twice[0]!r}; rename one")
    return names
