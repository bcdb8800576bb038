_target_: ted_bench.datasets.builtin.iris.load
test_size: 0.33
scale: false
tree_depth: 2
