"""Exact copies and duplicate rows, counted over the whole tables in one aggregation."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import functions as F

from lakesynth.evaluation.chance import p_higher
from lakesynth.evaluation.tables import Tables

PARTS = ("real", "synthetic", "holdout", "reference", "members")


def count_matches(tables: Tables) -> dict[str, int]:
    """Count each part's rows and distinct rows, and the rows that equal one of another part."""
    # The hash skips nulls, so it is told where they are.
    key = ", ".join(f"{field.wire}, isnull({field.wire})" for field in tables.fields)
    rows = tables.union(*PARTS).selectExpr("part", "person", f"xxhash64({key}) AS key")
    member = f"IF(part = '{tables.members}', person, NULL)"
    is_shared = f"min({member}) <> max({member})" if tables.has_subject else f"count_if(part = '{tables.members}') > 1"
    counts = [F.expr(f"count_if(part = '{tables.members if part == 'members' else part}') AS {part}") for part in PARTS]
    groups = rows.groupBy("key").agg(F.expr(f"{is_shared} AS is_shared"), *counts)
    sums = {
        **{part: part for part in PARTS},
        **{f"distinct_{part}": f"least({part}, 1)" for part in PARTS},
        "synthetic_in_members": "IF(members > 0, synthetic, 0)",
        "holdout_in_members": "IF(members > 0, holdout, 0)",
        "members_in_members": "IF(is_shared, members, 0)",
        "members_in_synthetic": "IF(synthetic > 0, members, 0)",
        "outsiders_in_synthetic": "IF(synthetic > 0, holdout + reference, 0)",
    }
    found = groups.selectExpr(*(f"coalesce(sum({term}), 0) AS {name}" for name, term in sums.items())).collect()[0]
    people = found["members"]
    if tables.has_subject:
        people = tables.parts[tables.members].select(F.count_distinct("person")).collect()[0][0]
    return found.asDict() | {"people": people}


def describe_copies(counts: Mapping[str, int]) -> dict[str, Any]:
    """Hold the copies against two controls, since rows of a coarse table also match by chance.

    One is how often a member equals another person's training row, which needs no holdout. The other is how often
    non-members turn up in the synthetic table, which stays fair when the distribution was shifted.
    """
    synthetic, members, outsiders = counts["synthetic"], counts["members"], counts["holdout"] + counts["reference"]
    per_person = members / counts["people"]  # One person's rows are not independent evidence.
    copies, shared = counts["synthetic_in_members"], counts["members_in_members"]
    found = {
        "rows": copies,
        "rate": copies / synthetic,
        "chance_rate": shared / members,
        # Members match each other in pairs, which halves the evidence that they give.
        "p_value": p_higher(copies, synthetic, shared / (2 * per_person), members / (2 * per_person)),
        "member_rate": counts["members_in_synthetic"] / members,
        "members_per_row": members / synthetic,
    }
    if counts["holdout"]:
        evidence = (counts["members_in_synthetic"], members, counts["outsiders_in_synthetic"], outsiders)
        found |= {
            "holdout_rate": counts["holdout_in_members"] / counts["holdout"],
            "non_member_rate": counts["outsiders_in_synthetic"] / outsiders,
            "member_p_value": p_higher(*(count / per_person for count in evidence)),
        }
    return found


def duplicate_rates(counts: Mapping[str, int]) -> dict[str, float]:
    return {part: 1 - counts[f"distinct_{part}"] / counts[part] for part in PARTS[:3] if counts[part]}
