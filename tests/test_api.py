import json

import numpy as np
import pytest

import lakesynth
from tests.tables import known


def test_inspect_reads_frames_and_paths_alike(spark, source):
    options = {"input": {"exclude": ["fraud"]}, "columns": {"years": "category"}}
    said = lakesynth.inspect(source, **options)
    assert said == lakesynth.inspect(spark.read.parquet(str(source)), **options)
    kinds = {line.split()[0]: line.split()[2] for line in said.split("\n\n")[1].splitlines()}
    assert (kinds["row_id"], kinds["years"], kinds["x"]) == ("key", "category:", "number:")
    assert "fraud" not in kinds


def test_evaluate_passes_fresh_rows_and_refuses_a_copy(spark, tmp_path):
    real, fresh, held = (known(1_000, seed).to_pandas() for seed in range(3))
    fresh.to_parquet(tmp_path / "fresh.parquet")
    summary = lakesynth.evaluate(real, tmp_path / "fresh.parquet", holdout=held, out=tmp_path / "fresh")
    assert summary.verdict == json.loads((tmp_path / "fresh" / "metrics.json").read_text())["verdict"]
    assert summary.verdict in ("passed", "flagged")
    with pytest.raises(lakesynth.GateError, match="cop"):
        lakesynth.evaluate(real, real, holdout=held, out=tmp_path / "copy")
    assert (tmp_path / "copy" / "report.html").exists()


def test_in_a_wide_table_related_dates_are_sampled_together(spark):
    table, rng = known(1_000).to_pandas(), np.random.default_rng(0)
    table = table.assign(**{f"grade {n}": rng.integers(8, size=len(table)) for n in range(4)})
    names = [slot.part.name for slot in lakesynth.fit(table, train={"steps": 5}).card.grammar.slots]
    assert abs(names.index("start") - names.index("end")) == 1  # by their counts alone, a weekday stands between
