{_target_: lightgbm.LGBMClassifier, n_estimators: 10}
