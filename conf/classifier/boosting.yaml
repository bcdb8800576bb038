_target_: sklearn.ensemble.HistGradientBoostingClassifier
early_stopping: false  # its stratified split fails on one-row classes
l2_regularization: 1.0  # without it, rare classes make the steps diverge
