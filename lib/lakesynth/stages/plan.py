"""What a refresh has to do: nothing, sample again from the last model, or refit. And why."""

import time
import uuid
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from pyarrow import fs
from pydantic import BaseModel

from lakesynth.codec.card import Card
from lakesynth.config import Config
from lakesynth.digest import digest
from lakesynth.errors import InputError
from lakesynth.lake.sources import Source, changes_since
from lakesynth.lake.wire import fields_of, flatten
from lakesynth.stages.job import Job
from lakesynth.stages.profile import count_choices
from lakesynth.stages.publish import first_row
from lakesynth.stages.train import trained_model
from lakesynth.storage import Location

Action = Literal["nothing", "resample", "refit"]
_NO_SETTING: dict[str, Any] = {
    **dict.fromkeys(["source", "target", "workdir", "keep_work", "refresh"], True),
    "output": {"replace"},
    "privacy": {"ledger", "total_epsilon"},
    "train": {"checkpoint_seconds", "launcher", "ranks", "nodes", "hostfile"},
}
_NOT_FITTED = _NO_SETTING | {
    **dict.fromkeys(["rows", "output", "sample", "evaluate"], True),
    "privacy": {"ledger", "total_epsilon", "quasi_identifiers", "sensitive", "k", "l"},
}


class Plan(BaseModel):
    action: Action
    why: str
    run_id: str
    source: dict[str, Any]  # its name, id, version and columns
    state: str  # a fingerprint of the source's content
    settings: str
    fit_settings: str
    fitted: dict[str, Any]  # when the model was fitted, and on which version
    first_row: int = 0


def settings_hash(config: Config) -> str:
    return _hash(config, _NO_SETTING)


def _hash(config: Config, without: dict[str, Any]) -> str:
    # Defaults are left out, so that a release which adds an option does not make every job refit.
    stated = config.model_dump(mode="json", exclude=without, exclude_defaults=True)
    return digest({key: value for key, value in stated.items() if value != {}})[:16]


def plan_refit(job: Job, source: Source, why: str) -> Plan:
    schema = source.table.schema
    shape = {"columns": [field.name for field in fields_of(schema)], "schema": digest(schema.jsonValue())[:16]}
    return Plan(
        action="refit",
        why=why,
        run_id=f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}",
        source={"name": source.name, "id": source.table_id, "version": source.version} | shape,
        state=_state(source),
        settings=settings_hash(job.config),
        fit_settings=_hash(job.config, _NOT_FITTED),
        fitted={"at": time.time(), "version": source.version},
    )


def plan_refresh(job: Job, source: Source, last: dict[str, Any] | None, *, target_is_current: bool) -> Plan:
    """`last` is the record of the target's last commit."""
    plan = plan_refit(job, source, "this is the target's first run")
    plan.first_row = first_row(last, job.config)
    if last and "fitted" in last:
        _refuse_new_columns(job.config, plan, last)
        plan.action, plan.why = _decide(job, source, plan, last, target_is_current)
        if plan.action == "resample":
            plan.fitted = last["fitted"]
    return plan


def adopt(job: Job, plan: Plan) -> Plan:
    """Keep what an unfinished run of the same source and settings completed, and clear all else."""
    earlier = job.folder.manifest("plan") or {}

    def same(*facts: str) -> bool:
        return all(earlier.get(fact) == getattr(plan, fact) for fact in facts)

    damaged = job.folder.manifest("train") is not None and _whole_model(trained_model(job)) is None
    if damaged or not same("action", "source", "state", "fit_settings"):
        job.folder.work.delete()
        job.folder.stamp()
    elif same("settings", "first_row") and not job.config.sample.given:
        return Plan.model_validate(earlier)
    else:
        for stage in ("evaluate", "sample"):
            job.folder.forget(stage)
    job.folder.complete("plan", plan.model_dump())
    return plan


def _decide(job: Job, source: Source, plan: Plan, last: dict[str, Any], target_is_current: bool) -> tuple[Action, str]:
    if job.config.refresh.force:
        return "refit", "refresh.force is set"
    if source.version is None:
        return "refit", "the source has no versions, so its changes cannot be told"
    if last["source"]["id"] != source.table_id:
        return "refit", "the source is another table than last time"
    if last["fit_settings"] != plan.fit_settings:
        return "refit", "the settings changed"
    change = changes_since(job.spark, source, last["source"]["version"])
    if change == "rewritten":
        return "refit", "rows were deleted or updated, and the last model would keep them"
    if change == "unknown":
        return "refit", "the source's history no longer reaches back to the last run"
    if last["source"]["schema"] != plan.source["schema"]:
        return "refit", "the source's columns changed"
    if change == "none" and last["settings"] == plan.settings and target_is_current and not job.config.sample.given:
        return "nothing", "neither the source nor the settings changed"
    if time.time() - last["fitted"]["at"] > job.config.refresh.max_age_days * 86_400:
        return "refit", f"the last model is over {job.config.refresh.max_age_days:g} days old"
    if (card := _whole_model(job.folder.model)) is None:
        return "refit", "the last model is no longer whole in the workdir"
    if card.weights != last["model"]:
        return "refit", "the model in the workdir is not the one behind the target"
    if change == "none":
        return "resample", "the source is unchanged, but the request or the target is not"
    if card.guarantee:  # a test for drift would be a choice made from the data, and would have to be paid for
        return "resample", "rows were only appended, and sampling again costs no epsilon"
    column, drift = _drift(card, source)
    if drift > job.config.refresh.drift:
        return "refit", f"column {column!r} has drifted by {drift:.1%}"
    return "resample", "rows were only appended, and no column has drifted"


def _whole_model(folder: Location) -> Card | None:
    try:
        card = Card.load(folder)
        card.read_weights(folder)
    except InputError:
        return None
    return card


def _drift(card: Card, source: Source) -> tuple[str, float]:
    """Return the column whose shares moved most since the fit, beyond what the held-out rows alone explain."""
    vocabulary = card.vocabulary.with_columns([c for c in card.vocabulary.columns if c.learned and c.kind != "text"])
    drifts = {"": 0.0}
    counted = count_choices(flatten(source.table, vocabulary.fields), vocabulary) if vocabulary.columns else []
    for column, (now, *_) in zip(vocabulary.columns, counted, strict=True):
        then = np.array(column.counts[0])
        noise = np.sqrt(then / then.sum() * max(1 / then.sum() - 1 / now.sum(), 0) * 2 / np.pi).sum()
        drifts[column.field.name] = float(np.abs(now / now.sum() - then / then.sum()).sum() - noise) / 2
    return max(drifts.items(), key=lambda entry: entry[1])


def _refuse_new_columns(config: Config, plan: Plan, last: dict[str, Any]) -> None:
    named = [*last["source"]["columns"], *config.refresh.accept, *config.columns, *config.input.columns]
    known, accepted = (
        {name.casefold() for name in named},
        tuple(f"{name.casefold()}." for name in config.refresh.accept),
    )
    new = [name for name in plan.source["columns"] if name.casefold() not in known]
    if new := [name for name in new if not name.casefold().startswith(accepted)]:
        raise InputError(
            f"The source has new columns since the last run: {', '.join(map(repr, new))}. "
            "List them under refresh.accept to synthesise them, or under input.exclude to leave them out."
        )


def _state(source: Source) -> str:
    """Of a source without versions, only unchanged files show that an unfinished run's work still holds."""
    if source.version is not None:
        return f"{source.table_id}@{source.version}"
    if not (source.name.startswith("/") or "://" in source.name):
        return uuid.uuid4().hex
    place = Location(source.name)
    system, path = place.open()
    files = [place.info()] if place.info().is_file else system.get_file_info(fs.FileSelector(path, recursive=True))
    return digest(sorted((file.path, file.size or 0, file.mtime_ns or 0) for file in files))
