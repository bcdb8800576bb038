_target_: sklearn.neighbors.KNeighborsClassifier
n_neighbors: 5
weights: distance  # so that a class with fewer than three rows can be predicted
