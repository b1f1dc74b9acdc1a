"""What every column kind provides: parts to be learned, and the way from values to choices and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from lakesynth.codec.field import Field

NULL = 0  # the first choice of every part


@dataclass(frozen=True)
class Part:
    """One decision that the model makes for a column: a pick among labelled choices."""

    name: str
    labels: Sequence[str]
    ranks: Sequence[float] | None = None  # each choice's place from 0 to 1 where they are ordered, else NaN
    inexact: Sequence[int] = ()  # choices that stand for many values: bins and the rare token
    length: int = 1  # above 1, a run of up to this many sub-words, ended by NULL and padded with -1
    subwords: Sequence[int] = ()  # of such a run: each choice's id in the pretrained tokenizer


@dataclass(frozen=True)
class Observed:
    """A column's training values, and the number of the person behind each. Without a subject, a row is a person."""

    field: Field
    values: pa.Array
    people: np.ndarray
    min_count: int

    @cached_property
    def present(self) -> "Observed":
        return self.where(self.values.is_valid().to_numpy(zero_copy_only=False))

    def where(self, keep: np.ndarray) -> "Observed":
        return Observed(self.field, self.values.filter(keep), self.people[keep], self.min_count)

    @cached_property
    def tally(self) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """The distinct non-null values in rising order, with the rows and the people that hold each."""
        table = pa.table({"value": self.present.values, "person": self.present.people})
        counts = table.group_by("value").aggregate([("person", "count"), ("person", "count_distinct")])
        counts = counts.sort_by("value")
        rows, people = counts["person_count"].to_numpy(), counts["person_count_distinct"].to_numpy()
        return counts["value"].combine_chunks(), rows, people


@dataclass(frozen=True)
class Draw:
    """What a column may use, besides the model's choices, to make values."""

    rng: np.random.Generator
    rows: np.ndarray  # each row's number, unique across shards, top-up rounds and appended runs
    total: int  # how many rows the whole request asks for
    typical: bool = False  # give a bin's median, not a draw from it


class Column(BaseModel):
    """A fitted column. Its fields are all that the model folder stores about it."""

    kind: str
    field: Field
    reason: str = ""  # why the column is of this kind, in words that quote no value
    counts: list[list[float]] = []  # for each part, how many training rows made each choice

    @property
    def parts(self) -> list[Part]:
        raise NotImplementedError

    @property
    def learned(self) -> bool:
        """Whether the output's values follow the source's, so that comparing the two makes sense."""
        return True

    def encode(self, values: pa.Array) -> np.ndarray:
        """Return the choices for any values of the wire type: one row each, as wide as the parts' lengths."""
        raise NotImplementedError

    def decode(self, codes: np.ndarray, draw: Draw) -> pa.Array:
        raise NotImplementedError

    def say(self, codes: np.ndarray) -> pa.Array:
        """Return each row's clause, in the vocabulary's words."""
        return pa.array([f"{self.field.name} is {label}" for label in self.parts[0].labels]).take(codes[:, 0])

    def count(self, codes: np.ndarray) -> list[np.ndarray]:
        """Count each part's choices."""
        ends = np.cumsum([part.length for part in self.parts])
        blocks = np.split(codes, ends[:-1], axis=1)
        return [np.bincount(b[b >= 0], minlength=len(p.labels)) for p, b in zip(self.parts, blocks, strict=True)]

    def shareable(self) -> "Column":
        """Return the column without anything that only the run's folder may hold."""
        return self


class Generated(Column):
    """A column whose values are made up. The model learns only whether a value is there."""

    @property
    def parts(self) -> list[Part]:
        return [Part(self.field.name, ["missing", "present"])]

    @property
    def learned(self) -> bool:
        return False

    def make(self, draw: Draw) -> pa.Array:
        """Return one value of the wire type for each of `draw.rows`."""
        raise NotImplementedError

    def encode(self, values: pa.Array) -> np.ndarray:
        return values.is_valid().to_numpy(zero_copy_only=False).astype(np.int32)[:, None]

    def decode(self, codes: np.ndarray, draw: Draw) -> pa.Array:
        return self.make(draw).take(pa.array(np.arange(len(codes)), mask=codes[:, 0] == NULL))
