# @package _global_
# TED against the number and the skew of explanations, under each remedy. See docs/imbalance.md.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: policy
      classifier: tree
      seed: range(20)
    grids:
      - {dataset.reasons: &reasons "2,4,8,16,32", weighting: "none,within_label"}
      - {dataset.reasons: *reasons, weighting: balanced, weight_power: "1,0.5", prior_correction: "false,true"}
      - {dataset.reasons: *reasons, resampling: "over,under,smote"}
      - {dataset.reasons: *reasons, classifier: dummy, weighting: "none,balanced"}
      - {dataset.skew: &skews "0,1,2", weighting: "none,within_label"}
      - {dataset.skew: *skews, weighting: balanced, weight_power: "1,0.5", prior_correction: "false,true"}
      - {dataset.skew: *skews, resampling: "over,under,smote"}
      - {dataset.skew: *skews, classifier: dummy, weighting: "none,balanced"}
