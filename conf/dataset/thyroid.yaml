_target_: ted_bench.datasets.builtin.public_files.load_thyroid
file: [thyroid0387.data, thyroid.csv.gz]  # either, in the directory TED_BENCH_DATA
