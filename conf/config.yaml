# docs/settings.md describes every key.
defaults:
  - _self_
  - dataset: retention
  - classifier: tree
  - method: cartesian
  - override hydra/sweeper: ted
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

# Defaults for the keys that a dataset's YAML file omits.
dataset:
  _target_: ted_bench.datasets.table.load
  test_size: 0.2
  split: null
  folds: null
  sample: null
  scale: true
  encode: true
  tree_depth: auto
  forest_leaf: 1

ted: true
weighting: none
weight_power: 1.0
prior_correction: false
resampling: none
seed: 0
model_seed: null
explanations:
  noise: 0.0
  missing: 0.0
  on_missing: fill
  shuffle: false
  merge_below: 0
  clusters: false
  pool: false
train_fraction: 1.0
unseen_explanation: false
tune: false
metrics: []
main: null

resume: true
dry_run: false
fail_fast: false
trial_timeout: null
workers: null
dask_scheduler: null
kernel_memory_mb: 1024
log_models: false
published: false
tracking:
  uri: null
  experiment: null

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    # Only launchers and Hydra's basic sweeper write here. It is removed when the command ends.
    dir: .ted-bench-${oc.env:TED_BENCH_SCRATCH,${now:%H%M%S%f}}
  callbacks:
    basic_sweeper:
      _target_: ted_bench.cli.basic_sweeper.BasicSweeperHooks
  help:
    app_name: ted-bench run
    template: |
      Train classifiers with and without TED, and log each trial to MLflow.

        ted-bench run [-m] KEY=VALUE ...     (in a clone: python run.py ...)

        ted-bench run -m dataset=iris,retention weighting=none,balanced
        ted-bench run -m dataset=iris classifier=tree 'seed=range(100)'
        ted-bench run +experiment=paper

      -m sweeps over every listed value. Unless you name them, it also sweeps
      classifier=svm,tree,dummy and ted=false,true. Finished trials are not run again.

      $APP_CONFIG_GROUPS
      weighting: none, balanced, label, within_label
      resampling: none, over, under, smote

      Settings and their defaults:

      $CONFIG
      --cfg job shows the settings, --config-dir DIR adds your own YAML files,
      and --hydra-help lists Hydra's other flags.
