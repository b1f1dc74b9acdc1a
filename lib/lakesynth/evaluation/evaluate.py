"""Evaluate a synthetic table against the real one: measure, judge, and write the report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from lakesynth.codec.field import Field, find_field
from lakesynth.errors import InputError
from lakesynth.evaluation.flags import fidelity_flags, realism_flags
from lakesynth.evaluation.gate import decide, fidelity_checks, privacy_checks
from lakesynth.evaluation.measure import Roles, measure
from lakesynth.evaluation.settings import EvaluateSettings
from lakesynth.evaluation.tables import Tables
from lakesynth.lake.wire import fields_of
from lakesynth.storage import Location

FORMAT = 1


@dataclass(frozen=True)
class Scope:
    """What the rest of the job knows about the table. Columns go by `Field.name`."""

    min_count: int = 5  # a value is rare, and never shown, when fewer people hold it
    subject: str | None = None  # the column that names the person; without one, each row is a person
    quasi_identifiers: Sequence[str] = ()
    sensitive: str | None = None
    ignored: Mapping[str, str] = field(default_factory=dict)  # column -> why it is left out of every measure
    shifted: bool = False  # the user asked for another distribution, so a difference is no defect
    notes: Sequence[str] = ()  # sentences to print under the verdict
    seed: int = 0


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]

    @property
    def passed(self) -> bool:
        return bool(self.metrics["passed"])

    @property
    def verdict(self) -> str:
        return str(self.metrics["verdict"])

    @property
    def reasons(self) -> list[str]:
        return list(self.metrics["reasons"])

    @property
    def warnings(self) -> list[str]:
        return list(self.metrics["warnings"])

    def write(self, folder: Location) -> None:
        from lakesynth.evaluation.report import render

        (folder / "metrics.json").write_json(self.metrics)
        (folder / "report.html").write(render(self.metrics).encode())


def evaluate(
    real: DataFrame,
    synthetic: DataFrame,
    holdout: DataFrame | None,
    settings: EvaluateSettings,
    scope: Scope,
    *,
    reference: DataFrame | None = None,
    members: DataFrame | None = None,
) -> Evaluation:
    """Compare `synthetic` with the training rows `real`, and with `holdout` rows that the generator never saw.

    `members` is the part of `real` that the generator was trained on, by default all of it. `reference` is further
    held-out rows for DOMIAS, by default a third of the holdout. Each table is read several times and must give the
    same rows each time.
    """
    every = fields_of(real.schema)
    ignored = {find_field(every, name, "ignored columns"): reason for name, reason in scope.ignored.items()}
    fields = [one for one in every if not any(one.path[: len(out.path)] == out.path for out in ignored)]
    if not fields:
        raise InputError("Every column is a key, personal data or prose, so there is nothing to evaluate.")
    notes = list(scope.notes)

    def named(names: Sequence[str | None], option: str) -> list[Field]:
        found = dict.fromkeys(find_field(every, name, option) for name in names if name is not None)
        notes.extend(
            f"{one.name!r} is not measured, so it does not count for {option}." for one in found if one not in fields
        )
        return [one for one in found if one in fields]

    roles = Roles(
        target=next(iter(named([settings.target], "the target")), None),
        sensitive=next(iter(named([scope.sensitive], "the sensitive column")), None),
        quasi_identifiers=named(scope.quasi_identifiers, "the quasi-identifiers"),
    )
    subject = None if scope.subject is None else find_field(every, scope.subject, "the subject")
    given = {"real": real, "synthetic": synthetic, "holdout": holdout, "reference": reference, "members": members}
    tables = Tables.of(given, fields, subject)
    measured = _strict(measure(tables, roles, scope.min_count, scope.seed))

    checks = privacy_checks(measured["disclosure"], settings, shifted=scope.shifted)
    checks += fidelity_checks(measured, settings, shifted=scope.shifted)
    flags = [] if scope.shifted else fidelity_flags(measured, settings) + realism_flags(measured, settings)
    return Evaluation(
        {
            "format": FORMAT,
            **decide(checks, [flag["message"] for flag in flags], settings),
            "notes": [*notes, *tables.recast],
            "checks": [asdict(check) for check in checks],
            "flags": flags,
            "settings": settings.model_dump(),
            "scope": {
                "min_count": scope.min_count,
                "subject": subject and subject.name,
                "shifted": scope.shifted,
                "seed": scope.seed,
                "ignored": {one.name: reason for one, reason in ignored.items()},
            },
            **measured,
        }
    )


def _strict(value: Any) -> Any:
    """Turn numpy's types into JSON's, where a number that is not finite is null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
