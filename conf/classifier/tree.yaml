_target_: sklearn.tree.DecisionTreeClassifier
max_depth: ${dataset.tree_depth}  # a number, null, or auto to cross-validate on the training rows
