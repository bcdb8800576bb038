# @package _global_
# Volkert's Tables 3 to 6, with the published figure beside each measured one.
published: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: iris,retention
      weighting: none,balanced
