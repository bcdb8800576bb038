_target_: ted_bench.datasets.builtin.retention.load
scale: false
tree_depth: 5
