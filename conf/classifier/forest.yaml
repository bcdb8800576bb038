_target_: sklearn.ensemble.RandomForestClassifier
n_estimators: 100
min_samples_leaf: ${dataset.forest_leaf}
