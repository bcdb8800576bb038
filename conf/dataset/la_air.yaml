_target_: ted_bench.datasets.builtin.public_files.load_la_air
file: la_air*.csv  # one file, or one for each year, in the directory TED_BENCH_DATA
