_target_: ted_bench.datasets.builtin.public_files.load_edos
file: [edos.csv.gz, edos_labelled_aggregated.csv]  # in the directory TED_BENCH_DATA
