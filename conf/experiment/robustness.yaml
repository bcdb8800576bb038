# @package _global_
# Sensitivity to annotation quality: each grid degrades one setting.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: retention
      classifier: tree,forest
      method: cartesian,marginal,hierarchical
      seed: range(15)
    grids:
      - {explanations.noise: "0,0.1,0.25,0.5"}
      - {explanations.missing: "0.5,0.8,0.95", explanations.on_missing: "drop,fill"}
      - {explanations.merge_below: "30,100,200"}
      - {train_fraction: "0.05,0.2,0.5"}
