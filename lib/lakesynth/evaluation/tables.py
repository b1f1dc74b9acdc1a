"""The tables under comparison, brought to the same wire columns, and bounded samples of them."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lakesynth.codec.field import Field
from lakesynth.errors import InputError, suggest
from lakesynth.lake.wire import fields_of, quoted, to_wire, wire_type

MOST_SAMPLE_ROWS = 30_000
MOST_SAMPLE_CELLS = 600_000
LEAST_SAMPLE_ROWS = 1_000
_LONGEST_LABEL = 200
_DAY = 86_400_000_000


def is_ordered(field: Field) -> bool:
    return field.is_number or field.is_time


@dataclass(frozen=True)
class Tables:
    """The parts (real, synthetic, holdout, reference, members), each as `part`, `person` and the wire columns."""

    fields: Sequence[Field]
    parts: Mapping[str, DataFrame]
    has_subject: bool
    recast: Sequence[str]  # sentences on columns whose type had to be changed

    @classmethod
    def of(cls, given: Mapping[str, DataFrame | None], fields: Sequence[Field], subject: Field | None) -> "Tables":
        parts, recast = {}, []
        for part, table in given.items():
            if table is None:
                continue
            people = [subject] if subject and part != "synthetic" else []
            own = _matching(table, part, [*fields, *people])
            person = f"xxhash64({_cast(subject, own[-1])})" if subject and people else "CAST(NULL AS bigint)"
            columns = [f"{_cast(field, found)} AS {field.wire}" for field, found in zip(fields, own, strict=False)]
            odd = [(field, found) for field, found in zip(fields, own, strict=False) if field.type != found.type]
            changes = ", ".join(f"{field.name!r} ({found.type} as {field.type})" for field, found in odd)
            try:
                parts[part] = table.selectExpr(f"'{part}' AS part", f"{person} AS person", *columns)
                _ = odd and parts[part].schema  # Spark Connect checks a query only when asked about it.
            except AnalysisException as error:
                raise InputError(f"The {part} table cannot be read with the real types: {changes}. Cast it.") from error
            if odd:
                recast.append(f"The {part} table was cast, and values that do not fit count as nulls: {changes}.")
        return cls(fields, parts, subject is not None, recast)

    @property
    def members(self) -> str:
        """The part that holds the rows which the generator saw."""
        return "members" if "members" in self.parts else "real"

    def union(self, *parts: str) -> DataFrame:
        return _union(self.parts[part] for part in parts if part in self.parts)

    def plain(self, table: DataFrame, *keep: str) -> DataFrame:
        """Give each column one of the two types that the measures know: double or string."""
        return table.selectExpr(*keep, *(f"{_plain(field)} AS {field.wire}" for field in self.fields))

    def samples(self, rows: Mapping[str, int], seed: int) -> dict[str, pa.Table]:
        """Draw from each part in one job. `<part> people` holds one row a person, as the attacks need."""
        most = min(MOST_SAMPLE_ROWS, max(LEAST_SAMPLE_ROWS, MOST_SAMPLE_CELLS // len(self.fields)))
        drawn = {}
        for part, table in self.parts.items():
            table = table.withColumn("draw", F.rand(zlib.crc32(f"{part} {seed}".encode())))
            drawn[part] = table.where(F.col("draw") < 1.1 * most / max(rows[part], 1))
            if self.has_subject and part in (self.members, "holdout", "reference"):
                # People are drawn evenly on both sides: drawing rows would favour frequent people in the larger part.
                place = F.expr("row_number() OVER (PARTITION BY person ORDER BY draw)")
                one_each = table.withColumn("place", place).where("place = 1").drop("place")
                shuffled = one_each.withColumn("draw", F.xxhash64("person", F.lit(seed)).cast("double"))
                drawn[f"{part} people"] = shuffled.orderBy("draw").limit(most)
        named = _union(table.withColumn("part", F.lit(name)) for name, table in drawn.items())
        every = self.plain(named, "part", "person", "draw").toArrow().sort_by("draw")
        found = {name: every.filter(pc.field("part") == name).slice(0, most).combine_chunks() for name in drawn}
        return {f"{part} people": found[part] for part in self.parts} | found


def _union(tables: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda left, right: left.union(right), tables)


def _matching(table: DataFrame, part: str, wanted: Sequence[Field]) -> list[Field]:
    roots = {name.casefold() for field in wanted for name in (field.path[0], field.name)}
    schema = T.StructType([member for member in table.schema if member.name.casefold() in roots])
    own = {field.name.casefold(): field for field in fields_of(schema)}
    if missing := [field.name for field in wanted if field.name.casefold() not in own]:
        raise InputError(
            f"The {part} table lacks these columns of the real table: {', '.join(map(repr, missing))}."
            f"{suggest(missing[0], table.columns)} Add them, or leave them out of the real table too."
        )
    return [own[field.name.casefold()] for field in wanted]


def _cast(field: Field, found: Field) -> str:
    """Return SQL for a column of another table in the wire form of the real table's field."""
    value = quoted(*found.path)
    if field.type == found.type:
        return to_wire(found)
    if field.is_time and found.is_time:  # By arithmetic, so that the session's time zone plays no part.
        days = f"CAST(floor(CAST({to_wire(found)} AS decimal(19, 0)) / {_DAY}) AS bigint)"
        return days if field.type == "date" else f"{to_wire(found)} * {_DAY if found.type == 'date' else 1}"
    if field.is_integer and found.is_number and not found.is_integer:
        value = f"round({value})"
    if field.is_time:
        return to_wire(field, f"try_cast({value} AS {field.type})")
    return to_wire(field, value) if field.type == "struct" else f"try_cast({value} AS {wire_type(field)})"


def _plain(field: Field) -> str:
    wire = field.wire
    if field.type != "string":
        return f"CAST({wire} AS {'double' if is_ordered(field) else 'string'})"
    shortened = f"concat(left({wire}, 40), '… ', hex(hash({wire})))"
    return f"CAST(IF(octet_length({wire}) > {_LONGEST_LABEL}, {shortened}, {wire}) AS string)"
