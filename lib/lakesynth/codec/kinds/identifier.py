"""Keys and repeated identifiers: made up in the source's type and shape, apart from the real ones."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import lambertw

from lakesynth.codec.column import Draw, Generated, Observed
from lakesynth.codec.field import Field
from lakesynth.codec.kinds.numbering import Numbering, is_whole
from lakesynth.codec.kinds.pattern import Pattern
from lakesynth.errors import InputError, SamplingError

Shape = Numbering | Pattern


class Key(Generated):
    """A value that identifies its row."""

    kind: Literal["key"] = "key"
    shape: Shape

    @classmethod
    def fit(cls, observed: Observed) -> "Key":
        return cls(field=observed.field, shape=fit_shape(observed))

    @classmethod
    def blind(cls, field: Field) -> "Key":
        return cls(field=field, shape=blind_shape(field))

    def make(self, draw: Draw) -> pa.Array:
        return render(self.shape, self.field, draw.rows)


class Identifier(Generated):
    """A value that several rows share, such as a customer's number. Rows draw theirs from one pool."""

    kind: Literal["identifier"] = "identifier"
    shape: Shape
    pool_per_row: float = 0.25

    @classmethod
    def fit(cls, observed: Observed) -> "Identifier":
        shape, present = fit_shape(observed), observed.present.values
        if not len(present):
            return cls(field=observed.field, shape=shape)
        # Random draws leave some of the pool unused: `rate` draws a value give rate / (1 - exp(-rate)) rows a used one.
        rows_per_id = max(len(present) / pc.count_distinct(present).as_py(), 1.001)
        rate = rows_per_id + lambertw(-rows_per_id * np.exp(-rows_per_id)).real
        pool_per_row = len(present) / len(observed.values) / rate
        return cls(field=observed.field, shape=shape, pool_per_row=float(f"{pool_per_row:.2g}"))

    @classmethod
    def blind(cls, field: Field) -> "Identifier":
        return cls(field=field, shape=blind_shape(field))

    def make(self, draw: Draw) -> pa.Array:
        pool = round(draw.total * self.pool_per_row)
        if isinstance(self.shape, Numbering):
            pool = min(pool, self.shape.room)
        return render(self.shape, self.field, draw.rng.integers(0, max(pool, 1), len(draw.rows)))


def pseudonyms(observed: Observed, n: int) -> pa.Array:
    """Return n distinct values shaped like the real ones, none of them real."""
    return render(fit_shape(observed), observed.field, np.arange(n))


def holds_identifiers(field: Field) -> bool:
    return is_whole(field) or field.arrow == pa.string()


def fit_shape(observed: Observed) -> Shape:
    _check(observed.field)
    if is_whole(observed.field):
        return Numbering.avoiding(observed.present.values, observed.field)
    return Pattern.fit(observed)


def blind_shape(field: Field) -> Shape:
    _check(field)
    return Numbering.blind(field) if is_whole(field) else Pattern.blind(field)


def render(shape: Shape, field: Field, numbers: np.ndarray) -> pa.Array:
    """Return a different value of the field's wire type for each number."""
    if isinstance(shape, Pattern):
        values = shape.render(numbers)
        if field.most_characters and pc.greater(pc.utf8_length(values), field.most_characters).true_count:
            raise SamplingError(
                f"Column {field.name!r} holds {field.most_characters} characters, too few for this many made-up "
                "values beside the real ones. Ask for fewer rows, or cast the column to a string in the source."
            )
        return values
    if len(numbers) and int(numbers.max()) >= shape.room:
        raise SamplingError(
            f"Column {field.name!r} ({field.type}) has room for only {shape.room:,} made-up values beside the real "
            "ones. Ask for fewer rows, or cast the column to a wider type in the source."
        )
    return shape.render(numbers, field.arrow)


def _check(field: Field) -> None:
    if not holds_identifiers(field):
        raise InputError(
            f"Column {field.name!r} is a {field.type}, and only whole numbers and strings can be keys or identifiers. "
            "Give it another kind, or cast it in the source."
        )
