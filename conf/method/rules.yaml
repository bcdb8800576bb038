_target_: ted_bench.learning.rules.method.Rules
