"""The types of a CSV file's columns. A column gets a type only if every one of its cells fits, else it stays text."""

import logging
from dataclasses import dataclass

import duckdb

from lakesynth.errors import InputError, suggest
from lakesynth.lake.csv_rows import Cells
from lakesynth.lake.settings import CsvSettings

# These mean "missing" only among numbers, dates and booleans: in text they may be real values.
_NO_VALUE = ("na", "n/a", "#n/a", "<na>", "nat", "null", "none", "\\n", "-", "?")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_QUESTIONS = {
    "decimal": "numbers such as 1.234 or 1,234, where the mark may start the decimals or group the thousands. "
    "Set input.csv.decimal to '.' or ','",
    "date_order": "dates that may have the day or the month first. Set input.csv.date_order to dmy or mdy",
}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Reading:
    """SQL that gives the typed value of the text `v`, or null. It may hold only if an option has a certain value."""

    kind: str
    sql: str
    option: str = ""
    value: str = ""


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _when(pattern: str, sql: str) -> str:
    return f"CASE WHEN regexp_full_match(v, {_text(pattern)}) THEN {sql} END"


def _numbers(mark: str, other: str) -> list[_Reading]:
    groups = f"[{other} '\u2019]"
    # A leading zero makes a code, and a plus before many digits a telephone number.
    whole = rf"(-?(0|[1-9]\d*)|\+(0|[1-9]\d{{0,5}})|[-+]?[1-9]\d{{0,2}}({groups}\d{{3}})+)"
    decimals = (
        rf"(({whole}|[-+]?(0|[1-9]\d*)?)[{mark}]\d+|{whole}[{mark}]?)([eE][-+]?\d+)?|(?i:[-+]?(nan|inf|infinity))"
    )
    bare = f"replace(regexp_replace(v, {_text(groups)}, '', 'g'), ',', '.')"
    too_long = r"regexp_full_match(v, '-?\d{17,}')"
    return [
        _Reading("whole numbers", _when(whole, f"TRY_CAST({bare} AS BIGINT)"), "decimal", mark),
        _Reading("numbers", _when(decimals, f"TRY_CAST(if({too_long}, NULL, {bare}) AS DOUBLE)"), "decimal", mark),
    ]


def _dates(shapes: dict[str, tuple[str, ...]], *option: str) -> list[_Reading]:
    """Read dates of the given shapes, by pattern, once their separators have become spaces."""
    day = r"regexp_replace(regexp_extract(v, '^(.*?)([T ]\d\d?:.*)?$', 1), '[-/., ]+', ' ', 'g')"
    clock = r"regexp_extract(v, '[T ](\d\d?:.*)$', 1)"
    cases = []
    for pattern, formats in shapes.items():
        spelled = ", ".join(_text(date + time) for date in formats for time in _CLOCKS)
        cases.append(
            _when(rf"{pattern}(,?[T ]\d\d?:.*)?", f"try_strptime(trim(trim({day}) || ' ' || {clock}), [{spelled}])")
        )
    moment = f"coalesce({', '.join(cases)})"
    return [
        _Reading("dates", f"CASE WHEN NOT contains(v, ':') THEN CAST({moment} AS DATE) END", *option),
        _Reading("timestamps", moment, *option),
    ]


_READINGS = [
    _Reading("booleans", _when("(?i)true|false", "lower(v) = 'true'")),
    *_numbers(".", ","),
    *_numbers(",", "."),
    _Reading("dates", _when(r"\d{4}-\d\d-\d\d", "TRY_CAST(v AS DATE)")),
    _Reading("timestamps", _when(rf"\d{{4}}-\d\d-\d\d|{_ISO}", "TRY_CAST(v AS TIMESTAMP)")),
    _Reading(
        "timestamps",
        _when(
            rf"{_ISO} ?(Z|UTC|[-+]\d\d(:?\d\d)?)",
            r"TRY_CAST(regexp_replace(regexp_replace(v, '^(.{16})([^:])', '\1:00\2'), ' ([-+Z])', '\1') AS TIMESTAMPTZ)",
        ),
    ),
    *_dates(
        {
            r"\d{4}[-/.]\d\d?[-/.]\d\d?": ("%Y %m %d",),
            r"\d\d?[-/. ]+\pL{3,9}[-/., ]+\d{4}": ("%d %b %Y", "%d %B %Y"),
            r"\d\d?[-/ ]\pL{3}[-/ ]\d\d": ("%d %b %y",),
            r"\pL{3,9}[-. ]+\d\d?[-, ]+\d{4}": ("%b %d %Y", "%B %d %Y"),
        }
    ),
    *(
        reading
        for order, start in (("dmy", "%d %m"), ("mdy", "%m %d"))
        for reading in _dates(
            {
                r"\d\d?[-/.]\d\d?[-/.]\d{4}": (f"{start} %Y",),
                r"(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d-\d\d-)\d\d": (f"{start} %y",),
            },
            "date_order",
            order,
        )
    ),
]


def typed(database: duckdb.DuckDBPyConnection, cells: Cells, settings: CsvSettings) -> duckdb.DuckDBPyRelation:
    """Give the cells their types and names. Empty cells become nulls."""
    database.read_parquet(str(cells.path)).create_view("cells")
    columns = _named(database, cells.names)
    as_text = {name.casefold() for name in settings.text}
    for name in settings.text:
        if name.casefold() not in map(str.casefold, columns.values()):
            raise InputError(f"input.csv.text names {name!r}, which is no column.{suggest(name, columns.values())}")
    nulls = ", ".join(map(_text, ("", *settings.nulls)))
    text = {column: f"CASE WHEN trim({column}) NOT IN ({nulls}) THEN {column} END" for column in columns}
    value = {column: _value(text[column]) for column in columns}
    allowed = [r for r in _READINGS if not r.option or getattr(settings, r.option) in (None, r.value)]
    fitting = {
        column: [] if name.casefold() in as_text else _fitting(database, name, value[column], allowed)
        for column, name in columns.items()
    }

    shown = {(found[0].option, found[0].value) for found in fitting.values() if len(found) == 1}
    selected = []
    for column, name in columns.items():
        found = fitting[column]
        if len(found) > 1 and _differ(database, value[column], found):
            found = [r for r in found if (r.option, r.value) in shown] or _by_custom(
                database, value[column], found, cells
            )
            if len(found) > 1:
                raise InputError(f"Column {name!r} holds {_QUESTIONS[found[0].option]}, or list it in input.csv.text.")
        sql = f"list_transform([{value[column]}], lambda v: {found[0].sql})[1]" if found else text[column]
        selected.append(f'{sql} AS "{name.replace(chr(34), 2 * chr(34))}"')
    return database.sql(f"SELECT {', '.join(selected)} FROM cells")


def _named(database: duckdb.DuckDBPyConnection, names: list[str]) -> dict[str, str]:
    """Drop the columns that have neither a name nor a value. One may lack a name, as the index of pandas does."""
    columns = {
        f"c{i}": name or f"column_{i + 1}"
        for i, name in enumerate(names)
        if name or database.sql(f"FROM cells WHERE trim(c{i}) <> '' LIMIT 1").fetchall()
    }
    if len(columns) > sum(map(bool, names)) + 1:
        raise InputError(
            "Several columns of the CSV source have no name. Name them, or set input.csv.skip to the number of "
            "lines above the header."
        )
    return columns


def _value(text: str) -> str:
    plain = f"trim(translate({text}, '\u2212\u00a0\u202f\t', '-   '))"
    return f"CASE WHEN lower({plain}) NOT IN ({', '.join(map(_text, _NO_VALUE))}) THEN {plain} END"


def _fitting(database: duckdb.DuckDBPyConnection, name: str, value: str, readings: list[_Reading]) -> list[_Reading]:
    """Return the first reading that fits every cell, and its rival under another value of its option."""
    values = f"SELECT * FROM (SELECT {value} AS v, line FROM cells) WHERE v IS NOT NULL"
    shares = ", ".join(f"count({reading.sql}) / count(*)" for reading in readings)
    sampled = database.sql(f"SELECT {shares} FROM ({values} LIMIT 200)").fetchall()[0]
    likely = [reading for reading, share in zip(readings, sampled, strict=True) if share and share >= 0.9]
    if not likely:
        return []
    misfits = ", ".join(f"min(line) FILTER (({reading.sql}) IS NULL)" for reading in likely)
    lines = database.sql(f"SELECT {misfits} FROM (SELECT v, min(line) AS line FROM ({values}) GROUP BY v)").fetchall()[
        0
    ]
    whole = [reading for reading, line in zip(likely, lines, strict=True) if line is None]
    if not whole:
        _log.warning(
            "Column %r is read as text: it holds mostly %s, but not on line %d. If that cell means 'missing', "
            "add it to input.csv.nulls.",
            *(name, likely[lines.index(max(lines))].kind, max(lines)),
        )
        return []
    rivals = [reading for reading in whole if reading.option == whole[0].option and reading.value != whole[0].value]
    return [whole[0], *rivals[:1]]


def _differ(database: duckdb.DuckDBPyConnection, value: str, pair: list[_Reading]) -> bool:
    values = f"SELECT DISTINCT {value} AS v FROM cells"
    return bool(database.sql(f"FROM ({values}) WHERE ({pair[0].sql}) <> ({pair[1].sql}) LIMIT 1").fetchall())


def _by_custom(database: duckdb.DuckDBPyConnection, value: str, pair: list[_Reading], cells: Cells) -> list[_Reading]:
    """In a file with commas between its cells, 1.234 has a decimal point."""
    if pair[0].option != "decimal" or cells.delimiter != ",":
        return pair
    has_commas = database.sql(f"FROM cells WHERE contains({value}, ',') LIMIT 1").fetchall()
    return pair if has_commas else pair[:1]
