"""Train: start the DeepSpeed worker on this machine, on Spark's executors or on a hostfile's nodes, and await it."""

import logging
import os
import re
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, suppress
from pathlib import Path
from typing import IO, Any

import psutil

import lakesynth
from lakesynth import errors
from lakesynth.allocator import KEEP_PAGES
from lakesynth.config import Config
from lakesynth.errors import InputError, SetupError, TrainingError
from lakesynth.lake.faults import FULL_DISK, FULL_DISK_SIGNS
from lakesynth.model.pretrained import backbone_folder, model_settings
from lakesynth.model.spec import RENDEZVOUS, Spec
from lakesynth.progress import log, watching
from lakesynth.stages.job import Facts, Job
from lakesynth.storage import Location

_WORKER = "lakesynth.model.worker"
_TUNING = KEEP_PAGES | {"GOMP_SPINCOUNT": "3000"}  # threads that spin long crawl once anything else wants a core


def deepspeed_settings(config: Config) -> dict[str, Any]:
    """Read the user's DeepSpeed config, and refuse what the trainer cannot honour."""
    given = config.train.deepspeed
    try:
        settings = Location.of(given).read_json() if isinstance(given, str) else given
        stage = settings.get("zero_optimization", {}).get("stage", 0)
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"train.deepspeed: {given} is not a readable DeepSpeed config: {error}") from None
    if ours := [key for key in settings if key in ("optimizer", "scheduler") or "batch_size" in key]:
        raise InputError(f"train.deepspeed: lakesynth sets {', '.join(ours)} itself. Remove it, and see train.batch.")
    if config.privacy.epsilon and stage > 1:
        raise InputError(f"ZeRO stage {stage} shares gradients before they are clipped. With epsilon, use 0 or 1.")
    if config.train.hostfile:
        _hosts(config.train.hostfile)
    return dict(settings)


def _hosts(hostfile: str) -> list[str]:
    """DeepSpeed takes a missing hostfile for a wish to train on this machine."""
    try:
        hosts = re.findall(r"^\s*([^\s#]+)\s+slots=\d+", Path(hostfile).read_text(), re.MULTILINE)
    except OSError as error:
        raise InputError(f"train.hostfile: {hostfile} cannot be read: {error.strerror}.") from None
    if not hosts:
        raise InputError(f"train.hostfile: {hostfile} names no machine. Write one `HOST slots=GPUS` line for each.")
    return hosts


def trained_model(job: Job) -> Location:
    return job.folder.work / "training" / "model"


def train(job: Job) -> Facts:
    config, profiled = job.config, job.facts("profile")
    spec = Spec(
        folder=trained_model(job).parent.uri,
        vocabulary=job.vocabulary_file.uri,
        corpus=job.facts("serialize")["files"],
        encoding=config.encoding,
        model=model_settings(config, profiled["rows"]),
        backbone_folder=str(backbone_folder(config)),
        train=config.train,
        deepspeed=deepspeed_settings(config),
        seed=config.seed,
        private=profiled.get("schedule"),
        guarantee=profiled.get("guarantee"),
        rules=list(config.rules),
        lease=job.folder.lease.uri,
        lease_token=job.folder.token,
    )
    file, kept_log = Location(spec.folder) / "spec.json", Location(spec.folder) / "worker.log"
    if spec.outcome.exists() and "error" in spec.outcome.read_json():
        spec.outcome.delete()
    if not spec.outcome.exists():  # else the worker finished, and only its driver did not
        file.write(spec.model_dump_json().encode())
        with (
            tempfile.TemporaryFile("w+", errors="replace") as output,
            watching("train", "step", lambda: spec.progress.read_json()),
        ):
            code = (_on_executors if config.train.launcher == "spark" else _spawn)(job, file, output)
            output.seek(0)
            said = output.read()
        if code or not spec.outcome.exists():
            raise _failure(spec, code, said, kept_log)
    facts: Facts = spec.outcome.read_json()
    log.info("train: stopped after %s steps, because %s", facts["steps"], facts["stopped"])
    return facts


def _failure(spec: Spec, code: int, said: str, kept_log: Location) -> errors.LakesynthError:
    if spec.outcome.exists() and "error" in (outcome := spec.outcome.read_json()):
        return getattr(errors, outcome["error"])(outcome["message"])
    if re.search(FULL_DISK_SIGNS, said):
        return SetupError(FULL_DISK)
    spec.outcome.delete()
    kept_log.write(said.encode())
    return TrainingError(
        f"The training worker died with exit code {code}; its log is {kept_log}. "
        "Run the job again to resume from the last checkpoint."
    )


def _spawn(job: Job, file: Location, output: IO[str]) -> int:
    paths = [str(Path(lakesynth.__file__).parent.parent), os.environ.get("PYTHONPATH")]
    environment = {**_TUNING, **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    environment = {name: value for name, value in environment.items() if name not in ("RANK", "WORLD_SIZE")}
    environment["PYTHONSAFEPATH"] = "1"  # no file in the working directory may stand in for a module
    hostfile, ranks = job.config.train.hostfile, job.config.train.ranks
    here = hostfile is None or _hosts(hostfile) == ["localhost"]
    command = [sys.executable, "-m", _WORKER, file.uri]
    if hostfile:
        options = ["--hostfile", hostfile, *(["--num_gpus", str(ranks)] if ranks else [])]
        # Unless forced, DeepSpeed runs a hostfile of one line on this machine, whichever machine the line names.
        options += ["--no_ssh_check", "--master_addr", "127.0.0.1"] if here else ["--force_multi"]
        command[2:2] = ["deepspeed.launcher.runner", *options, "--no_local_rank", "--module"]
    with tempfile.TemporaryDirectory() as private:
        if here:
            loopback = "lo0" if sys.platform == "darwin" else "lo"
            environment |= {RENDEZVOUS: Path(private, "ranks").as_uri(), "GLOO_SOCKET_IFNAME": loopback}
        worker = psutil.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            while True:
                with suppress(psutil.TimeoutExpired):
                    return int(worker.wait(2))
                # Killing spark-submit kills only its JVM. This call then fails, so that training does not outlive it.
                job.spark.conf.get("spark.sql.session.timeZone")
        finally:
            for process in [*worker.children(recursive=True), worker] if worker.is_running() else []:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def _on_executors(job: Job, file: Location, output: IO[str]) -> int:
    from pyspark.ml.deepspeed.deepspeed_distributor import DeepspeedTorchDistributor

    settings = job.config.train
    on_gpus = job.spark.conf.get("spark.task.resource.gpu.amount", None) is not None
    distributor = DeepspeedTorchDistributor(settings.ranks or 1, settings.nodes, localMode=False, useGpu=on_gpus)
    distributor.logger.setLevel(logging.WARNING)
    try:
        with redirect_stderr(output):  # where the distributor relays what the ranks say
            # The distributor puts this argument after torchrun's own, where the option makes the next one a module.
            distributor.run("--module", _WORKER, file.uri)
    except Exception as error:
        output.write(str(error))
        return 1
    return 0
