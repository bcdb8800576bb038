defaults: [iris, _self_]
_target_: ted_bench.datasets.builtin.iris.load_train_only
