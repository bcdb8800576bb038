_target_: sklearn.svm.SVC
C: 1.0
gamma: auto  # the default when the paper was written
