_target_: ted_bench.learning.methods.marginal.Marginal
