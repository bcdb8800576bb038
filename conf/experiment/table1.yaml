# @package _global_
# The two datasets of Hind et al. Add dataset.path=heloc_dataset_v1.csv for loan.
published: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      weighting: none,balanced,label
      seed: range(10)
    grids:
      - {dataset: tictactoe, classifier: mlp}
      - {dataset: loan, classifier: forest}
