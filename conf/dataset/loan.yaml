_target_: ted_bench.datasets.builtin.public_files.load_loan
path: null  # the path of FICO's heloc_dataset_v1.csv
test_size: 0.1
scale: false
forest_leaf: 5
