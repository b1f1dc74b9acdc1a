"""Fit and sample one peer at its defaults. `benchmark.py` runs this file in the peer's own environment.

    python peers.py NAME TRAIN FOLDER SEED CAP TIMED_ROWS

Writes synthetic.parquet and times.json into FOLDER. Training that passes CAP seconds is interrupted, and the model
is sampled as it stands.
"""

import json
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial, partialmethod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

EPSILON, DELTA = 1.0, 1e-5
_MISSING = "(missing)"  # for peers that take no nulls among labels

Steps = tuple[Callable[[], object], Callable[[int], pd.DataFrame]]  # fit, and sample so many rows


def _labels(table: pd.DataFrame) -> list[str]:
    return [name for name in table if table[name].dtype.kind not in "if"]


def _tabular_argn(table: pd.DataFrame, seed: int) -> Steps:
    from mostlyai.engine import TabularARGN

    model = TabularARGN(random_state=seed)
    return partial(model.fit, table), model.sample


def _origami(table: pd.DataFrame, seed: int) -> Steps:
    """Its defaults suit JSON: a token for each distinct number, and any nesting. These are its settings for tables."""
    from origami import DataConfig, OrigamiConfig, OrigamiPipeline

    model = OrigamiPipeline(OrigamiConfig(data=DataConfig(numeric_mode="scale", infer_schema=True)))
    generate = partial(model.generate, seed=seed, allow_complex_values=False)
    records = json.loads(table.to_json(orient="records"))
    return partial(model.fit, records, callbacks=[]), lambda rows: pd.DataFrame(generate(rows))


def _ctgan(kind: str, table: pd.DataFrame, _: int) -> Steps:
    import ctgan

    model = getattr(ctgan, kind)()
    return partial(model.fit, table.fillna(_MISSING), _labels(table)), model.sample


def _smartnoise(kind: str, table: pd.DataFrame, _: int) -> Steps:
    """A tenth of the budget buys the bounds of numbers. Labels are read from the data for free, as is its way."""
    from mbi import MarkovRandomField
    from snsynth import Synthesizer

    # mbi 1.1's default way to draw rows sorts each column by row number, which ties unrelated columns together.
    MarkovRandomField.synthetic_data = partialmethod(MarkovRandomField.synthetic_data, method="sample")
    model, labels = Synthesizer.create(kind, EPSILON, delta=DELTA), _labels(table)
    columns = {"categorical_columns": labels, "continuous_columns": [name for name in table if name not in labels]}
    return partial(model.fit, table.fillna(_MISSING), **columns, preprocessor_eps=EPSILON / 10), model.sample


class Peer(NamedTuple):
    package: str
    start: Callable[[pd.DataFrame, int], Steps]
    private: bool = False
    most_rows: int | None = None  # for one that samples too slowly to match the table's size


PEERS = {
    "TabularARGN": Peer("mostlyai-engine==2.7.3", _tabular_argn),
    "ORiGAMi": Peer("origami-ml==2.0.1", _origami, most_rows=3_000),
    "CTGAN": Peer("ctgan==0.12.1", partial(_ctgan, "CTGAN")),
    "TVAE": Peer("ctgan==0.12.1", partial(_ctgan, "TVAE")),
    "AIM": Peer("smartnoise-synth==1.0.8", partial(_smartnoise, "aim"), private=True),
    "MST": Peer("smartnoise-synth==1.0.8", partial(_smartnoise, "mst"), private=True),
    "DP-CTGAN": Peer("smartnoise-synth==1.0.8", partial(_smartnoise, "dpctgan"), private=True),
}


def _like(train: pd.DataFrame, made: pd.DataFrame) -> pd.DataFrame:
    """Give the rows the source's columns and types. What does not fit a type becomes null."""
    made = made.reindex(columns=train.columns)
    typed: dict[str, Any] = {}
    for name, column in train.items():
        text = made[name].astype("string").replace(_MISSING, None)
        if column.dtype.kind in "if":
            numbers = pd.to_numeric(text, errors="coerce").astype("Float64")
            typed[str(name)] = numbers.round().astype("Int64") if column.dtype.kind == "i" else numbers
        else:
            typed[str(name)] = text.str.lower() == "true" if column.dtype.kind == "b" else text
    return pd.DataFrame(typed)


def main(name: str, source: str, folder: str, seed: int, cap: int, timed_rows: int) -> None:
    import torch

    np.random.seed(seed)
    torch.manual_seed(seed)
    peer, train = PEERS[name], pd.read_parquet(source)
    fit, sample = peer.start(train, seed)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(cap)
    began = time.monotonic()
    with suppress(KeyboardInterrupt):
        fit()
    times: dict[str, Any] = {"fit_seconds": time.monotonic() - began, "capped": not signal.alarm(0)}
    file = Path(folder, "times.json")
    file.write_text(json.dumps(times))  # some peers have nothing to sample from once interrupted

    rows, began = peer.most_rows or max(len(train), timed_rows), time.monotonic()
    made = sample(rows)
    times["rows_per_second"] = rows / (time.monotonic() - began)
    _like(train, made[: len(train)]).to_parquet(Path(folder, "synthetic.parquet"), index=False)
    file.write_text(json.dumps(times))


if __name__ == "__main__":
    name, source, folder, seed, cap, timed_rows = sys.argv[1:]
    main(name, source, folder, int(seed), int(cap), int(timed_rows))
