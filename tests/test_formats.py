"""Every release must open the model folders of earlier ones. Add a fixture for a new format; never change one."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from lakesynth.codec.card import Card
from lakesynth.codec.column import Draw
from lakesynth.model.sampler import load
from lakesynth.storage import Location


@pytest.mark.parametrize("name", ["model-v1"])
def test_a_stored_model_still_gives_what_it_learned(name):
    """The fixture was fitted on `tests.tables.known`."""
    folder = Location.of(Path(__file__).with_name("fixtures") / name)
    card = Card.load(folder)
    values = load(folder.uri, card.weights, "cpu").draw(Draw(np.random.default_rng(0), np.arange(5_000), 5_000), {})
    rows = pa.table({field.name: values[field.wire] for field in card.vocabulary.fields}).to_pandas()
    assert (rows.bigger == (rows.left > rows.right)).mean() > 0.98
    assert rows.x.corr(rows.y) == pytest.approx(0.8, abs=0.05)
    assert rows.job.isna().mean() == pytest.approx(0.2, abs=0.02)
    assert rows.row_id.is_unique
