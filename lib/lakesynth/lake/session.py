"""The Spark session: the caller's where there is one, else a local one with Delta, on loopback."""

import os
import sys
from importlib.metadata import version
from pathlib import Path

from pyspark.sql import SparkSession


def delta_package() -> str:
    spark = ".".join(version("pyspark").split(".")[:2])
    return f"io.delta:delta-spark_{spark}_2.13:{version('delta-spark')}"


def session() -> SparkSession:
    if active := SparkSession.getActiveSession():
        return active
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.jars.packages": delta_package(),
        "spark.jars.ivySettings": str(Path(__file__).with_name("ivy.xml")),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.shuffle.partitions": str(os.cpu_count()),
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    spark = SparkSession.builder.appName("lakesynth").config(map=dict(settings)).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark
