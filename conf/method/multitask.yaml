_target_: ted_bench.learning.methods.multitask.Multitask
