_target_: ted_bench.learning.methods.blend.Blend
