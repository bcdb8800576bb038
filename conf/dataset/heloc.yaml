# The same rows and rules as loan.
defaults: [loan, _self_]
_target_: ted_bench.datasets.builtin.public_files.load_heloc
file: heloc_dataset_v1.csv  # in the directory TED_BENCH_DATA
