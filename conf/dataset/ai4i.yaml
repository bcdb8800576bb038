_target_: ted_bench.datasets.builtin.public_files.load_ai4i
file: ai4i2020.csv  # in the directory TED_BENCH_DATA
