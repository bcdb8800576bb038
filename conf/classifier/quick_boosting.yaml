# Boosting grows a tree for each class in each round, so many YE classes make it slow.
defaults: [boosting, _self_]
max_iter: 60
learning_rate: 0.15
max_leaf_nodes: 15
min_samples_leaf: 5
