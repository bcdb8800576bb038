# @package _global_
# The paper's grid over many seeds. Slower fits get fewer seeds.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      weighting: none,balanced,label
    grids:
      - {dataset: "iris,iris_train_only", seed: range(100)}
      - {dataset: retention, classifier: "tree,dummy", seed: range(60)}
      - {dataset: retention, classifier: svm, seed: range(20)}
