_target_: sklearn.dummy.DummyClassifier
strategy: stratified
