# @package _global_
# Every method with three model families, on a tenth and on all of the training rows.
# A public table is skipped unless its file is in the directory TED_BENCH_DATA.
main: {method: blend}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: iris_train_only,retention,tictactoe,ai4i,bechdel,ctg,heloc,thyroid,la_air,edos
      dataset.folds: 5
      dataset.scale: true
      classifier: logistic,forest,quick_boosting
      train_fraction: 0.1,1.0
      seed: range(10)
    grids:
      - {method: "cartesian,marginal,hierarchical,blend,multitask"}
      - {method: "marginal,blend", explanations.clusters: true}
      - {method: rules, classifier: quick_boosting, explanations.pool: "false,true"}
