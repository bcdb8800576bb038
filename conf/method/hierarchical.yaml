_target_: ted_bench.learning.methods.builtin.Hierarchical
