_target_: ted_bench.datasets.builtin.public_files.load_bechdel
file: bechdel_movies.csv  # in the directory TED_BENCH_DATA
