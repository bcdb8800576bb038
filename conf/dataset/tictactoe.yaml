_target_: ted_bench.datasets.builtin.tictactoe.load
test_size: 0.1
scale: false
