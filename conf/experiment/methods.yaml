# @package _global_
# The three methods, the shuffled control, and explanations that training never saw.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: retention,tictactoe
      classifier: tree,forest
      method: cartesian,marginal,hierarchical
    grids:
      - {weighting: "none,balanced,label", seed: range(15)}
      - {explanations.shuffle: true, method: "cartesian,marginal", seed: range(15)}
      # A seed holds out one YE class. Retention has 25 to hold out, and tic-tac-toe 36.
      - {unseen_explanation: true, dataset: retention, seed: range(25)}
      - {unseen_explanation: true, dataset: tictactoe, seed: range(36)}
