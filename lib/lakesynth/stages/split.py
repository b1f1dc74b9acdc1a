"""Who each row is about, and whether it is trained on or held out. Hashes decide, so refreshes agree."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from lakesynth.codec import recognise
from lakesynth.codec.field import Field, find_field
from lakesynth.config import Config
from lakesynth.errors import InputError

FEWEST_PEOPLE = 50
TRAINED = "train"
BEYOND_SAMPLE = "rest"  # training rows of a huge table that are counted but not trained on
_MOST_HELD_OUT = 30_000  # people in each held-out split
_MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class Census:
    rows: int
    people: int
    subject: Field | None = None
    key: Field | None = None


def named_subject(fields: Sequence[Field], config: Config, likely: Sequence[Field]) -> Field | None:
    """Return the declared subject, or else the one likely column."""
    if config.privacy.subject is not None:
        return find_field(fields, config.privacy.subject, "privacy.subject") if config.privacy.subject else None
    if len(likely) > 1:
        raise InputError(
            f"{' and '.join(repr(field.name) for field in likely)} could each name the person behind several rows. "
            "Say which with --set privacy.subject=COLUMN, or privacy.subject=false if neither does."
        )
    return likely[0] if likely else None


def take_census(wired: DataFrame, fields: Sequence[Field], config: Config) -> Census:
    declared = named_subject(fields, config, [])
    people_ids = [field for field in fields if recognise.named_like_person(field) or field == declared]
    ids = list(dict.fromkeys([*people_ids, *[field for field in fields if recognise.named_like_id(field)][:3]]))
    counts = [count(field.wire) for field in ids for count in (F.count, F.count_distinct)]
    rows, *found = wired.agg(F.count("*"), *counts).collect()[0]
    present, distinct = (dict(zip(ids, found[start::2], strict=True)) for start in (0, 1))

    # A private fit chooses by names alone, and a later run that samples its model again must split as it did.
    by_name = config.privacy.epsilon is not None
    likely = [f for f in people_ids if by_name or FEWEST_PEOPLE <= distinct[f] < present[f]]
    subject = named_subject(fields, config, likely)
    people = rows - present[subject] + distinct[subject] if subject else rows
    if people < FEWEST_PEOPLE:
        what = f"{people} people in {subject.name!r}" if subject and rows else f"{rows} rows"
        raise InputError(
            f"The source has {what}. At least {FEWEST_PEOPLE} are needed to learn from without copying them. "
            "Check the source and input.where."
        )
    return Census(
        rows, people, subject, next((field for field in ids if distinct[field] == rows and not by_name), None)
    )


def identify(wired: DataFrame, subject: Field | None, key: Field | None) -> DataFrame:
    """Add `id`, which tells equal rows apart by their occurrence number, and `person`."""
    if key:
        row_id = F.xxhash64(key.wire)
    else:
        content = F.expr(f"xxhash64({', '.join(f'{name}, {name} IS NULL' for name in wired.columns)})")
        wired = wired.withColumn("id", content)
        row_id = F.xxhash64("id", F.row_number().over(Window.partitionBy("id").orderBy("id")))
    identified = wired.withColumn("id", row_id)
    if subject is None:
        return identified.withColumn("person", F.col("id"))
    return identified.withColumn(
        "person", F.when(F.isnull(subject.wire), F.col("id")).otherwise(F.xxhash64(subject.wire))
    )


def split(identified: DataFrame, census: Census, config: Config) -> DataFrame:
    """Add `split`. Each held-out split is the start of a fixed band, so it only shrinks as the table grows."""

    def uniform(salt: str) -> Column:
        return F.pmod(F.xxhash64("person", F.lit(salt)), 2**30) / 2**30

    most = _MOST_HELD_OUT / census.people
    validation = 0 if config.privacy.epsilon else min(max(0.03, 300 / census.people), 0.1, most / 4)
    most_rows = min(config.train.most_rows, _MOST_CELLS // len(identified.columns))
    sampled = uniform("sample") < most_rows / census.rows
    if config.privacy.epsilon and census.subject:
        rank = F.row_number().over(Window.partitionBy("person").orderBy("id"))
        sampled &= rank <= config.privacy.rows_per_subject
    place = uniform("split")
    return identified.withColumn(
        "split",
        F.when(place < min(0.07, most), "holdout")
        .when((place >= 0.07) & (place < 0.07 + min(0.04, most / 2)), "reference")
        .when((place >= 0.11) & (place < 0.11 + validation), "validation")
        .when(sampled, TRAINED)
        .otherwise(BEYOND_SAMPLE),
    )
