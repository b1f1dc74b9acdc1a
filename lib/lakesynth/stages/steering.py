"""From SQL conditions to restrictions that steer the decoder.

sqlglot only finds the parts that concern one column. Spark decides which values meet them, and the user's own
text is what finally filters the rows.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import sqlglot
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from sqlglot import exp

from lakesynth.codec.column import Column
from lakesynth.codec.conditions import Probes, Restriction
from lakesynth.codec.field import Field, find_field
from lakesynth.codec.kinds.category import Category
from lakesynth.codec.kinds.number import Number
from lakesynth.codec.vocabulary import Vocabulary
from lakesynth.errors import InputError, suggest
from lakesynth.lake.faults import condition_of
from lakesynth.lake.wire import fields_of, from_wire, quoted, to_wire

_LOGIC = (exp.And, exp.Or, exp.Not, exp.Paren)
_NAMING = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.In)
_COMPARING = (*_NAMING, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Is)


@dataclass(frozen=True)
class Steering:
    restrictions: dict[int, Restriction] = field(default_factory=dict)
    certain: bool = True  # whether every row that comes out meets the condition, so that no filter is needed


def parts_of(condition: str) -> list[exp.Expr]:
    """Split a condition at its top-level ANDs. One that only Spark can parse has no parts, and is only filtered."""
    try:
        tree = sqlglot.parse_one(condition, dialect="spark").unnest()
    except sqlglot.errors.SqlglotError:
        return []
    return list(tree.flatten()) if isinstance(tree, exp.And) else [tree]


def sql(tree: exp.Expr) -> str:
    return tree.sql(dialect="spark")


def check_condition(table: DataFrame, condition: str, option: str) -> None:
    try:
        table.where(F.expr(condition)).schema  # noqa: B018 - Spark Connect checks a query only when asked about it.
    except AnalysisException as error:
        for part in parts_of(condition):
            for column in part.find_all(exp.Column):
                find_field(fields_of(table.schema), _name(column), option)
        raise InputError(f"{option}: {condition!r} is not a Spark SQL condition ({condition_of(error)}).") from None


def _by_column(vocabulary: Vocabulary, where: str | None) -> tuple[dict[int, list[exp.Expr]], bool]:
    """Return the parts that can steer, by column, and whether they are all of the condition."""
    parts, found = parts_of(where) if where else [], defaultdict(list)
    names = {one.name.casefold(): index for index, one in enumerate(vocabulary.fields)}
    for part in parts:
        named = {names.get(_name(column).casefold()) for column in part.find_all(exp.Column)}
        if len(named) == 1 and (index := named.pop()) is not None and _steers(part, vocabulary.columns[index]):
            found[index].append(part)
    return found, not where or 0 < len(parts) == sum(map(len, found.values()))


def steer(spark: SparkSession, vocabulary: Vocabulary, where: str | None) -> Steering:
    found, whole = _by_column(vocabulary, where)
    restrictions = {}
    for index, parts in found.items():
        restrictions[index] = _restrict(spark, vocabulary.columns[index], exp.and_(*parts))
        if not restrictions[index].allowed.any():
            raise InputError(
                f"where: no value that the model has for {vocabulary.fields[index].name!r} meets "
                f"{sql(exp.and_(*parts))}. It keeps neither rare values nor extremes that few rows reach."
            )
    return Steering(restrictions, whole and all(one.certain for one in restrictions.values()))


def _restrict(spark: SparkSession, column: Column, condition: exp.Expr) -> Restriction:
    """Find which of a column's values meet a condition on it alone."""
    one, literals, constants = column.field, np.empty(0), _constants(condition)
    try:
        if isinstance(column, Category) and one.type == "string":
            _check_spelling(column, constants)
        elif isinstance(column, Number) and constants:
            cast = [f"try_cast({sql(constant)} AS {one.type if one.is_time else 'double'})" for constant in constants]
            read = spark.range(1).selectExpr(*(to_wire(one, value) if one.is_time else value for value in cast))
            literals = np.array(read.collect()[0], dtype=float)
        probes = Probes.of(column, literals[np.isfinite(literals)])
        table = spark.createDataFrame(pa.table({"place": np.arange(len(probes.values)), one.wire: probes.values}))
        table = table.selectExpr("place AS __place", f"{_nested(one)} AS {quoted(one.path[0])}")
        tested = table.select("__place", F.coalesce(F.expr(sql(condition)), F.lit(False)).alias("passed"))
        return probes.restriction(tested.toArrow().sort_by("__place")["passed"].to_numpy())
    except PySparkException as error:
        cause = condition_of(error)
        raise InputError(f"where: a value does not suit column {one.name!r}, a {one.type} ({cause}).") from None


def _name(column: exp.Column) -> str:
    return ".".join(part.name for part in column.parts)


def _nested(one: Field) -> str:
    value = from_wire(one)
    for name in reversed(one.path[1:]):
        value = f"struct({value} AS {quoted(name)})"
    return value


def _steers(part: exp.Expr, column: Column) -> bool:
    if part.find(exp.Rand, exp.Randn, exp.Anonymous, exp.Query) or column.field.type == "struct":
        return False
    if isinstance(column, Category):
        return True
    if isinstance(part, _LOGIC):
        return all(_steers(inner, column) for inner in part.iter_expressions())
    sides = [side for side in part.iter_expressions() if side.find(exp.Column)]
    plain = len(sides) == 1 and isinstance(sides[0], exp.Column)
    return plain and isinstance(part, _COMPARING if isinstance(column, Number) else exp.Is)


def _constants(condition: exp.Expr) -> list[exp.Expr]:
    """List what the bare column is compared with."""
    tests = [column.parent for column in condition.find_all(exp.Column) if isinstance(column.parent, _COMPARING)]
    return [side for test in tests for side in test.iter_expressions() if not side.find(exp.Column)]


def _check_spelling(column: Category, constants: list[exp.Expr]) -> None:
    known = [value for value in column.choices.to_pylist() if value is not None]
    for constant in constants:
        if constant.is_string and isinstance(constant.parent, _NAMING) and constant.name not in known:
            hint = suggest(constant.name, known) or " A value that few rows hold is not kept."
            raise InputError(f"where: the model has no value {constant.name!r} for {column.field.name!r}.{hint}")
