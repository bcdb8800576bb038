_target_: ted_bench.datasets.builtin.public_files.load_ctg
file: CTG.xls  # in the directory TED_BENCH_DATA
