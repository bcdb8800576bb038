_target_: ted_bench.datasets.builtin.policy.load
rows: 2000
reasons: 8
skew: 1.0
positive_rate: 0.3
label_noise: 0.0
reason_noise: 0.0
tree_depth: 5
