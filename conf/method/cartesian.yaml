_target_: ted_bench.learning.methods.cartesian.Cartesian
