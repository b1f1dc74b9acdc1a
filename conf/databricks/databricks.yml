# A Databricks Asset Bundle that refreshes one synthetic table every night. See docs/databricks.md.
bundle:
  name: lakesynth

variables:
  source:
    description: The sensitive table, as catalog.schema.table
  target:
    description: The synthetic table, as catalog.schema.table
  volume:
    description: A Volume that only this job's identity may read, as /Volumes/catalog/schema/volume
  cpu_node:
    default: m6i.2xlarge
  gpu_node:
    default: g5.2xlarge
  cpu_runtime:
    description: An ML runtime of 18 LTS or later, as `databricks clusters spark-versions` names it
  gpu_runtime:
    description: The GPU build of that runtime

artifacts:
  lakesynth:
    type: whl
    path: .
    build: python -m pip wheel --no-deps --wheel-dir dist ../..

sync:
  include: [job.yaml]

resources:
  jobs:
    refresh:
      name: lakesynth ${var.target}
      max_concurrent_runs: 1
      schedule:
        quartz_cron_expression: 0 0 2 * * ?
        timezone_id: UTC
      # To run when the source changes, replace the schedule with:
      # trigger:
      #   table_update:
      #     table_names: ["${var.source}"]

      job_clusters:
        - job_cluster_key: cpu
          new_cluster:
            spark_version: ${var.cpu_runtime}
            node_type_id: ${var.cpu_node}
            num_workers: 2
            data_security_mode: SINGLE_USER
        - job_cluster_key: gpu  # one machine; training takes all of its GPUs
          new_cluster:
            spark_version: ${var.gpu_runtime}
            node_type_id: ${var.gpu_node}
            num_workers: 0
            data_security_mode: SINGLE_USER
            spark_conf:
              spark.databricks.cluster.profile: singleNode
              spark.master: local[*]
            custom_tags:
              ResourceClass: SingleNode

      tasks:
        - task_key: profile
          job_cluster_key: cpu
          libraries: [{whl: ./dist/*.whl}]
          python_wheel_task:
            package_name: lakesynth
            entry_point: lakesynth
            parameters: [run, "${var.source}", "${var.target}", --stage, profile,
                         --workdir, "${var.volume}/runs", --config, "${workspace.file_path}/job.yaml",
                         --set, "privacy.ledger=${var.volume}/ledger"]
        - task_key: serialize
          depends_on: [{task_key: profile}]
          job_cluster_key: cpu
          libraries: [{whl: ./dist/*.whl}]
          python_wheel_task:
            package_name: lakesynth
            entry_point: lakesynth
            parameters: [run, "${var.source}", "${var.target}", --stage, serialize,
                         --workdir, "${var.volume}/runs", --config, "${workspace.file_path}/job.yaml",
                         --set, "privacy.ledger=${var.volume}/ledger"]
        - task_key: train
          depends_on: [{task_key: serialize}]
          job_cluster_key: gpu
          libraries: [{whl: ./dist/*.whl}]
          python_wheel_task:
            package_name: lakesynth
            entry_point: lakesynth
            parameters: [run, "${var.source}", "${var.target}", --stage, train,
                         --workdir, "${var.volume}/runs", --config, "${workspace.file_path}/job.yaml",
                         --set, "privacy.ledger=${var.volume}/ledger"]
        - task_key: sample
          depends_on: [{task_key: train}]
          job_cluster_key: cpu
          libraries: [{whl: ./dist/*.whl}]
          python_wheel_task:
            package_name: lakesynth
            entry_point: lakesynth
            parameters: [run, "${var.source}", "${var.target}", --stage, sample,
                         --workdir, "${var.volume}/runs", --config, "${workspace.file_path}/job.yaml",
                         --set, "privacy.ledger=${var.volume}/ledger"]
        - task_key: evaluate
          depends_on: [{task_key: sample}]
          job_cluster_key: cpu
          libraries: [{whl: ./dist/*.whl}]
          python_wheel_task:
            package_name: lakesynth
            entry_point: lakesynth
            parameters: [run, "${var.source}", "${var.target}", --stage, evaluate,
                         --workdir, "${var.volume}/runs", --config, "${workspace.file_path}/job.yaml",
                         --set, "privacy.ledger=${var.volume}/ledger"]
        - task_key: publish
          depends_on: [{task_key: evaluate}]
          job_cluster_key: cpu
          libraries: [{whl: ./dist/*.whl}]
          python_wheel_task:
            package_name: lakesynth
            entry_point: lakesynth
            parameters: [run, "${var.source}", "${var.target}", --stage, publish,
                         --workdir, "${var.volume}/runs", --config, "${workspace.file_path}/job.yaml",
                         --set, "privacy.ledger=${var.volume}/ledger"]

targets:
  default:
    default: true
