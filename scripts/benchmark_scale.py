"""Time and memory of the whole job on a table and on ten times its rows, and sampling on one core against two."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil


def role(process: psutil.Process) -> str:
    words = " ".join(process.cmdline())
    marks = {"lakesynth.model.worker": "trainer", "SparkSubmit": "JVM", "pyspark.daemon": "UDF worker"}
    return next((name for mark, name in marks.items() if mark in words), "driver")


def watch(*arguments: str, cores: int | None = None) -> None:
    """Run the command line, and print its summary and the peak memory of each kind of process."""
    pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
    child = psutil.Popen([*pinned, sys.executable, "-m", "lakesynth", *arguments], stderr=subprocess.STDOUT)
    began, peaks = time.monotonic(), defaultdict[str, int](int)
    while child.poll() is None:
        with suppress(psutil.Error):
            for process in (child, *child.children(recursive=True)):
                peaks[role(process)] = max(peaks[role(process)], process.memory_info().rss)
        time.sleep(0.5)
    memory = ", ".join(f"{name} {peak / 2**30:.1f} GB" for name, peak in peaks.items())
    print(f"Exit code {child.returncode} after {time.monotonic() - began:.0f} s. Peaks: {memory}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a Parquet file without a key")
    parser.add_argument("--times", nargs="*", type=int, default=[1, 10], help="how often to repeat its rows")
    parser.add_argument("--model", help="a model folder, to sample on one core and on two")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = ("--workdir", f"{folder}/runs")
        for times in args.times:
            source = Path(folder, f"times-{times}")
            source.mkdir()
            table = pd.read_parquet(args.table)
            for copy in range(times):
                table.to_parquet(source / f"{copy}.parquet", index=False)
            watch("run", str(source), f"{folder}/out-{times}", *work)
        for cores in (1, 2) if args.model else ():
            watch("sample", args.model, f"{folder}/cores-{cores}", "--rows", "4000000", *work, cores=cores)


if __name__ == "__main__":
    main()
